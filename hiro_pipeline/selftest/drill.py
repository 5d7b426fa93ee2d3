"""The drill: one incident's whole story, with eight claims checked along the way."""

import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace

from hiro_pipeline.gates.context import GateContext
from hiro_pipeline.gates.registry import GateStage, gate_named
from hiro_pipeline.gates.stages import evaluate, prove
from hiro_pipeline.git import refs
from hiro_pipeline.ledger.audit import audit
from hiro_pipeline.lifecycle.events import State
from hiro_pipeline.lifecycle.steps import Stage, Step
from hiro_pipeline.project import Project, Workspace
from hiro_pipeline.records.errors import as_outages
from hiro_pipeline.records.ideas import Idea
from hiro_pipeline.records.layout import FileChange
from hiro_pipeline.records.packets import DRILL_CHECKS, Drill, Finding
from hiro_pipeline.records.text import clip, one_line
from hiro_pipeline.records.verdicts import GateResult, Obstacle, Outcome
from hiro_pipeline.sandbox.sandbox import Sandbox
from hiro_pipeline.selftest import drill_target as shop
from hiro_pipeline.selftest.drill_target import INCIDENT
from hiro_pipeline.selftest.scripted_target import ScriptedTarget, target_like, vouch_for
from hiro_pipeline.steps import actions
from hiro_pipeline.steps.advance import advance


class _Untrue(Exception):
    pass


class _PowerCut(BaseException):
    """Like a real one, it gets past every handler."""


def run_drill(project: Project, sandbox: Sandbox, cycles: int, exercised: str) -> Drill:
    started, found = time.monotonic(), []
    for number in range(1, cycles + 1):
        project.say(f"  Hiro tests itself on a toy repository: drill, cycle {number} of {cycles}")
        with target_like(sandbox) as target:
            found.append(tuple(_findings(_Story(target))))
        if not all(finding.passed for finding in found[-1]):
            break
    return Drill(exercised=exercised, cycles=tuple(found), seconds=time.monotonic() - started)


def _findings(story: "_Story") -> Iterator[Finding]:
    """Each claim builds on the one before it, so the first that fails ends the cycle."""
    for name in DRILL_CHECKS:
        claim: Callable[[], str] = getattr(story, name)
        try:
            with as_outages():
                yield Finding(name=name, passed=True, detail=claim())
        except Exception as error:
            cause = str(error) if isinstance(error, _Untrue) else f"{type(error).__name__}: {error}"
            yield Finding(name=name, passed=False, detail=clip(one_line(cause), 600))
            return


def _require(holds: object, otherwise: str) -> None:
    if not holds:
        raise _Untrue(otherwise)


