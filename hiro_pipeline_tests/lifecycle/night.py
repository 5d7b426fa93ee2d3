"""One random night. Every decision is the real code's; only the world is made up."""

import random
from contextlib import suppress
from functools import cache

from hiro_pipeline.gates.lineage import checkpoint_minutes, gaps_in, may_land, waits_before
from hiro_pipeline.gates.registry import GateStage, names_in
from hiro_pipeline.gates.rulings import failure_of
from hiro_pipeline.lifecycle import events as ev
from hiro_pipeline.lifecycle import machine, totals
from hiro_pipeline.lifecycle.events import State
from hiro_pipeline.lifecycle.retries import BuilderIdentity, after_crash, after_failure, take_up
from hiro_pipeline.lifecycle.scheduler import Action, Facts, backoff, plan
from hiro_pipeline.lifecycle.totals import Pipeline
from hiro_pipeline.records.errors import NotAllowed
from hiro_pipeline.records.ideas import Idea, Severity
from hiro_pipeline.records.packets import CanaryReceipt, Candidate, Evidence, Origin, Report
from hiro_pipeline.records.policy import Policy
from hiro_pipeline.records.verdicts import CAUSAL_TRIAL, FULL_SUITE, Category, Judgement
from hiro_pipeline.steps.outcomes import attempt_failed


@cache
def answers(gates, failing):
    """Every gate passes, up to the one that fails."""
    reached = gates[: gates.index(failing) + 1] if failing else gates
    return tuple(
        (Judgement.failed("it failed") if gate == failing else Judgement.passed("it passed")).named(gate)
        for gate in reached
    )


@cache
def policy_in(mode):
    return Policy.model_validate({"target": {"editable": ["a"]}, "promotion": {"mode": mode}})


