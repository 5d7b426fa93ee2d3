"""The base's test outcomes, kept so that each candidate need not run them again."""

import json
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import NamedTemporaryFile

from pydantic import ValidationError

from hiro_pipeline.records.record import sha256
from hiro_pipeline.records.runs import TestRun
from hiro_pipeline.sandbox.folders import Tree
from hiro_pipeline.sandbox.runner import Runner
from hiro_pipeline.sandbox.runs import Selection


@dataclass(frozen=True)
class Baselines:
    folder: Path
    key: str
    """Changes with whatever can change an outcome: the tree, the policy, the interpreter, its packages."""
    _known: dict[str, TestRun] = field(default_factory=dict, init=False, repr=False, compare=False)

    def has(self, arguments: tuple[str, ...]) -> bool:
        name = self._name(arguments)
        if name not in self._known and (kept := self._read(name)):
            self._known[name] = kept
        return name in self._known

    def outcomes(self, runner: Runner, base: Tree, arguments: tuple[str, ...]) -> TestRun:
        name = self._name(arguments)
        if self.has(arguments):
            return self._known[name]
        run = runner.tests(base, Selection(arguments))
        # A failure may be passing bad luck. Remembered, it would excuse every patch that breaks that test.
        if not run.fault and run.having("passed") and not run.having("failed"):
            self._known[name] = TestRun(tests=run.tests)
            self._write(name)
        return run

    def _name(self, arguments: tuple[str, ...]) -> str:
        return sha256(json.dumps([self.key, arguments]))

    def _read(self, name: str) -> TestRun | None:
        with suppress(OSError, ValidationError):
            run = TestRun.model_validate_json((self.folder / f"{name}.json").read_bytes())
            return run if run.having("passed") else None
        return None

    def _write(self, name: str) -> None:
        self.folder.mkdir(parents=True, exist_ok=True)
        with NamedTemporaryFile(dir=self.folder, delete=False) as draft:
            draft.write(self._known[name].model_dump_json(exclude_defaults=True).encode())
        Path(draft.name).replace(self.folder / f"{name}.json")
