"""The harness's request to this process, and the receipt that answers it."""

from __future__ import annotations

import json
import os
import sys
from json import dumps
from os import write
from pathlib import Path
from typing import Any

from .probes import Probes

RUN_FOLDER = Path(__file__).resolve().parents[2]


class Job:
    def __init__(self) -> None:
        request = RUN_FOLDER / "job.json"
        self.request: dict[str, Any] = json.loads(request.read_bytes())
        request.unlink()
        self.tree = f"{RUN_FOLDER / 'tree'}{os.sep}"
        self.probes = Probes(self.tree)
        self._production = set(self.request["production"])
        # A bare descriptor: a file object left open is a warning, which some projects make an error.
        self._receipt = os.open(RUN_FOLDER / "receipt.jsonl", os.O_WRONLY | os.O_CREAT | os.O_APPEND)
        self._pid = os.getpid()

    def report(self, **line: object) -> None:
        if os.getpid() == self._pid:
            write(self._receipt, f"{dumps(line)}\n".encode())

    def path_in_tree(self, filename: str) -> str | None:
        path = os.path.normpath(filename)
        return path[len(self.tree) :] if path.startswith(self.tree) else None

    def is_production(self, filename: str) -> bool:
        return self.path_in_tree(filename) in self._production

    def foreign_modules(self) -> list[str]:
        """The target's modules that were loaded from anywhere but the tree under test."""
        names = {
            name for name, unless in self.request["modules"].items() if sys.modules.keys().isdisjoint(unless)
        }
        origins = {
            name: getattr(module, "__dict__", {}).get("__file__")
            for name, module in list(sys.modules.items())
            if name in names or name.partition(".")[0] in names
        }
        return sorted(
            f"{name} from {origin}"
            for name, origin in origins.items()
            if isinstance(origin, str) and self._is_foreign(name, origin)
        )

    def _is_foreign(self, name: str, origin: str) -> bool:
        if self.path_in_tree(str(Path(origin).absolute())) is not None:
            return False
        # A package may pass another module off as its own, as `six.moves` does.
        return name.rpartition(".")[2] in (Path(origin).name.partition(".")[0], Path(origin).parent.name)