class Night:
    def __init__(self, seed):
        self.random = dice = random.Random(seed)
        self.policy = policy_in(dice.choice(["auto", "auto", "approve"]))
        self.skill = dice.choice([0, 0.3, 0.7, 0.95])
        self.builder = BuilderIdentity("machinery", "kit 0", is_search=dice.random() >= 0.7)
        self.now, self.head, self.qualified_at = 0.0, "commit 0", None
        self.pipeline, self.ideas, self.packets = Pipeline(), {}, {}
        self.entries, self.promotions = [], []
        for _ in range(dice.randint(1, 4)):
            self.submit()

    def append(self, *events):
        """All or nothing, as in the ledger."""
        pipeline, ideas, entries = self.pipeline, dict(self.ideas), []
        for event in events:
            entries.append(entry := ev.Entry(len(self.entries) + len(entries) + 1, self.now, event))
            pipeline = totals.fold(pipeline, entry)
            if isinstance(event, ev.IdeaEvent):
                ideas[event.idea_id] = machine.fold(ideas.get(event.idea_id), entry)
        self.pipeline, self.ideas = pipeline, ideas
        self.entries += entries

    def facts(self):
        ranked = sorted(self.ideas.values(), key=lambda idea: idea.rank)
        holders = {idea.held_by for idea in ranked}
        fingerprint = self.builder.fingerprint
        in_line = (
            idea
            for idea in ranked
            if idea.is_in_line or (idea.awaits_new_builder and fingerprint not in idea.memory.builders)
        )
        active = tuple(idea for idea in ranked if idea.is_active or idea.id in holders)
        unqualified = None if self.qualified_at == self.head else "the branch has moved"
        return Facts(self.pipeline, active, next(in_line, None), self.head, unqualified)

    # The world

    def submit(self):
        name = f"idea-{len(self.ideas)}"
        idea = Idea(id=name, title=name, severity=self.random.choice(list(Severity)))
        patch = self.random.choice([None, None, b"a patch"])
        self.append(ev.Submitted(idea_id=name, idea=idea, identity=name, patch=patch))

    def disturb(self):
        name = self.random.choice(list(self.ideas))
        ended = {"state": State.REJECTED, "category": Category.OPERATOR_REJECTION, "reason": "No."}
        actions = [
            *[ev.Approved(idea_id=name)] * 4,
            ev.IdeaEnded(idea_id=name, **ended),
            ev.Retried(idea_id=name),
            ev.Prioritized(idea_id=name, priority=self.random.randint(-2, 2)),
            ev.Quarantined(idea_id=name, meaning=None, reason="No."),
            ev.RevertOrdered(idea_id=name, reason="No.", automatic=False),
            *(ev.Paused(), ev.Resumed(), ev.Resumed()),
        ]
        match self.random.choice(["operator", "operator", "commit", "clock", "idea"]):
            case "operator":
                with suppress(NotAllowed):
                    self.append(self.random.choice(actions))
            case "commit":
                self.head = f"commit by a person {self.random.random()}"
            case "clock":
                self.now += self.random.uniform(-7200, 7200)
            case "idea":
                self.submit()

    def step(self, mishaps):
        """False where there is nothing to do."""
        facts = self.facts()
        planned = plan(facts, self.now)
        if planned.step is None:
            return False
        self.now = max(self.now, planned.next_at)
        if plan(facts, self.now).next_at > self.now:
            return True
        luck = self.random.random() if mishaps else 1
        if luck < 0.05:
            halt = ev.StepInterrupted(
                step=str(planned.step), cause="down", retry_seconds=backoff(5, 0), crashed=luck < 0.03
            )
            self.append(halt)
            self.append(*after_crash(self.facts(), planned.step.idea_id))
        elif planned.action is Action.QUALIFY:
            self.qualified_at = self.head
        else:
            self._take(planned.action, self.ideas[planned.step.idea_id], facts, is_killed=luck < 0.12)
        self.now += self.random.uniform(0, 30)
        return True

    # The stages, with dice in place of builders and tests

    def _take(self, action, idea, facts, is_killed):
        on_a_candidate = {
            Action.EVALUATE: self._evaluate,
            Action.INTEGRATE: self._integrate,
            Action.CHECKPOINT: self._check,
        }
        match action:
            case Action.TAKE_UP:
                self.append(*take_up(idea, facts, self.builder))
            case Action.RESTART_TIMER:
                self.append(ev.ClockSetBack(idea_id=idea.id))
            case Action.BUILD:
                self._construct(idea, is_killed)
            case Action.RECONCILE | Action.REVERT | Action.POLL_HEALTH:
                self._discharge(idea)
            case Action.REQUEUE:
                self.append(ev.StaleRevisionRequeued(idea_id=idea.id, reason="It moved."))
            case Action.GOVERN:
                self._govern(idea, is_killed)
            case _ if not is_killed:
                on_a_candidate[action](idea)

    def _construct(self, idea, is_killed):
        if idea.state is State.RETRYING:
            self.append(ev.AttemptStarted(idea_id=idea.id, builder=self.builder.fingerprint))
        if is_killed:
            return
        skill = 0.9 if idea.next_patch.to_reapply or idea.repair else self.skill
        gates = self._roll(
            names_in(GateStage.CONSTRUCTION), skill, [*["replay"] * 12, "scope", "contrast", "safety"]
        )
        origin = (
            Origin.REAPPLIED
            if idea.next_patch.to_reapply
            else Origin.BUILDER
            if idea.reported.buildable
            else Origin.SUPPLIED
        )
        fields = {"idea_id": idea.id, "origin": origin, "builder_fingerprint": self.builder.fingerprint}
        digest = self._freeze(Candidate, gates, base_commit=self.head, **fields)
        frozen = ev.CandidateFrozen(
            idea_id=idea.id, packet=digest, base=self.head, origin=origin, cleared=gates[-1].clear
        )
        self._conclude(idea, digest, gates, frozen)

    def _evaluate(self, idea):
        gates = self._roll(names_in(GateStage.EVALUATION), 0.8, ["regression", "held_out_score"])
        digest = self._freeze(
            Report, gates, candidate=idea.progress.candidate, base_commit=self.head, policy=self.policy
        )
        evaluated = ev.CandidateEvaluated(idea_id=idea.id, packet=digest, cleared=gates[-1].clear)
        self._conclude(idea, idea.progress.candidate, gates, evaluated)

    def _integrate(self, idea):
        waits = waits_before(checkpoint_minutes(self.policy.canary.minutes, approved=idea.approved))
        self.append(ev.CandidateIntegrated(idea_id=idea.id, waits=waits))

    def _check(self, idea):
        is_trial = idea.repair and not idea.progress.receipts
        gates = self._roll(
            names_in(GateStage.CANARY), *((0.4, [CAUSAL_TRIAL]) if is_trial else (0.95, ["canary_peers"]))
        )
        minute = checkpoint_minutes(self.policy.canary.minutes, approved=idea.approved)[
            len(idea.progress.receipts)
        ]
        times = {"minute": minute, "waited_since": idea.timer.since, "started_at": self.now}
        digest = self._freeze(CanaryReceipt, gates, report=idea.progress.report, **times)
        checked = ev.CheckpointRun(idea_id=idea.id, packet=digest, cleared=gates[-1].clear)
        self._conclude(idea, idea.progress.candidate, gates, checked)

    def _govern(self, idea, is_killed):
        progress, commit = idea.progress, f"commit of {idea.progress.candidate}"
        evidence = Evidence(
            *map(self.packets.get, (progress.candidate, progress.report)),
            tuple(map(self.packets.get, progress.receipts)),
        )
        gaps = list(gaps_in(evidence, idea))
        assert not gaps, f"honest evidence was refused: {gaps}"
        (suite,) = self._roll((FULL_SUITE,), 0.93, [FULL_SUITE])
        if suite.blocks:
            self._conclude(idea, progress.candidate, [suite])
        elif not may_land(evidence, idea, self.policy.promotion):
            self.append(ev.ApprovalRequested(idea_id=idea.id, commit=commit, branch="b", full_suite=suite))
        else:
            self.append(ev.LandingStarted(idea_id=idea.id, commit=commit))
            if not is_killed or self.random.random() < 0.5:
                self.promotions.append((idea, evidence, self.head, self.qualified_at, self.pipeline))
                self.head = commit
                if idea.repair:
                    self.builder = BuilderIdentity("machinery", commit, is_search=False)

    def _discharge(self, idea):
        name = {"idea_id": idea.id}
        if idea.owed.landing and any(
            idea.progress == promoted.progress and idea.id == promoted.id for promoted, *_ in self.promotions
        ):
            self.append(
                ev.Promoted(**name, commit=idea.owed.landing, duties=(ev.Duty.HEALTH,), poll_seconds=60)
            )
        elif idea.owed.landing:
            self.append(ev.LandingAbandoned(**name))
        elif idea.owed.duties[0] is ev.Duty.REVERT:
            self.head = f"revert of {idea.progress.commit}"
            self.append(ev.Reverted(**name, commit=self.head))
        else:
            is_sick = self.random.random() < 0.15
            then = (
                ev.RevertOrdered(**name, reason="Sick.", automatic=True)
                if is_sick
                else ev.PromotionSettled(**name)
            )
            self.append(ev.DutyDone(**name, duty=idea.owed.duties[0]), then)

    def _roll(self, gates, chance, failures):
        return answers(gates, None if self.random.random() < chance else self.random.choice(failures))

    def _freeze(self, kind, gates, **fields):
        digest = f"{kind.__name__} {len(self.packets)}"
        self.packets[digest] = kind.model_construct(gates=gates, finished_at=self.now, **fields)
        return digest

    def _conclude(self, idea, candidate, gates, *evidence):
        if (failure := failure_of(gates)) is None:
            self.append(*evidence)
            return
        self.append(*evidence, failed := attempt_failed(idea, self.packets[candidate], failure))
        blamed = failed.blamed_builder is not None
        self.append(*after_failure(self.ideas[idea.id], self.facts(), self.builder, 5, blamed=blamed))
