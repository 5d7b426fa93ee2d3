"""One random night. Every decision is the real code's; only the world is made up.

A tree is the patches that it holds, in order, and a packet remembers the tree that it was gathered on.
"""

import random
from collections import namedtuple
from contextlib import suppress
from functools import cache

from hiro_pipeline.gates.lineage import checkpoint_minutes, gaps_in, may_land, waits_before
from hiro_pipeline.gates.registry import GateStage, names_in
from hiro_pipeline.gates.rulings import failure_of
from hiro_pipeline.lifecycle import events as ev
from hiro_pipeline.lifecycle import machine, totals
from hiro_pipeline.lifecycle.events import State
from hiro_pipeline.lifecycle.health import after_command
from hiro_pipeline.lifecycle.retries import BuilderIdentity, after_crash, after_failure, take_up
from hiro_pipeline.lifecycle.scheduler import Action, Facts, Staleness, backoff, plan
from hiro_pipeline.lifecycle.totals import Pipeline
from hiro_pipeline.records.errors import NotAllowed
from hiro_pipeline.records.ideas import Idea, Severity
from hiro_pipeline.records.packets import CanaryReceipt, Candidate, Evidence, Origin, Report
from hiro_pipeline.records.policy import Policy
from hiro_pipeline.records.verdicts import CAUSAL_TRIAL, FULL_SUITE, Category, Judgement
from hiro_pipeline.steps.outcomes import attempt_failed

Promotion = namedtuple("Promotion", "idea commit in_a_batch onto qualified_at pipeline")


@cache
def answers(gates, failing):
    """Every gate passes, up to the one that fails."""
    reached = gates[: gates.index(failing) + 1] if failing else gates
    return tuple(
        (Judgement.failed("it failed") if gate == failing else Judgement.passed("it passed")).named(gate)
        for gate in reached
    )


@cache
def policy_in(mode, **supervisor):
    sections = {"promotion": {"mode": mode}, "supervisor": supervisor}
    return Policy.model_validate({"target": {"editable": ["a"]}, **sections})


