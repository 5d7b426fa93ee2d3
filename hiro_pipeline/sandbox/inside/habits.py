"""pytest plugins that let a project keep its own settings and plugins, and still give a whole receipt."""

from __future__ import annotations

import json
import os
import random
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import pytest

from .job import Job

_PROJECT_FILES = ("pyproject.toml", "setup.py", "setup.cfg", "pytest.ini", "tox.ini")
_WHOLE_RUN = {
    "maxfail": 0,
    "continue_on_collection_errors": True,
    "numprocesses": 0,
    "dist": "no",
    **dict.fromkeys(("stepwise", "stepwise_skip", "stepwise_reset", "lf", "failedfirst"), False),
}
_SEEDS = {"randomly_seed": 1, "random_order_seed": "1"}


class Habits:
    def __init__(self, job: Job) -> None:
        self._tree, self._seeds = Path(job.tree), dict[str, object]()
        folder = self._tree / (job.request["folder"] or ".")
        around = [place for place in folder.parents if self._tree in place.parents]
        self._project = next((p for p in around if any((p / name).exists() for name in _PROJECT_FILES)), None)
        if self._project:
            # As `python -m pytest` there would, so that `import tests` means this project's.
            sys.path.insert(0, str(self._project))

    @pytest.hookimpl(hookwrapper=True)
    def pytest_cmdline_main(self, config: pytest.Config) -> Iterator[None]:
        options = vars(config.option)
        options.update({name: value for name, value in _WHOLE_RUN.items() if name in options})
        self._seeds = {
            name: seed
            for name, seed in _SEEDS.items()
            if name in options and not str(options[name]).isdigit()
        }
        # Settings that the projects share, at the root, show that their tests are run from there.
        if self._project and not (config.inipath and config.inipath.parent == self._tree):
            for name in ("ignore", "ignore_glob"):
                given = options[name] or []
                options[name] = [*given, *(str(self._tree / path) for path in given)]
            os.chdir(self._project)
        yield

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_collection_modifyitems(self, config: pytest.Config) -> Iterator[None]:
        # Only the order is fixed. With a fixed seed in the tests too, a lucky one would be lucky every time.
        options, state = vars(config.option), random.getstate()
        drawn = {name: options[name] for name in self._seeds}
        options.update(self._seeds)
        random.seed(1)
        yield
        options.update(drawn)
        random.setstate(state)


class Forks:
    """pytest-forked runs a test in a process of its own, from which only the reports come back."""

    def __init__(self, record_of: Callable[[pytest.Item], dict[str, Any]]) -> None:
        self._record_of, self._pid = record_of, os.getpid()
        self._test: dict[str, Any] = {}

    @pytest.hookimpl(hookwrapper=True)
    def pytest_runtest_protocol(self, item: pytest.Item) -> Iterator[None]:
        self._test = self._record_of(item)
        yield

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_runtest_makereport(self) -> Any:
        report = (yield).get_result()
        if os.getpid() != self._pid:
            report.hiro_record = json.dumps(self._test)

    def pytest_runtest_logreport(self, report: Any) -> None:
        if hasattr(report, "hiro_record"):
            self._test.update(json.loads(report.hiro_record))
        elif report.when == "???":
            died = {"lineage": ["ProcessDied"], "message": str(report.longrepr)[:2000]}
            self._test.update(outcome=report.outcome, phase="call", errors=[died] if report.failed else [])
