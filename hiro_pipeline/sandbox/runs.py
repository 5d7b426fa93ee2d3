"""Handing tests or calls to a child, and believing only whole, consistent results."""

import json
import re
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, field, replace
from pathlib import PurePosixPath
from sys import stdlib_module_names

from pydantic import ValidationError

from hiro_pipeline.records.cases import Call
from hiro_pipeline.records.layout import Layout, Role
from hiro_pipeline.records.record import Record
from hiro_pipeline.records.runs import HANG, Observation, Raised, TestResult, TestRun
from hiro_pipeline.records.text import clip, count, name_some, one_line
from hiro_pipeline.sandbox.arguments import divide, folder_of
from hiro_pipeline.sandbox.children import Child
from hiro_pipeline.sandbox.folders import Tree, files_in
from hiro_pipeline.sandbox.sandbox import RunFolder, Sandbox

_PASSED, _FAILED, _INTERNAL_ERROR, _BAD_USAGE, _NOTHING_COLLECTED = 0, 1, 3, 4, 5
_MISFITS = {"AttributeError", "ImportError", "NameError", "TypeError"}
_USAGE_ERROR = re.compile(r"ERROR: (?!usage:)|.*: error: ")


class ResultLine(Record):
    """One line of a job's results. Each says one of these things."""

    collected: tuple[str, ...] | None = None
    touched_at_import: bool = False
    probes_at_import: tuple[int, ...] = ()
    started: str | None = None
    test: TestResult | None = None
    again: TestResult | None = None
    index: int | None = None
    observation: Observation | None = None
    foreign: tuple[str, ...] | None = None
    """Written last, so it also shows that the child came to its end."""


@dataclass(frozen=True)
class JobResults:
    child: Child
    lines: list[ResultLine]

    @property
    def is_whole(self) -> bool:
        return bool(self.lines) and self.lines[-1].foreign is not None

    @property
    def foreign_fault(self) -> str | None:
        foreign = self.lines[-1].foreign if self.lines else None
        if not foreign:
            return None
        return f"imported {name_some(foreign, 1)}, not from the tree under test: check target.import_paths"


def write_job(run_folder: RunFolder, layout: Layout, request: Mapping[str, object]) -> None:
    """The child reads this as `Job().request`."""
    production = [
        path for path in files_in(run_folder.tree) if layout.role_in(run_folder.tree, path) is Role.PRODUCTION
    ]
    job = {
        **request,
        "tree": str(run_folder.tree_seen_as),
        "production": production,
        "modules": _modules(production, run_folder.sandbox.import_paths),
    }
    # An earlier child in this folder may have left anything under these names.
    for name in ("job.json", "receipt.jsonl"):
        (run_folder.folder / name).unlink(missing_ok=True)
    (run_folder.folder / "job.json").write_text(json.dumps(job))


def run_job(
    run_folder: RunFolder,
    layout: Layout,
    arguments: Sequence[str],
    request: Mapping[str, object],
    seconds: float,
) -> JobResults:
    write_job(run_folder, layout, request)
    child = run_folder.run_python(arguments, seconds)
    lines: list[ResultLine] = []
    # A torn or forged line ends the results there, which leaves them partial.
    with suppress(ValidationError):
        for text in run_folder.read("receipt.jsonl").splitlines():
            lines.append(ResultLine.model_validate_json(text))
    return JobResults(child, lines)


def _modules(production: Sequence[str], import_paths: Sequence[str]) -> dict[str, list[str]]:
    """The names that must be imported from the tree: whole packages, and modules that stand alone.

    With each come the namespace packages whose import would show that the name is somebody else's.
    """
    files = {PurePosixPath(path) for path in production if path.endswith(".py")}
    packages = {file.parent for file in files if file.name == "__init__.py"}
    sure: dict[str, list[str]] = {}
    guessed: dict[str, list[str]] = {}
    for place in packages | {file.with_suffix("") for file in files if file.name != "__init__.py"}:
        if place.parent in packages:
            continue
        routes = [place.relative_to(root).parts for root in import_paths if place.is_relative_to(root)]
        sure |= {".".join(route): [] for route in routes}
        # A package that no import path leads to would be taken from an installed copy, unnoticed.
        if place in packages:
            namespaces = [route[0] for route in routes if route and route[0] != "src"]
            guessed.setdefault(place.name, []).extend(namespaces)
    return {
        name: unless for name, unless in (guessed | sure).items() if name and name not in stdlib_module_names
    }


