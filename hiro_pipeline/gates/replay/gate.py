"""Whether an incident's cases fail on the base, and hold with a patch."""

from collections.abc import Sequence
from dataclasses import dataclass

from hiro_pipeline.gates.context import GateContext
from hiro_pipeline.gates.idle_tests import ensure_suite_can_run, is_refused
from hiro_pipeline.gates.replay import REPEATS
from hiro_pipeline.gates.replay.writer import replay_test, replay_test_path
from hiro_pipeline.records.cases import Case
from hiro_pipeline.records.ideas import Idea
from hiro_pipeline.records.layout import FileChange, Role
from hiro_pipeline.records.runs import CaseResult, CaseRun, Observation
from hiro_pipeline.records.text import clip, count
from hiro_pipeline.records.verdicts import INCIDENT_REPRODUCES, GateResult, Judgement, Outcome
from hiro_pipeline.sandbox.folders import Tree
from hiro_pipeline.sandbox.runner import Runner


@dataclass(frozen=True)
class Replayed:
    judgement: Judgement
    answers: Sequence[Observation] = ()
    test: tuple[FileChange, ...] = ()
    """The replay as a test file, once it holds."""


def reproduce(runner: Runner, base: Tree, idea: Idea) -> GateResult:
    """Asked before anything is built for the idea."""
    if not idea.replay:
        return Judgement.not_configured("the idea has no replay").named(INCIDENT_REPRODUCES)
    run = runner.cases(base, idea.replay, times=REPEATS)
    if all(is_refused(result.observed.raised) for result in run.results):
        ensure_suite_can_run(runner, base)
    return judge_reproduction(idea.replay, run, is_new=idea.kind == "feature").named(INCIDENT_REPRODUCES)


def collect(context: GateContext) -> Judgement | None:
    return None if context.repair else context.once(replayed).judgement


def replay_path(context: GateContext) -> str | None:
    has_one = context.idea.replay and not context.repair
    return replay_test_path(context.runner, context.base, context.idea) if has_one else None


def replayed(context: GateContext) -> Replayed:
    runner, idea = context.runner, context.idea
    if (path := context.once(replay_path)) is None:
        return Replayed(Judgement.not_configured("the idea has no replay"))
    # The patch's own tests are left out, so production code cannot read an answer from them.
    patched = context.base.changed(context.having(Role.PRODUCTION))
    run = runner.cases(patched, idea.replay, times=REPEATS)
    if not (judgement := judge_replay(idea.replay, run)).clear:
        return Replayed(judgement)
    answers = [result.observed for result in run.results]
    test = FileChange(path, None, replay_test(runner, patched, idea, answers).encode())
    return Replayed(judgement, answers, runner.formatted(patched, (test,)))


def judge_reproduction(cases: Sequence[Case], run: CaseRun, *, is_new: bool = False) -> Judgement:
    """`is_new` is for a feature, whose cases call what the base may not have."""
    if run.fault:
        return Judgement.of(Outcome.ERROR, f"the replay could not be run: {run.fault}")
    misses = _misses(cases, run)
    if not misses:
        return Judgement.failed(
            f"the replay ({count(len(cases), 'case')}) holds on the base: there is nothing to fix"
        )
    if not is_new and all(result.held or _is_uncallable(result) for result in run.results):
        return Judgement.of(Outcome.ERROR, misses[0], "\n".join(misses))
    reason = f"{len(misses)} of {count(len(cases), 'case')} failed on the base: {misses[0]}"
    return Judgement.of(Outcome.PASS, reason, "\n".join(misses))


def judge_replay(cases: Sequence[Case], run: CaseRun) -> Judgement:
    if misses := _misses(cases, run):
        reason = f"{len(misses)} of {count(len(cases), 'case')} failed with the patch: {misses[0]}"
        return Judgement.failed(reason, "\n".join(misses))
    if run.fault:
        return Judgement.of(Outcome.INCONCLUSIVE, run.fault)
    return Judgement.passed(f"{count(len(cases), 'case')} held with the patch, on repeated calls")


def _misses(cases: Sequence[Case], run: CaseRun) -> list[str]:
    return [
        f"{clip(case.as_python(), 200)} {result.complaint}"
        + (f" (it held in {result.passes} of {result.calls} calls)" if result.passes else "")
        for case, result in zip(cases, run.results, strict=True)
        if not result.held
    ]


def _is_uncallable(result: CaseResult) -> bool:
    """A set-up that crashes inside a production function has met a bug. One that cannot import has not."""
    raised = result.observed.raised
    if result.observed.ran or raised is None:
        return False
    return not raised.through_production or " in <module>" in raised.traceback
