"""Digests of the installed pipeline."""

import os
from dataclasses import dataclass
from pathlib import Path

from hiro_pipeline.domain.record import sha256

_PACKAGE = Path(__file__).parents[1]
_CONSTRUCTION = ("builders/", "supervision/", "stages/building.py", "stages/construct.py")


@dataclass(frozen=True)
class OwnCode:
    whole: str
    construction: str

    @classmethod
    def read(cls) -> "OwnCode":
        files = sorted(
            f"{folder}/{name}".removeprefix(f"{_PACKAGE}/")
            for folder, _, names in os.walk(_PACKAGE)
            for name in names
            if name.endswith((".py", ".jinja"))
        )
        digests = [f"{file} {sha256((_PACKAGE / file).read_bytes())}" for file in files]
        return cls(
            sha256(" ".join(digests)),
            sha256(" ".join(line for line in digests if line.startswith(_CONSTRUCTION))),
        )
