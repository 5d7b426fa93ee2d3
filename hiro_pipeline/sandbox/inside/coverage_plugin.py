"""A pytest plugin that counts, for each line of some files, the passing tests that run it."""

from __future__ import annotations

import json
from collections import Counter
from collections.abc import Iterator
from typing import Any

import pytest

from .coverage import LineCoverage
from .job import RUN_FOLDER

_TREE = f"{RUN_FOLDER / 'tree'}/"


class LineCounter:
    def __init__(self, paths: list[str]) -> None:
        self._watched = {_TREE + path for path in paths}
        self._counts: Counter[tuple[str, int]] = Counter()

    @pytest.hookimpl(hookwrapper=True)
    def pytest_runtest_call(self) -> Iterator[None]:
        coverage = LineCoverage(self._watched.__contains__, with_names=False)
        with coverage.watching():
            outcome: Any = yield
        if outcome.excinfo is None:
            self._counts.update(coverage.lines.keys())

    def pytest_sessionfinish(self) -> None:
        rows = [(name.removeprefix(_TREE), line, tests) for (name, line), tests in self._counts.items()]
        file = RUN_FOLDER / "line_counts.json"
        # Another test folder may have had its turn.
        earlier = json.loads(file.read_bytes()) if file.exists() else []
        file.write_text(json.dumps(earlier + rows), encoding="utf-8")


def pytest_configure(config: pytest.Config) -> None:
    config.pluginmanager.register(LineCounter(json.loads((RUN_FOLDER / "watched.json").read_bytes())))
