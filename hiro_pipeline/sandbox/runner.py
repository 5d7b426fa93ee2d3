"""The target's tests, cases and tools, run under its policy."""

import uuid
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TypeVar

from hiro_pipeline.records.cases import Call, Case
from hiro_pipeline.records.expectations import complaint_about, is_about_data, summarise
from hiro_pipeline.records.layout import FileChange, Layout
from hiro_pipeline.records.policy import Policy
from hiro_pipeline.records.runs import CaseResult, CaseRun, Observation, TestRun
from hiro_pipeline.sandbox.children import Child
from hiro_pipeline.sandbox.folders import Tree
from hiro_pipeline.sandbox.runs import Observations, Request, Selection, observe, run_tests
from hiro_pipeline.sandbox.sandbox import Sandbox

A = TypeVar("A")
B = TypeVar("B")


def in_the_background(work: Callable[[], A]) -> Future[A]:
    """An error or a Ctrl-C does not wait for it. Its children end when their sandbox is closed."""
    pool = ThreadPoolExecutor(max_workers=1)
    future = pool.submit(work)
    pool.shutdown(wait=False)
    return future


@dataclass(frozen=True)
class Runner:
    policy: Policy
    sandbox: Sandbox

    @cached_property
    def layout(self) -> Layout:
        return Layout(self.policy)

    @property
    def runs_can_meet(self) -> bool:
        """Whether two runs at once would share the machine's ports, or a server."""
        policy = self.policy.sandbox
        return self.sandbox.isolation == "process" or policy.network or bool(policy.hosts)

    def tests(self, tree: Tree, selection: Selection) -> TestRun:
        with self.sandbox.run_folder(tree) as run_folder:
            return run_tests(run_folder, self.layout, selection, self.policy.suites.timeout_seconds)

    def tool(self, tree: Tree, command: Sequence[str]) -> Child:
        with self.sandbox.run_folder(tree) as run_folder:
            return run_folder.run_tool(command, self.policy.suites.timeout_seconds)

    def formatted(self, base: Tree, changes: tuple[FileChange, ...]) -> tuple[FileChange, ...]:
        """Only the changed Python files are read back, so a formatter cannot widen the patch."""
        command = self.policy.builder.format
        paths = [change.path for change in changes if change.is_python and change.after]
        if not (command and paths):
            return changes
        with self.sandbox.source_folder(base.changed(changes)) as run_folder:
            # Its exit code is no guide: some formatters fail in order to say that they changed a file.
            run_folder.run_tool([*command, *paths], self.policy.suites.timeout_seconds)
            texts = {path: run_folder.read(f"tree/{path}") for path in paths}
        results = (replace(change, after=texts.get(change.path) or change.after) for change in changes)
        return tuple(new for new in results if (new.before, new.mode_before) != (new.after, new.mode_after))

    def cases(self, tree: Tree, cases: Sequence[Case], *, times: int = 1) -> CaseRun:
        """Call each case `times` times in one process, or as often as its `samples` say; judge it here."""
        return self.cases_in_turn([tree], cases, times=times)[0]

    def cases_in_turn(self, trees: Sequence[Tree], cases: Sequence[Case], *, times: int = 1) -> list[CaseRun]:
        """One run on each tree, one after the other on one machine, so that their timings compare."""
        requests = [Request(case.inputs(), case.samples or times, bool(case.samples)) for case in cases]
        runs = self.observe([self._without_answers(tree) for tree in trees], requests)
        return [self._judged(tree, cases, seen) for tree, seen in zip(trees, runs, strict=True)]

    def observe(self, trees: Sequence[Tree], requests: Sequence[Request]) -> list[Observations]:
        """Make the calls on each tree in turn. Nothing here knows what is expected of them."""
        self.wait_for_early_runs()
        each, total = self.policy.hang_seconds, self.policy.suites.timeout_seconds
        return [observe(self.sandbox, self.layout, tree, requests, each=each, total=total) for tree in trees]

    def complaints(
        self, tree: Tree, cases: Sequence[Case], seen: list[list[Observation]]
    ) -> tuple[list[list[str]], str | None]:
        """What is wrong with each observation of each case, and any fault of the judges."""
        complaints = [
            [complaint_about(observation, case.expect) for observation in observations]
            for case, observations in zip(cases, seen, strict=True)
        ]
        return complaints, self._ask_judges(Tree(tree.export), cases, seen, complaints)

    def side_by_side(self, first: Callable[[], A], second: Callable[[], B]) -> tuple[A, B]:
        """Run two untimed things, at once where that is safe."""
        if self.runs_can_meet:
            return first(), second()
        other = in_the_background(second)
        return first(), other.result()

    def wait_for_early_runs(self) -> bool:
        """Before anything is timed. True if some were started since it was last asked."""
        return False

    def _judged(self, tree: Tree, cases: Sequence[Case], seen: Observations) -> CaseRun:
        complaints, judge_fault = self.complaints(tree, cases, seen.by_request)
        results = map(self._redacted, map(summarise, cases, seen.by_request, complaints))
        return CaseRun(id=uuid.uuid4().hex[:12], results=tuple(results), fault=seen.fault or judge_fault)

    def _without_answers(self, tree: Tree) -> Tree:
        public = self.policy.suites.public
        is_inside = public and (tree.export / public).resolve().is_relative_to(tree.export)
        return tree.changed([FileChange(public, b"", None)]) if public and is_inside else tree

    def _ask_judges(
        self, base: Tree, cases: Sequence[Case], seen: list[list[Observation]], complaints: list[list[str]]
    ) -> str | None:
        """Add the judges' complaints. They run on the base, in a process that no candidate code enters."""
        asked = [
            (
                row,
                column,
                Call(call=case.expect.judge, args=(observation.value, case.model_dump(mode="json"))),
            )
            for row, case in enumerate(cases)
            for column, observation in enumerate(seen[row])
            if case.expect.judge and not complaints[row][column]
        ]
        (rulings,) = self.observe([base], [Request(call, is_judge=True) for _, _, call in asked])
        fault = rulings.fault
        for (row, column, call), (ruling, *_) in zip(asked, rulings.by_request, strict=True):
            if ruling.raised and not ruling.ran:
                return f"the judge {call.call} cannot be loaded: {ruling.raised}"
            if ruling.raised and not is_about_data(ruling.raised):
                # Its message could quote a hidden case.
                fault = f"the judge {call.call} crashed with {ruling.raised.name}"
                complaints[row][column] = f"could not be judged: {fault}"
            elif ruling.raised or not ruling.value:
                complaints[row][column] = f"gave a result that the judge {call.call} refused"
        return fault

    def _redacted(self, result: CaseResult) -> CaseResult:
        return result.model_copy(update={"complaint": self.sandbox.redact(result.complaint)})