@dataclass(frozen=True)
class Selection:
    """Which tests to run, and how closely to watch them."""

    arguments: Sequence[str]
    only: Sequence[str] | None = None
    """Test ids."""
    files: Sequence[str] | None = None
    """What to collect in place of the paths among the arguments, whose options stay."""
    contract: Sequence[str] | None = None
    """Files, classes and functions whose tests are marked as the contract."""
    traced: bool = True
    """Whether to watch what a contract does."""
    contract_only: bool = False
    replay_test: str | None = None
    """A file whose tests run even where the project's `-m` or `-k` would leave them out."""
    changed_lines: Mapping[str, Sequence[int]] = field(default_factory=dict)
    hang_seconds: float | None = None
    rounds: int = 1
    """How often quick tests are run in the one process. Later rounds only show which are unsteady."""


def run_tests(run_folder: RunFolder, layout: Layout, selection: Selection, seconds: float) -> TestRun:
    """Each of several test folders gets a pytest of its own, and `seconds` is for them all."""
    if failure := run_folder.built.failure:
        return TestRun(fault=run_folder.built.fault, output=clip(failure.output, 8000))
    calls = divide(selection.arguments, selection.files, layout.test_folders, run_folder.tree)
    asked = {folder_of(name, layout.test_folders) for name in selection.only or ()}
    deadline, runs = time.monotonic() + seconds, []
    for call in [call for call in calls if call.folder is None or call.folder in asked] if asked else calls:
        part = replace(selection, arguments=call.arguments, files=call.files)
        runs.append(_run_pytest(run_folder, layout, part, call.folder, deadline - time.monotonic()))
    return runs[0] if len(runs) == 1 else _together(runs)


def _together(runs: Sequence[TestRun]) -> TestRun:
    return TestRun(
        tests=tuple(test for run in runs for test in run.tests),
        fault=next((run.fault for run in runs if run.fault), None),
        broke_off=any(run.broke_off for run in runs),
        output=clip("\n".join(run.output for run in sorted(runs, key=lambda run: not run.fault)), 8000),
        seconds=sum(run.seconds for run in runs),
        rounds=min((run.rounds for run in runs if run.tests), default=1),
        unsteady=tuple(name for run in runs for name in run.unsteady),
        probes_at_import=tuple(probe for run in runs for probe in run.probes_at_import),
    )


def _run_pytest(
    run_folder: RunFolder, layout: Layout, selection: Selection, folder: str | None, seconds: float
) -> TestRun:
    tree = run_folder.tree_seen_as
    pytest = ["-m", "pytest", "-p", "hiro_inside.plugin", f"--rootdir={tree}", f"--confcutdir={tree}"]
    arguments = [*pytest, "--color=no", "--tb=short", *selection.arguments]
    results = run_job(run_folder, layout, arguments, {**asdict(selection), "folder": folder}, seconds)
    at_import = any(line.touched_at_import for line in results.lines)
    is_compiled = any(
        layout.role(path) is Role.PRODUCTION and run_folder.built.compiles(path)
        for path in selection.changed_lines
    )
    tests = tuple(
        _finish(line.test, run_folder.sandbox, at_import, is_compiled) for line in results.lines if line.test
    )
    again = [(line.again.id, line.again.outcome) for line in results.lines if line.again]
    first = {(test.id, test.outcome) for test in tests}
    return TestRun(
        rounds=1 + len(again) // max(len(tests), 1),
        unsteady=tuple(sorted({name for name, _ in set(again) - first})),
        tests=tests,
        probes_at_import=tuple(probe for line in results.lines for probe in line.probes_at_import),
        fault=_fault(results, tests),
        broke_off=not results.is_whole and results.child.exit_code != _BAD_USAGE,
        output=clip(results.child.output, 8000),
        seconds=results.child.seconds,
    )


