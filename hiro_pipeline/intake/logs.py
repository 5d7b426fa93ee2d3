"""The cases that a running service has logged."""

import glob
from collections import deque
from collections.abc import Sequence
from pathlib import Path

from hiro_pipeline.domain.cases import Case
from hiro_pipeline.domain.record import sha256
from hiro_pipeline.intake.incidents import Sighted
from hiro_pipeline.intake.line_records import read_lines
from hiro_pipeline.intake.validation import validate

_NEWEST_LINES = 10_000


def logged_cases(patterns: Sequence[str], root: Path) -> tuple[list[Sighted], list[str]]:
    """Each log's newest come first, in case there is no time to run them all."""
    # Path.glob refuses the absolute patterns that logs often need.
    found = {pattern: glob.glob(pattern, root_dir=root, recursive=True) for pattern in patterns}  # noqa: PTH207
    sighted: list[Sighted] = []
    faults = [f"no file matches {pattern} in discovery.logs" for pattern, names in found.items() if not names]
    for name in sorted({name for names in found.values() for name in names if (root / name).is_file()}):
        try:
            with (root / name).open("rb") as log:
                cases, bad_lines = read_lines(deque(enumerate(log, 1), _NEWEST_LINES), name, _sighted)
        except OSError as error:
            cases, bad_lines = [], [f"{name}: cannot be read: {error.strerror}"]
        sighted += reversed(cases)
        faults += bad_lines
    return sighted, faults


def _sighted(record: object, name: str, line: int) -> Sighted:
    case = validate(Case, record, name, line)
    # Without the file's name, which changes when the log is rotated.
    return Sighted(case, private=True, sightings=(sha256(f"{line} {case.digest()}"),))
