"""The governor's own run of every test, on the commit that it is about to promote."""

from hiro_pipeline.gates.comparisons import Matchup
from hiro_pipeline.gates.paired.regressions import judge_tests
from hiro_pipeline.gates.pairing import Pair
from hiro_pipeline.records.layout import Role
from hiro_pipeline.records.verdicts import Gate, GateResult
from hiro_pipeline.sandbox.baselines import Baselines
from hiro_pipeline.sandbox.folders import Tree
from hiro_pipeline.sandbox.runner import Runner


def full_suite(
    runner: Runner, base: Tree, commit_tree: Tree, excused: tuple[str, ...], baselines: Baselines
) -> GateResult:
    edits_tests = _tests_in(runner, base) != _tests_in(runner, commit_tree)
    waived = set(excused)

    def counts(pair: Pair) -> bool:
        # The evaluation has ruled on tests that the patch renames or removes. An excuse covers a
        # test's going away, never its failing in the version that is promoted.
        is_accounted_for = pair.test.id in waived or (pair.after is None and edits_tests)
        return pair.starts_failing or (pair.stops_passing and not is_accounted_for)

    def judge(arguments: tuple[str, ...]) -> GateResult:
        matchup = Matchup(runner, base, commit_tree, arguments)
        return judge_tests(Gate.FULL_SUITE, matchup.compare(matchup.run(baselines), counts))

    if runner.policy.suites.security and (security := judge(runner.policy.suites.security)).blocks:
        return security
    return judge(runner.policy.regression)


def _tests_in(runner: Runner, tree: Tree) -> dict[str, bytes]:
    return tree.read(lambda path: runner.layout.role_in(tree.export, path) is Role.TEST)
