"""The pytest plugin that writes a receipt: what was collected, and how and where each test failed."""

from __future__ import annotations

import hashlib
import inspect
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack
from typing import Any

import pytest

from .errors import describe, time_limit
from .job import ROOM, Job
from .tracer import Tracer

MARKER = "hiro_contract"
_ADDRESS = re.compile(r"0x[0-9a-fA-F]{6,}")


@pytest.hookimpl(hookwrapper=True)
def pytest_cmdline_main(config: pytest.Config) -> Iterator[None]:
    # The project's own settings stay, but for those that would leave the receipt partial.
    config.option.maxfail = 0
    config.option.continue_on_collection_errors = True
    if hasattr(config.option, "numprocesses"):
        config.option.numprocesses, config.option.dist = 0, "no"
    yield


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line("markers", f"{MARKER}(id): this test shows a fix")
    # A test that runs pytest in this process finds the request already taken.
    if (ROOM / "job.json").exists():
        config.pluginmanager.register(Recorder(Job()))


class Recorder:
    def __init__(self, job: Job) -> None:
        self._job = job
        self._contract: list[str] | None = job.request["contract"]
        self._tracer = None if self._contract is None else Tracer(job, job.request["changed_lines"])
        self._tests: dict[pytest.Item, dict[str, Any]] = {}

    @pytest.hookimpl(hookwrapper=True)
    def pytest_collection(self) -> Iterator[None]:
        with ExitStack() as stack:
            if self._tracer:
                stack.enter_context(self._tracer.watching())
            yield
        if self._tracer:
            self._job.report(touched_at_import=self._tracer.touches_change)

    @pytest.hookimpl(hookwrapper=True)
    def pytest_make_collect_report(self, collector: pytest.Collector) -> Any:
        report = (yield).get_result()
        if report.failed:
            error = {"lineage": ["CollectionError"], "message": _last_lines(report)}
            self._job.report(
                test={"id": report.nodeid, "outcome": "failed", "phase": "collect", "errors": [error]}
            )

    @pytest.hookimpl(hookwrapper=True)
    def pytest_collection_modifyitems(self, items: list[pytest.Item]) -> Iterator[None]:
        # Named before other plugins shuffle them, so that twins are numbered alike on both sides.
        seen: Counter[str] = Counter()
        for item in items:
            name = _ADDRESS.sub("0x", item.nodeid.replace(self._job.tree, ""))
            seen[name] += 1
            self._tests[item] = self._introduce(item, name if seen[name] == 1 else f"{name}#{seen[name]}")
        yield
        only = self._job.request["only"]
        if only is not None:
            wanted = set(only)
            items[:] = [item for item in items if self._tests[item]["id"] in wanted]
        elif self._job.request["contract_only"]:
            items[:] = [item for item in items if self._tests[item]["contract"]]

    def pytest_collection_finish(self, session: pytest.Session) -> None:
        self._job.report(collected=[self._tests[item]["id"] for item in session.items])

    @pytest.hookimpl(hookwrapper=True)
    def pytest_runtest_protocol(self, item: pytest.Item) -> Iterator[None]:
        test = self._tests[item]
        self._job.report(started=test["id"])
        if self._tracer:
            self._tracer.reset()
        yield
        if test["outcome"]:
            self._job.report(test=test)

    @pytest.hookimpl(hookwrapper=True, trylast=True)
    def pytest_runtest_setup(self, item: pytest.Item) -> Iterator[None]:
        with self._watching():
            yield

    @pytest.hookimpl(hookwrapper=True, trylast=True)
    def pytest_runtest_call(self, item: pytest.Item) -> Iterator[None]:
        with self._watching() as stack:
            if self._job.request["hang_seconds"]:
                stack.enter_context(time_limit(self._job.request["hang_seconds"]))
            yield
        if self._tracer:
            self._tests[item]["activity"] = self._tracer.activity()

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_runtest_makereport(self, item: pytest.Item, call: pytest.CallInfo[None]) -> Any:
        # Subtests come through here too, so a test that pytest calls passed can still fail by one.
        report = (yield).get_result()
        test = self._tests[item]
        if report.failed:
            unexplained = {"lineage": ["Failed"], "message": _last_lines(report)}
            test["errors"].append(describe(self._job, call.excinfo.value) if call.excinfo else unexplained)
            if test["outcome"] != "failed":
                test.update(outcome="failed", phase=report.when)
        elif test["outcome"] != "failed" and (report.skipped or report.when == "call"):
            test["outcome"] = report.outcome

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if report.failed and hasattr(report, "context"):
            for item, test in self._tests.items():
                if item.nodeid == report.nodeid and not test["subtest"]:
                    test["subtest"] = _ADDRESS.sub("0x", report.head_line or "")[:200]

    @pytest.hookimpl(trylast=True)
    def pytest_sessionfinish(self) -> None:
        self._job.report(foreign=self._job.foreign_modules())

    def _watching(self) -> ExitStack:
        stack = ExitStack()
        if self._tracer:
            stack.enter_context(self._tracer.watching())
        return stack

    def _introduce(self, item: pytest.Item, name: str) -> dict[str, Any]:
        defined_at = self._defined_at(item)
        places = (f"{name.partition('[')[0]}::", f"{defined_at}::")
        if any(place.startswith(f"{wanted}::") for wanted in self._contract or () for place in places):
            item.add_marker(getattr(pytest.mark, MARKER)(name))
        marker = item.get_closest_marker(MARKER)
        return {
            "id": name,
            "row": self._row(item),
            "defined_at": defined_at,
            "contract": marker and str(marker.args[0] if marker.args else name),
            "outcome": None,
            "subtest": "",
            "errors": [],
        }

    def _defined_at(self, item: pytest.Item) -> str:
        function: Any = getattr(item, "function", None)
        code = getattr(inspect.unwrap(function), "__code__", None)
        path = code and self._job.path_in_tree(code.co_filename)
        return f"{path}::{function.__qualname__.replace('.', '::')}" if path else ""

    def _row(self, item: pytest.Item) -> str:
        try:
            parameters = repr(item.callspec.params).replace(self._job.tree, "")  # type: ignore[attr-defined]
        except Exception:  # It has no parameters, or one of them cannot be shown.
            return ""
        return hashlib.sha256(_ADDRESS.sub("0x", parameters).encode(errors="replace")).hexdigest()[:16]


def _last_lines(report: Any) -> str:
    lines = str(report.longrepr).encode(errors="backslashreplace").decode().strip().splitlines()
    return "\n".join([*lines[-1:], "", *lines[-25:-1]])[:2000]
