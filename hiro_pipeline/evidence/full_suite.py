"""The governor's own run of every test, on the commit that it is about to promote."""

from hiro_pipeline.domain.layout import Role
from hiro_pipeline.domain.verdicts import Gate, GateResult
from hiro_pipeline.evidence.baselines import Baselines
from hiro_pipeline.evidence.comparisons import Matchup
from hiro_pipeline.execution.lab import Lab
from hiro_pipeline.execution.trees import Tree
from hiro_pipeline.gates.paired.regressions import judge_tests
from hiro_pipeline.gates.pairing import Pair


def full_suite(
    lab: Lab, base: Tree, commit_tree: Tree, excused: tuple[str, ...], baselines: Baselines
) -> GateResult:
    edits_tests = _tests_in(lab, base) != _tests_in(lab, commit_tree)
    waived = set(excused)

    def counts(pair: Pair) -> bool:
        # The evaluation has ruled on tests that the patch renames or removes. An excuse covers a
        # test's going away, never its failing in the version that is promoted.
        is_accounted_for = pair.test.id in waived or (pair.after is None and edits_tests)
        return pair.starts_failing or (pair.stops_passing and not is_accounted_for)

    def judge(arguments: tuple[str, ...]) -> GateResult:
        matchup = Matchup(lab, base, commit_tree, arguments)
        return judge_tests(Gate.FULL_SUITE, matchup.compare(matchup.run(baselines), counts))

    if lab.policy.suites.security and (security := judge(lab.policy.suites.security)).blocks:
        return security
    return judge(lab.policy.regression)


def _tests_in(lab: Lab, tree: Tree) -> dict[str, bytes]:
    return tree.read(lambda path: lab.layout.role_in(tree.export, path) is Role.TEST)
