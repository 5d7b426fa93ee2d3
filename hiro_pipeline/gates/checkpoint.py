"""One canary checkpoint: tests that the patch had no hand in, the incident, and its hidden peers."""

from hiro_pipeline.gates.comparisons import Matchup
from hiro_pipeline.gates.paired.canary import (
    judge_canary_replay,
    judge_canary_tests,
    judge_peers,
    missed_peers,
)
from hiro_pipeline.gates.paired.regressions import Comparison
from hiro_pipeline.gates.paired.versions import Versions
from hiro_pipeline.gates.replay import REPEATS
from hiro_pipeline.records.ideas import Idea
from hiro_pipeline.records.layout import FileChange
from hiro_pipeline.records.verdicts import Checkpoint
from hiro_pipeline.sandbox.baselines import Baselines
from hiro_pipeline.sandbox.folders import Tree
from hiro_pipeline.sandbox.runner import Runner


def checkpoint(
    runner: Runner,
    base: Tree,
    changes: tuple[FileChange, ...],
    idea: Idea,
    excused: tuple[str, ...],
    baselines: Baselines,
    *,
    just_run: Comparison | None = None,
) -> Checkpoint:
    patched = base.changed(Versions(changes, runner.layout).under_the_old_tests)
    matchup = Matchup(runner, base, patched, runner.policy.canary_tests(idea.mechanism))
    replay, peers = runner.side_by_side(
        lambda: runner.cases(patched, idea.replay, times=REPEATS),
        lambda: runner.cases(patched, idea.peers, times=REPEATS),
    )
    tests = just_run.excusing(excused) if just_run else _run(matchup, set(excused), baselines)
    gates = (judge_canary_tests(tests), judge_canary_replay(idea.replay, replay), judge_peers(peers))
    return Checkpoint(gates=gates, missed_peers=missed_peers(peers))


def _run(matchup: Matchup, excused: set[str], baselines: Baselines) -> Comparison | None:
    # No arguments mean all of pytest's tests only where the regression suite is given that way.
    if not matchup.arguments and matchup.runner.policy.regression:
        return None
    first = matchup.run(baselines)
    return matchup.compare(first, lambda pair: pair.stops_passing and pair.test.id not in excused)