class _Story:
    def __init__(self, target: ScriptedTarget) -> None:
        self._target, self._base = target, target.head

    def builds_and_measures(self) -> str:
        target = self._target
        self._try_bad_patches()
        target.answers.extend([*shop.UNUSABLE_ANSWERS, shop.NON_FIX, shop.HALF_FIX])
        target.submit(INCIDENT)
        target.take_steps(2)
        candidate = target.project.packets.evidence(target.idea_state(INCIDENT).progress).candidate
        assert candidate
        stopped = [one.gates[-1].name for one in candidate.tries if one.gates[-1].blocks]
        obstacles = {one.proposal.obstacle for one in candidate.tries}
        _require({Obstacle.MALFORMED_PLAN, Obstacle.EMPTY_PLAN} <= obstacles, "an unusable answer was used")
        _require(stopped[-1:] == ["replay"], "an edit that fixes nothing got past the replay")
        _require(
            target.idea_state(INCIDENT).state is State.EVALUATING,
            f"a fix failed: {candidate.gates[-1].reason}",
        )
        target.take_steps()
        idea = target.idea_state(INCIDENT)
        report = target.project.packets.evidence(idea.progress).report
        _require(report and report.measurements and not idea.round.failed, "a harmless patch was not cleared")
        return "bad patches were stopped; a fix was built through unusable answers, and measured"

    def stages_without_promoting(self) -> str:
        target = self._target
        target.take_steps()
        _require(self._integrated() not in (None, self._base), "the candidate is not on its own ref")
        _require(
            target.refuses(Step(Stage.PROMOTION, INCIDENT.id, 1)), "the governor did not wait for the canary"
        )
        _require(target.head == self._base, "integration moved the branch")
        return "the candidate went on a ref of its own, and the governor refused it before its canary"

    def undoes_a_failed_canary(self) -> str:
        self._target.take_steps()
        idea = self._target.idea_state(INCIDENT)
        _require(
            [one.failure.gate for one in idea.round.failed] == ["canary_peers"],
            "a failing peer was missed",
        )
        _require(
            self._integrated() is None and self._target.head == self._base, "the candidate was left in place"
        )
        with self._target.project.ledger.reading() as ledger:
            self._first_attempt = ledger.history([idea])
        return "a hidden peer failed, and the integration was undone"

    def keeps_its_episode_over_a_restart(self) -> str:
        target, second = self._target, Step(Stage.FROZEN_CANDIDATE, INCIDENT.id, 2)
        target.submit(shop.URGENT)
        target.restart()
        _require(target.next().step == second, "a better-ranked idea took over the episode")
        _require(target.refuses(second), "the cooldown was skipped")
        actions.reject(target.project, shop.URGENT.id)
        return "after a restart the idea kept its episode and its cooldown, ahead of a better-ranked one"

    def resumes_integration(self) -> str:
        target = self._target
        target.answers.append(shop.FIX)
        target.take_steps(2)

        def failing_once_the_ref_is_written() -> float:
            if self._integrated():
                raise _PowerCut
            return target.clock()

        with suppress(_PowerCut):
            doomed = replace(target.project, clock=failing_once_the_ref_is_written)
            advance(doomed, Step(Stage.INTEGRATION, INCIDENT.id, 2))
        commit = self._integrated()
        _require(
            commit and target.idea_state(INCIDENT).state is State.EVALUATING, "integration was not cut short"
        )
        target.take_steps()
        _require(target.idea_state(INCIDENT).state is State.CANARY, "integration did not resume")
        _require(self._integrated() == commit, "integration made a second commit")
        return "an integration that was cut short resumed with the same commit"

    def promotes(self) -> str:
        target, repository = self._target, self._target.project.repository
        target.take_steps()
        _require(
            target.refuses(Step(Stage.CANARY_RECEIPT, INCIDENT.id, 2)), "a checkpoint ran before its time"
        )
        target.take_steps(2)
        idea = target.idea_state(INCIDENT)
        candidate = target.project.packets.evidence(idea.progress).candidate
        _require(idea.state is State.IMPLEMENTED, f"the fix is {idea.state}. {idea.reason}")
        _require(candidate and repository.tree_of(target.head) == candidate.tree, "another tree was promoted")
        _require(repository.resolve("main^") == self._base, "the branch did not move by one commit")
        _require(not repository.text("status", "--porcelain"), "the work tree was left behind")
        _require(target.next().step == Step(Stage.QUALIFICATION), "the qualification outlived its revision")
        return "the frozen tree was promoted after its last checkpoint, as one commit"

    def never_rewrites_attempts(self) -> str:
        project, idea = self._target.project, self._target.idea_state(INCIDENT)
        with project.ledger.reading() as ledger:
            history = ledger.history([idea])
        _require(
            history[: len(self._first_attempt)] == self._first_attempt, "the first attempt was rewritten"
        )
        _require(idea.attempts == 2, f"two attempts were counted as {idea.attempts}")
        faults = audit(project.ledger, project.packets).faults
        _require(not faults, "; ".join(faults))
        return "the failed attempt stands unchanged beside the one that was promoted"

    def escalates_a_shared_failure(self) -> str:
        target = self._target
        vouch_for(Workspace.of(target.project))
        target.submit(*shop.REPORTS)
        for report in shop.REPORTS[:-1]:
            target.take_steps(2)
            _require(target.idea_state(report).question, "a repair was opened too early")
        target.take_steps(2)
        repair = target.idea_state(shop.REPORTS[-1]).held_by
        _require(repair and target.next().step == Step(Stage.IDEA, repair), "no repair was opened")
        return "the third idea to fail in one way opened a builder repair"

    def _try_bad_patches(self) -> None:
        workspace, idea = Workspace.of(self._target.project), Idea(title="A bad patch")
        with workspace:

            def evaluated(changes: tuple[FileChange, ...]) -> tuple[GateResult, ...]:
                return evaluate(GateContext(workspace, idea, changes)).gates

            held = {one.name for one in evaluated(shop.DOUBTFUL_PATCH) if one.holds}
            for gate in shop.HOLDING_GATES:
                _require(gate in held, f"the {gate} gate did not hold a doubtful patch")
            for gate, changes in shop.BAD_PATCHES.items():
                if gate_named(gate).stage is GateStage.CONSTRUCTION:
                    answers = prove(GateContext(workspace, idea, changes)).proof.gates
                else:
                    answers = evaluated(changes)
                stopped = any(
                    one.name == gate and one.outcome is Outcome.FAIL and one.blocks for one in answers
                )
                _require(stopped, f"the {gate} gate did not stop a bad patch: {answers[-1].reason}")

    def _integrated(self) -> str | None:
        return self._target.project.repository.resolve(refs.integration_ref(INCIDENT.id))