class Night:
    def __init__(self, seed):
        self.random = dice = random.Random(seed)
        self.policy = policy_in(dice.choice(["auto", "auto", "approve"]), in_flight=dice.choice([1, 3, 12]))
        self.skill = dice.choice([0, 0.3, 0.7, 0.95])
        self.builder = BuilderIdentity("machinery", "kit 0", is_search=dice.random() >= 0.7)
        self.now, self.qualified_at, self.trees, self.sick = 0.0, None, {}, set()
        self.head = self.commit(())
        self.pipeline, self.ideas, self.packets = Pipeline(), {}, {}
        self.entries, self.promotions, self.verdicts, self.tested = [], [], [], {}
        for _ in range(dice.randint(1, 5)):
            self.submit()

    def commit(self, tree):
        self.trees[name := f"commit {len(self.trees)}"] = tree
        return name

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
        limits = {
            "in_flight": self.policy.supervisor.in_flight,
            "lands_unasked": self.policy.promotion.mode == "auto",
        }
        return Facts(self.pipeline, active, next(in_line, None), self.head, unqualified, **limits)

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
        match self.random.choice(["operator", "operator", "morning", "commit", "clock", "idea"]):
            case "operator":
                with suppress(NotAllowed):
                    self.append(self.random.choice(actions))
            case "commit":
                self.head = self.commit((*self.trees[self.head], f"by a person {self.random.random()}"))
            case "morning":
                self.approve_all()
            case "clock":
                self.now += self.random.uniform(-7200, 7200)
            case "idea":
                self.submit()

    def approve_all(self):
        waiting = [idea for idea in self.ideas.values() if idea.state is State.AWAITING_APPROVAL]
        self.append(*(ev.Approved(idea_id=idea.id) for idea in waiting if not idea.owed.landing))

    def seconds_for(self, planned):
        return self.random.uniform(0, 30)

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
        self.started, self.now = self.now, self.now + self.seconds_for(planned)
        if luck < 0.05:
            halt = ev.StepInterrupted(
                step=str(planned.step), cause="down", retry_seconds=backoff(5, 0), crashed=luck < 0.03
            )
            self.append(halt)
            self.append(*after_crash(self.facts(), planned.step.idea_id))
        elif planned.action is Action.QUALIFY:
            self.qualified_at = self.head
        else:
            self.base, self.stacked = planned.base or self.head, planned.stacked
            self._take(planned.action, self.ideas[planned.step.idea_id], facts, is_killed=luck < 0.12)
        return True

    # The stages, with dice in place of builders and tests

    def _take(self, action, idea, facts, is_killed):
        name = {"idea_id": idea.id}
        match action:
            case Action.TAKE_UP:
                self.append(*take_up(idea, facts, self.builder))
            case Action.RESTART_TIMER:
                self.append(ev.ClockSetBack(**name))
            case Action.BUILD:
                self._construct(idea, is_killed)
            case Action.RECONCILE | Action.REVERT | Action.POLL_HEALTH:
                self._discharge(action, idea, facts)
            case Action.REQUEUE:
                counts = facts.staleness(idea) is not Staleness.STACK
                self.append(ev.StaleRevisionRequeued(**name, reason="It moved.", counts=counts))
            case Action.CONCLUDE:
                self._fail(idea, idea.progress.candidate, idea.progress.deferred.failure)
            case Action.GOVERN:
                self._govern(idea, is_killed)
            case Action.LAND_BATCH:
                self._land_batch(facts.batch, is_killed)
            case _ if not is_killed:
                steps = {
                    Action.EVALUATE: self._evaluate,
                    Action.INTEGRATE: self._integrate,
                    Action.CHECKPOINT: self._check,
                }
                steps[action](idea)

    def _construct(self, idea, is_killed):
        if idea.state is State.RETRYING:
            self.append(ev.AttemptStarted(idea_id=idea.id, builder=self.builder.fingerprint))
        if is_killed:
            return
        skill = 0.9 if idea.next_patch.to_reapply or idea.repair else self.skill
        gates = self.roll(
            idea, GateStage.CONSTRUCTION, skill, [*["replay"] * 12, "scope", "contrast", "safety"]
        )
        origin = Origin.BUILDER if idea.reported.buildable else Origin.SUPPLIED
        origin = Origin.REAPPLIED if idea.next_patch.to_reapply else origin
        fields = {"idea_id": idea.id, "origin": origin, "builder_fingerprint": self.builder.fingerprint}
        digest = self._freeze(Candidate, gates, base_commit=self.base, **fields)
        self.tested[digest] = (*self.trees[self.base], digest)
        if self.makes_sick():
            self.sick.add(digest)
        frozen = ev.CandidateFrozen(
            idea_id=idea.id,
            packet=digest,
            base=self.base,
            origin=origin,
            cleared=gates[-1].clear,
            commit=self.commit(self.tested[digest]),
            stacked=self.stacked,
        )
        self._conclude(idea, digest, gates, frozen)

    def _evaluate(self, idea):
        gates, candidate = (
            self.roll(idea, GateStage.EVALUATION, 0.8, ["regression", "held_out_score"]),
            idea.progress.candidate,
        )
        digest = self._freeze(Report, gates, candidate=candidate, base_commit=self.base, policy=self.policy)
        self.tested[digest] = (*self.trees[self.base], candidate)
        evaluated = ev.CandidateEvaluated(idea_id=idea.id, packet=digest, cleared=gates[-1].clear)
        self._conclude(idea, candidate, gates, evaluated)

    def _integrate(self, idea):
        waits = waits_before(checkpoint_minutes(self.policy.canary.minutes, approved=idea.approved))
        stacks = may_land(self.evidence(idea), idea, "fix", self.policy.promotion)
        self.append(ev.CandidateIntegrated(idea_id=idea.id, waits=waits, stacks=stacks))

    def _check(self, idea):
        is_trial = idea.repair and not idea.progress.receipts
        gates = self.roll(
            idea, GateStage.CANARY, *((0.4, [CAUSAL_TRIAL]) if is_trial else (0.95, ["canary_peers"]))
        )
        minutes = checkpoint_minutes(self.policy.canary.minutes, approved=idea.approved)
        times = {
            "minute": minutes[len(idea.progress.receipts)],
            "waited_since": idea.timer.since,
            "started_at": self.started,
        }
        digest = self._freeze(CanaryReceipt, gates, report=idea.progress.report, **times)
        self.tested[digest] = (*self.trees[self.base], idea.progress.candidate)
        checked = ev.CheckpointRun(idea_id=idea.id, packet=digest, cleared=gates[-1].clear)
        self._conclude(idea, idea.progress.candidate, gates, checked)

    def _govern(self, idea, is_killed):
        evidence = self.evidence(idea)
        gaps = list(gaps_in(evidence, idea))
        assert not gaps, f"honest evidence was refused: {gaps}"
        commit = self.commit((*self.trees[self.head], idea.progress.candidate))
        (suite,) = self.roll(idea, GateStage.PROMOTION, 0.93, [FULL_SUITE])
        if suite.blocks:
            self._conclude(idea, idea.progress.candidate, [suite])
        elif not may_land(evidence, idea, "fix", self.policy.promotion):
            self.append(ev.ApprovalRequested(idea_id=idea.id, commit=commit, branch="b", full_suite=suite))
        else:
            self.append(ev.LandingStarted(idea_id=idea.id, commit=commit))
            self._move_to(commit, [idea], is_killed)

    def _land_batch(self, batch, is_killed):
        """The batch's own runs are tested for real elsewhere. Here it only lands, or is split."""
        if self.random.random() < 0.4:
            halves = ["0" if place < len(batch) // 2 else "1" for place in range(len(batch))]
            for idea, half in zip(batch, halves, strict=True):
                self.append(ev.BatchSplit(idea_id=idea.id, label=idea.progress.batch + half))
            return
        commit = self.commit((*self.trees[self.head], *(idea.progress.candidate for idea in batch)))
        self.append(*(ev.LandingStarted(idea_id=idea.id, commit=commit) for idea in batch))
        self._move_to(commit, batch, is_killed)

    def _move_to(self, commit, ideas, is_killed):
        if is_killed and self.random.random() < 0.5:
            return
        self.promotions += [
            Promotion(idea, commit, len(ideas) > 1, self.head, self.qualified_at, self.pipeline)
            for idea in ideas
        ]
        self.head = commit
        if any(idea.repair for idea in ideas):
            self.builder = BuilderIdentity("machinery", commit, is_search=False)

    def _discharge(self, action, idea, facts):
        if action is Action.RECONCILE:
            self._reconcile(idea)
        elif action is Action.REVERT:
            self.head = self.commit(
                tuple(one for one in self.trees[self.head] if one != idea.progress.candidate)
            )
            duties = (ev.Duty.HEALTH,) if idea.owed.on_suspicion else ()
            self.append(ev.Reverted(idea_id=idea.id, commit=self.head, duties=duties))
        else:
            is_well = self.sick.isdisjoint(self.trees[self.head])
            ran = ev.CommandRan(idea_id=idea.id, duty=ev.Duty.HEALTH, succeeded=is_well, output="")
            self.append(ran, *after_command(idea, ran, facts))

    def _reconcile(self, idea):
        commit = idea.owed.landing.commit
        if any(promotion.commit == commit for promotion in self.promotions):
            watch = {"duties": (ev.Duty.HEALTH,) * 2, "poll_seconds": 450}
            self.append(
                ev.Promoted(
                    idea_id=idea.id, commit=commit, candidate_commit=idea.progress.candidate_commit, **watch
                )
            )
        else:
            self.append(ev.LandingAbandoned(idea_id=idea.id))

    def evidence(self, idea):
        progress = idea.progress
        receipts = tuple(map(self.packets.get, progress.receipts))
        return Evidence(self.packets[progress.candidate], self.packets.get(progress.report), receipts)

    def roll(self, idea, stage, chance, failures):
        return answers(
            names_in(stage), None if self.random.random() < chance else self.random.choice(failures)
        )

    def makes_sick(self):
        return self.random.random() < 0.15

    def _freeze(self, kind, gates, **fields):
        digest = f"{kind.__name__} {len(self.packets)}"
        self.packets[digest] = kind.model_construct(gates=gates, finished_at=self.now, **fields)
        return digest

    def _conclude(self, idea, candidate, gates, *evidence):
        self.append(*evidence)
        if (failure := failure_of(gates)) and self.stacked:
            self.append(ev.VerdictDeferred(idea_id=idea.id, base=self.base, failure=failure))
        elif failure:
            self._fail(idea, candidate, failure)

    def _fail(self, idea, candidate, failure):
        self.verdicts.append((self.tested[candidate], (*self.trees[self.head], candidate)))
        self.append(failed := attempt_failed(idea, self.packets[candidate], failure))
        blamed = failed.blamed_builder is not None
        self.append(*after_failure(self.ideas[idea.id], self.facts(), self.builder, 5, blamed=blamed))
