"""Handing a job to a child, and reading the receipt that it leaves."""

import json
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import PurePosixPath
from sys import stdlib_module_names

from pydantic import ValidationError

from hiro_pipeline.domain.layout import Layout, Role
from hiro_pipeline.domain.record import Record
from hiro_pipeline.domain.runs import Observation, TestResult
from hiro_pipeline.domain.text import name_some
from hiro_pipeline.execution.children import Child
from hiro_pipeline.execution.sandbox import Room
from hiro_pipeline.execution.trees import files_in


class Line(Record):
    """One line of a receipt. Each says one of these things."""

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
class Receipt:
    child: Child
    lines: list[Line]

    @property
    def is_whole(self) -> bool:
        return bool(self.lines) and self.lines[-1].foreign is not None

    @property
    def foreign_fault(self) -> str | None:
        foreign = self.lines[-1].foreign if self.lines else None
        if not foreign:
            return None
        return f"imported {name_some(foreign, 1)}, not from the tree under test: check target.import_paths"


def write_job(room: Room, layout: Layout, request: Mapping[str, object]) -> None:
    """The child reads this as `Job().request`."""
    production = [path for path in files_in(room.tree) if layout.role_in(room.tree, path) is Role.PRODUCTION]
    job = {**request, "production": production, "modules": _modules(production, room.sandbox.import_paths)}
    (room.folder / "job.json").write_text(json.dumps(job))


def run_job(
    room: Room, layout: Layout, arguments: Sequence[str], request: Mapping[str, object], seconds: float
) -> Receipt:
    write_job(room, layout, request)
    child = room.run_python(arguments, seconds)
    lines: list[Line] = []
    # A torn or forged line ends the receipt there, which leaves it partial.
    with suppress(ValidationError):
        for text in room.read("receipt.jsonl").splitlines():
            lines.append(Line.model_validate_json(text))
    return Receipt(child, lines)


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
