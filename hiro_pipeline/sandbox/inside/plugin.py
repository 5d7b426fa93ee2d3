"""The pytest plugin that writes a receipt: what was collected, and how and where each test failed.

It holds no assertion, so pytest can save itself the time: PYTEST_DONT_REWRITE.
"""

from __future__ import annotations

import gc
import hashlib
import inspect
import re
import sys
from collections import Counter
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, nullcontext
from time import monotonic, process_time
from typing import Any
from unittest import TestCase

import pytest

from .habits import Forks, Habits
from .job import RUN_FOLDER, Job, describe, time_limit
from .tracer import Tracer, untraced

MARKER = "hiro_contract"
_ADDRESS = re.compile(r"0x[0-9a-fA-F]{6,}")
# Time on the processor does not grow with the machine's load. The clock limits tests that sleep.
_PROCESSOR_SECONDS_FOR_ROUNDS, _SECONDS_FOR_ROUNDS = 0.5, 2


@pytest.hookimpl(hookwrapper=True)
def pytest_load_initial_conftests(early_config: pytest.Config) -> Iterator[None]:
    early_config.addinivalue_line("markers", f"{MARKER}(id): this test shows a fix")
    with ExitStack() as stack:
        # A test that runs pytest in this process finds the request already taken.
        if (RUN_FOLDER / "job.json").exists():
            recorder = Recorder(job := Job())
            early_config.pluginmanager.register(recorder)
            early_config.pluginmanager.register(Habits(job))
            early_config.pluginmanager.register(Forks(recorder.record_of))
            # pytest collects garbage several times as it ends, and need not search its own modules for it.
            if sys.implementation.name == "cpython":
                gc.freeze()
            # A conftest.py is often the first to import the target.
            stack.enter_context(recorder.watching())
        yield


