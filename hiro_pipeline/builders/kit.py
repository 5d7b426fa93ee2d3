"""The builder kit: what a repository tells its builders, and the one thing that a repair may edit."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from hiro_pipeline.records.policy import BUILDER_KIT
from hiro_pipeline.sandbox.folders import files_in

_HINTS, _EXAMPLES = "context.txt", "examples/"


@dataclass(frozen=True)
class Kit:
    files: Mapping[str, str]
    """Text by path inside the kit."""

    @classmethod
    def read(cls, root: Path) -> "Kit":
        folder = root.resolve() / BUILDER_KIT
        plain = [name for name in files_in(folder) if (folder / name).resolve() == folder / name]
        return cls({name: (folder / name).read_text("utf-8-sig", errors="replace") for name in plain})

    @property
    def guidance(self) -> str:
        return self._joined(
            [name for name in self.files if name != _HINTS and not name.startswith(_EXAMPLES)]
        )

    @property
    def examples(self) -> str:
        return self._joined([name for name in self.files if name.startswith(_EXAMPLES)])

    def hints_for(self, report: str) -> list[str]:
        """A line is `place`, which always holds, or `word, word -> place`, which needs one of the words."""
        lines = [line.strip() for line in self.files.get(_HINTS, "").splitlines()]
        hints = [line.rpartition("->") for line in lines if line and not line.startswith("#")]
        return [
            place.strip()
            for cues, _, place in hints
            if any(cue.strip().casefold() in report.casefold() for cue in cues.split(","))
        ]

    def _joined(self, names: list[str]) -> str:
        return "\n\n".join(self.files[name].strip() for name in names)
