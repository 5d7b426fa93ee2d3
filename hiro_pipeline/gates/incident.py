"""Replaying an incident on the base, before anything is built for it."""

from hiro_pipeline.gates.environment import ensure_suite_can_run
from hiro_pipeline.gates.paired.idle_tests import is_refused
from hiro_pipeline.gates.replay import REPEATS, judge_reproduction
from hiro_pipeline.records.ideas import Idea
from hiro_pipeline.records.verdicts import Gate, GateResult
from hiro_pipeline.sandbox.folders import Tree
from hiro_pipeline.sandbox.runner import Runner


def reproduce(runner: Runner, base: Tree, idea: Idea) -> GateResult:
    if not idea.replay:
        return Gate.INCIDENT_REPRODUCES.not_configured("the idea has no replay")
    run = runner.cases(base, idea.replay, times=REPEATS)
    if all(is_refused(result.observed.raised) for result in run.results):
        ensure_suite_can_run(runner, base)
    return judge_reproduction(idea.replay, run)