def _finish(test: TestResult, sandbox: Sandbox, touched_at_import: bool, is_compiled: bool) -> TestResult:
    """Compiled code cannot be traced, so a change to it is taken to have run."""
    activity = test.activity and test.activity.model_copy(
        update={
            "calls_production": test.activity.calls_production or is_compiled,
            "touches_change": test.activity.touches_change or touched_at_import or is_compiled,
            "handled": _redacted(test.activity.handled, sandbox),
        }
    )
    errors = _redacted([_from_compiled_code(e) if is_compiled else e for e in test.errors], sandbox)
    return test.model_copy(update={"id": sandbox.redact(test.id), "errors": errors, "activity": activity})


def _from_compiled_code(error: Raised) -> Raised:
    """It leaves no frame of its own. A name or a signature that the base lacks is no crash of its."""
    is_a_misfit = not _MISFITS.isdisjoint(error.lineage)
    return error if is_a_misfit else error.model_copy(update={"through_production": True})


def _redacted(errors: Sequence[Raised], sandbox: Sandbox) -> tuple[Raised, ...]:
    return tuple(error.model_copy(update={"message": sandbox.redact(error.message)}) for error in errors)


def _fault(results: JobResults, tests: Sequence[TestResult]) -> str | None:
    child = results.child
    collected = next((line.collected for line in results.lines if line.collected is not None), None)
    if collected is None or child.exit_code in (_INTERNAL_ERROR, _BAD_USAGE):
        lines = child.output.strip().splitlines()
        errors = [line for line in lines if _USAGE_ERROR.match(line)]
        said = clip(one_line("\n".join(errors or lines[-4:])), 300)
        return f"pytest {child.ending} before it could run the tests: {said}"
    if not results.is_whole:
        last = next((line.started for line in reversed(results.lines) if line.started), "collection")
        return f"pytest {child.ending} during {last}"
    reported = [test.id for test in tests if test.phase != "collect"]
    if len(reported) != len(collected):
        return f"pytest collected {count(len(collected), 'test')} but reported on {len(reported)}"
    # The reverse is no contradiction: a coverage threshold fails a run in which every test passed.
    if child.exit_code == _PASSED and any(test.outcome == "failed" and not test.subtest for test in tests):
        return "pytest exited with 0 although tests failed"
    if child.exit_code not in (_PASSED, _FAILED, _NOTHING_COLLECTED) and not child.timed_out:
        return f"pytest {child.ending}"
    return results.foreign_fault


@dataclass(frozen=True)
class Request:
    call: Call
    times: int = 1
    sampled: bool = False
    """Unless it is, one hang ends its repeats: they could only wait as long again."""
    is_judge: bool = False
    """A judge gets only as many of the arguments as it takes."""

    def as_json(self) -> dict[str, object]:
        how = {"times": self.times, "sampled": self.sampled, "is_judge": self.is_judge}
        return {**self.call.model_dump(), **how}


@dataclass(frozen=True)
class Observations:
    by_request: list[list[Observation]]
    fault: str | None


def observe(
    sandbox: Sandbox, layout: Layout, tree: Tree, requests: Sequence[Request], *, each: float, total: float
) -> Observations:
    """`each` and `total` are the limits in seconds for one call and for all of them."""
    seen: list[list[Observation]] = [[] for _ in requests]
    deadline = time.monotonic() + total
    done = 0
    while done < len(requests):
        calls = [(index, requests[index].as_json()) for index in range(done, len(requests))]
        with sandbox.run_folder(tree) as run_folder:
            job = {"calls": calls, "hang_seconds": each}
            results = run_job(
                run_folder, layout, ["-m", "hiro_inside.case_runner"], job, deadline - time.monotonic()
            )
        for line in results.lines:
            if line.index == done < len(requests) and line.observation:
                seen[done].append(line.observation)
            elif line.index == done < len(requests) and seen[done]:
                done += 1
        if done == len(requests):
            return Observations(seen, results.foreign_fault if results.is_whole else "the receipt is partial")
        name = HANG if results.child.timed_out else "ProcessDied"
        died = Raised(lineage=(name,), message=f"the process {results.child.ending}", through_production=True)
        seen[done].append(Observation(raised=died))
        done += 1
        if results.child.timed_out and done < len(requests):
            unreached = [[Observation(raised=died, ran=False)] for _ in requests[done:]]
            return Observations(seen[:done] + unreached, f"the cases did not finish in {total:g} s")
    return Observations(seen, None)
