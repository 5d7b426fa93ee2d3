"""Reading the probes of a tree: one byte for each watched function, which that function sets as it runs.

The bytes are a file that every process maps, so threads, forks and child processes all show in it.
"""

from __future__ import annotations

import mmap
from pathlib import Path

FILE = ".hiro-probes"


class Probes:
    def __init__(self, tree: str) -> None:
        self._bytes: mmap.mmap | None = None
        self._kept: list[int] = []
        if Path(tree, FILE).is_file():
            with Path(tree, FILE).open("r+b") as file:
                self._bytes = mmap.mmap(file.fileno(), 0)

    def take(self) -> list[int]:
        """Those that were hit since the last time, and those that are kept."""
        if self._bytes is None:
            return []
        hit = [number for number, byte in enumerate(self._bytes[:]) if byte]
        for number in hit:
            self._bytes[number] = 0
        return sorted({*self._kept, *hit})

    def keep(self) -> None:
        """For what runs only once, at import, and serves every call after it."""
        self._kept = self.take()