class Recorder:
    def __init__(self, job: Job) -> None:
        self._job = job
        self._contract = None if job.request["contract"] is None else set(job.request["contract"])
        is_traced = self._contract is not None and job.request["traced"]
        self._tracer = Tracer(job, job.request["changed_lines"]) if is_traced else None
        self._tests: dict[pytest.Item, dict[str, Any]] = {}
        self._reported: set[pytest.Item] = set()
        self._shared: dict[str, tuple[bool, bool]] = {}

    def record_of(self, item: pytest.Item) -> dict[str, Any]:
        return self._tests[item]

    def watching(self) -> AbstractContextManager[None]:
        return self._tracer.watching() if self._tracer else nullcontext()

    @pytest.hookimpl(hookwrapper=True)
    def pytest_cmdline_main(self, config: pytest.Config) -> Iterator[None]:
        if self._job.request["files"] is not None:
            config.args, config.option.pyargs = self._job.request["files"], False
        yield

    @pytest.hookimpl(hookwrapper=True)
    def pytest_collection(self) -> Iterator[None]:
        with self.watching():
            yield
        self._job.report(probes_at_import=self._job.probes.take())
        if self._tracer:
            self._job.report(touched_at_import=self._tracer.touches_change)
            self._tracer.keep_for_every_test()

    @pytest.hookimpl(hookwrapper=True)
    def pytest_make_collect_report(self, collector: pytest.Collector) -> Any:
        with untraced() if self._tracer and _is_a_plain_test_case(collector) else nullcontext():
            report = (yield).get_result()
        if report.failed:
            error = {"lineage": ["CollectionError"], "message": _last_lines(report)}
            self._job.report(
                test={"id": report.nodeid, "outcome": "failed", "phase": "collect", "errors": [error]}
            )
        elif report.skipped:
            self._job.report(test={"id": report.nodeid, "outcome": "skipped", "phase": "collect"})

    @pytest.hookimpl(hookwrapper=True)
    def pytest_collection_modifyitems(self, items: list[pytest.Item]) -> Iterator[None]:
        # Named before other plugins shuffle them, so that twins are numbered alike on both sides.
        seen: Counter[str] = Counter()
        for item in items:
            name = steady_text(self._job, item.nodeid)
            seen[name] += 1
            self._tests[item] = self._introduce(item, name if seen[name] == 1 else f"{name}#{seen[name]}")
        replays = [
            item for item in items if item.nodeid.partition("::")[0] == self._job.request["replay_test"]
        ]
        yield
        items += [item for item in replays if item not in items]
        only = self._job.request["only"]
        if only is not None:
            wanted = set(only)
            items[:] = [item for item in items if self._tests[item]["id"] in wanted]
        elif self._job.request["contract_only"]:
            items[:] = [item for item in items if self._tests[item]["contract"]]

    def pytest_collection_finish(self, session: pytest.Session) -> None:
        self._job.report(collected=[self._tests[item]["id"] for item in session.items])

    @pytest.hookimpl(hookwrapper=True)
    def pytest_runtestloop(self, session: pytest.Session) -> Any:
        worked, started = process_time(), monotonic()
        # A doctest empties its namespace when it ends, and could not run again.
        namespaces = [
            (item.dtest, dict(item.dtest.globs)) for item in session.items if hasattr(item, "dtest")
        ]
        if (yield).excinfo:
            return
        self._tracer = None
        for _ in range(self._job.request["rounds"] - 1):
            is_costly = process_time() - worked > _PROCESSOR_SECONDS_FOR_ROUNDS
            if is_costly or monotonic() - started > _SECONDS_FOR_ROUNDS:
                break
            for doctest, names in namespaces:
                doctest.globs = dict(names)
            for item, following in zip(session.items, [*session.items[1:], None]):
                self._tests[item].update(outcome=None, errors=[])
                item.ihook.pytest_runtest_protocol(item=item, nextitem=following)

    @pytest.hookimpl(hookwrapper=True)
    def pytest_runtest_protocol(self, item: pytest.Item) -> Iterator[None]:
        test = self._tests[item]
        self._job.report(started=test["id"])
        if self._tracer:
            self._tracer.reset()
        yield
        test["probes"] = self._job.probes.take()
        if test["outcome"]:
            self._job.report(**{"again" if item in self._reported else "test": test})
            self._reported.add(item)

    @pytest.hookimpl(hookwrapper=True, trylast=True)
    def pytest_runtest_setup(self, item: pytest.Item) -> Iterator[None]:
        # Where a plugin retries a test, its last try counts. A test that shows a fix gets only one.
        test = self._tests[item]
        if self._contract is None or not test["contract"]:
            test.update(outcome=None, phase="call", subtest="", errors=[])
        with self.watching():
            yield

    @pytest.hookimpl(hookwrapper=True)
    def pytest_fixture_setup(self, fixturedef: Any) -> Iterator[None]:
        yield
        # It runs once, but every test that uses it depends on what it ran.
        if self._tracer and fixturedef.scope != "function":
            self._shared[fixturedef.argname] = self._tracer.calls_production, self._tracer.touches_change

    @pytest.hookimpl(hookwrapper=True, trylast=True)
    def pytest_runtest_call(self, item: pytest.Item) -> Iterator[None]:
        seconds = self._job.request["hang_seconds"]
        with self.watching(), time_limit(seconds) if seconds else nullcontext():
            yield
        if self._tracer:
            for name in self._shared.keys() & set(getattr(item, "fixturenames", ())):
                self._tracer.calls_production |= self._shared[name][0]
                self._tracer.touches_change |= self._shared[name][1]
            self._tests[item]["activity"] = self._tracer.activity()

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_runtest_makereport(self, item: pytest.Item, call: pytest.CallInfo[None]) -> Any:
        # Subtests come through here too, so a test that pytest calls passed can still fail by one.
        report = (yield).get_result()
        test = self._tests[item]
        if hasattr(report, "wasxfail"):
            test["expected_to_fail"] = True
        if report.failed:
            unexplained = {"lineage": ["Failed"], "message": _last_lines(report)}
            error = call.excinfo and describe(self._job, call.excinfo.value, report.capstderr)
            test["errors"].append(error or unexplained)
            if test["outcome"] != "failed":
                test.update(outcome="failed", phase=report.when)
        elif test["outcome"] != "failed" and (report.skipped or report.when == "call"):
            test.update(outcome=report.outcome, phase=report.when)

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if report.failed and hasattr(report, "context"):
            for item, test in self._tests.items():
                if item.nodeid == report.nodeid and not test["subtest"]:
                    test["subtest"] = steady_text(self._job, report.head_line or "")[:200]

    @pytest.hookimpl(trylast=True)
    def pytest_sessionfinish(self) -> None:
        self._job.report(foreign=self._job.foreign_modules())

    def _introduce(self, item: pytest.Item, name: str) -> dict[str, Any]:
        origin = defined_at(self._job, item)
        paths = (name.partition("[")[0].split("::"), origin.split("::"))
        places = {"::".join(path[:length]) for path in paths for length in range(1, len(path) + 1)}
        if places & (self._contract or set()):
            item.add_marker(getattr(pytest.mark, MARKER)(name))
        marker = item.get_closest_marker(MARKER)
        return {
            "id": name,
            "row": row_of(self._job, item),
            "defined_at": origin,
            "contract": marker and str(marker.args[0] if marker.args else name),
            "outcome": None,
            "subtest": "",
            "errors": [],
        }


def _is_a_plain_test_case(collector: pytest.Collector) -> bool:
    """Collecting makes an instance for each test, so one with a constructor may run the target's code."""
    return isinstance(collector, pytest.Class) and collector.obj.__init__ is TestCase.__init__


def _last_lines(report: Any) -> str:
    lines = str(report.longrepr).encode(errors="backslashreplace").decode().strip().splitlines()
    return "\n".join([*lines[-1:], "", *lines[-25:-1]])[:2000]


def steady_text(job: Job, text: str) -> str:
    """Without what differs from run to run: memory addresses and the tree's own path."""
    return _ADDRESS.sub("0x", text.replace(job.tree, ""))


def defined_at(job: Job, item: pytest.Item) -> str:
    function: Any = getattr(item, "function", None)
    code = getattr(inspect.unwrap(function), "__code__", None)
    # A library that makes a test of each row keeps the names of the original, and may hide its code.
    module = sys.modules.get(getattr(function, "__module__", None) or "")
    files = (code.co_filename, getattr(module, "__file__", None)) if code else ()
    path = next(filter(None, map(job.path_in_tree, filter(None, files))), None)
    return f"{path}::{function.__qualname__.replace('.', '::')}" if path else ""


def row_of(job: Job, item: Any) -> str:
    try:
        parameters = repr(list(item.callspec.params.values()))
    except BaseException:  # It has no parameters, or one of them raises anything at all when shown.
        return ""
    return hashlib.sha256(steady_text(job, parameters).encode(errors="replace")).hexdigest()[:16]
