"""Starting the whole suite, the longest part of a check, while the contrast is still being shown."""

from collections.abc import Sequence
from concurrent.futures import Future, wait
from dataclasses import dataclass, field
from functools import partial

from hiro_pipeline.domain.changes import FileChange
from hiro_pipeline.domain.runs import TestRun
from hiro_pipeline.evidence.baselines import Baselines
from hiro_pipeline.execution.case_runs import Observations, Request
from hiro_pipeline.execution.lab import Lab, in_the_background
from hiro_pipeline.execution.pytest_runs import Selection
from hiro_pipeline.execution.trees import Tree
from hiro_pipeline.gates.paired.versions import Versions


@dataclass(frozen=True)
class EagerLab(Lab):
    _started: list[tuple[Tree, Selection, Future[TestRun]]] = field(default_factory=list, init=False)

    def start(self, tree: Tree, selection: Selection) -> None:
        self._started.append((tree, selection, in_the_background(partial(super().tests, tree, selection))))

    def tests(self, tree: Tree, selection: Selection) -> TestRun:
        """A run that was started early answers once, so a repeat is a real one."""
        for started in tuple(self._started):
            if started[:2] == (tree, selection):
                self._started.remove(started)
                return started[2].result()
        return super().tests(tree, selection)

    def observe(self, trees: Sequence[Tree], requests: Sequence[Request]) -> list[Observations]:
        """Calls are timed, so nothing else may still be running."""
        wait([future for _, _, future in self._started])
        return super().observe(trees, requests)


def start_early(lab: EagerLab, base: Tree, baselines: Baselines, changes: tuple[FileChange, ...]) -> None:
    if lab.runs_can_meet:
        return
    suite = Selection(lab.policy.regression)
    lab.start(base.changed(Versions(changes, lab.layout).under_the_old_tests), suite)
    if not baselines.has(lab.policy.regression):
        lab.start(base, suite)
