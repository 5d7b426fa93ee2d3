"""A pytest plugin that counts, for each line of some files, the passing tests that run it."""

from __future__ import annotations

import json
from collections import Counter
from collections.abc import Iterator
from typing import Any

import pytest

from .footprints import Footprints
from .job import ROOM

_TREE = f"{ROOM / 'tree'}/"


class LineCounter:
    def __init__(self, paths: list[str]) -> None:
        self._watched = {_TREE + path for path in paths}
        self._counts: Counter[tuple[str, int]] = Counter()

    @pytest.hookimpl(hookwrapper=True)
    def pytest_runtest_call(self) -> Iterator[None]:
        footprints = Footprints(self._watched.__contains__, with_names=False)
        with footprints.watching():
            outcome: Any = yield
        if outcome.excinfo is None:
            self._counts.update(footprints.lines.keys())

    def pytest_sessionfinish(self) -> None:
        rows = [(name.removeprefix(_TREE), line, tests) for (name, line), tests in self._counts.items()]
        (ROOM / "line_counts.json").write_text(json.dumps(rows), encoding="utf-8")


def pytest_configure(config: pytest.Config) -> None:
    config.pluginmanager.register(LineCounter(json.loads((ROOM / "watched.json").read_bytes())))
