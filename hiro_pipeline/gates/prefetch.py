"""Starting a check's long runs as soon as their trees are known, so that no core waits for a verdict."""

from concurrent.futures import Future, wait
from dataclasses import dataclass, field
from functools import partial

from hiro_pipeline.gates.context import GateContext
from hiro_pipeline.gates.regression import SuiteTrials
from hiro_pipeline.gates.tested import coverage_of
from hiro_pipeline.records.runs import TestRun
from hiro_pipeline.sandbox.folders import Tree
from hiro_pipeline.sandbox.runner import Runner, in_the_background
from hiro_pipeline.sandbox.runs import Selection


@dataclass(frozen=True)
class EarlyRun:
    tree: Tree
    selection: Selection
    result: Future[TestRun]


@dataclass(frozen=True)
class PrefetchingRunner(Runner):
    started: list[EarlyRun] = field(default_factory=list, init=False)
    _unawaited: list[Future[TestRun]] = field(default_factory=list, init=False)

    def start(self, tree: Tree, selection: Selection) -> None:
        if any((run.tree, run.selection) == (tree, selection) for run in self.started):
            return
        result = in_the_background(partial(super().tests, tree, selection))
        self.started.append(EarlyRun(tree, selection, result))
        self._unawaited.append(result)

    def tests(self, tree: Tree, selection: Selection) -> TestRun:
        """A run that was started early answers once, so a repeat is a real one."""
        for run in tuple(self.started):
            if (run.tree, run.selection) == (tree, selection):
                self.started.remove(run)
                return run.result.result()
        return super().tests(tree, selection)

    def wait_for_early_runs(self) -> bool:
        any_started = bool(self._unawaited)
        wait(self._unawaited)
        self._unawaited.clear()
        return any_started


def start_suites(context: GateContext) -> None:
    """While the contrast is still being shown."""
    if (runner := _prefetching(context)) is None:
        return
    arguments = context.policy.regression
    runner.start(context.under_the_old_tests, Selection(arguments))
    if not context.workspace.baselines.has(arguments):
        runner.start(context.base, Selection(arguments))
    # A replay has yet to add its test to the patch.
    if context.versions.tests and not context.idea.replay:
        runner.start(context.patched, Selection(arguments, files=SuiteTrials(context).own_files))


def start_probes(context: GateContext) -> None:
    """While the evaluation's other gates are asked."""
    if (runner := _prefetching(context)) and (tree := context.once(coverage_of).probed_tree):
        runner.start(tree, Selection(context.policy.regression))


def _prefetching(context: GateContext) -> PrefetchingRunner | None:
    runner = context.runner
    return runner if isinstance(runner, PrefetchingRunner) and not runner.runs_can_meet else None
