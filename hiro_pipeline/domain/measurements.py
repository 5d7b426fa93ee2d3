"""The evidence that a patch breaks nothing. It names no held-out case and no hidden peer."""

from typing import Literal

from hiro_pipeline.domain.record import Record
from hiro_pipeline.domain.text import count
from hiro_pipeline.domain.verdicts import GateResult

Side = Literal["baseline", "candidate"]
SuiteName = Literal["public", "held_out"]


class SuiteRun(Record):
    id: str
    side: Side
    score: float
    p95_ms: float


class Aggregate(Record):
    score: float
    """The weighted share of cases that held, from 0 to 1."""
    categories: dict[str, float]
    p95_ms: float


class Measurement(Record):
    suite: SuiteName
    cases: int
    runs: tuple[SuiteRun, ...]
    """In the order they ran."""
    baseline: Aggregate
    candidate: Aggregate


class Evaluation(Record):
    gates: tuple[GateResult, ...]
    excused: tuple[str, ...] = ()
    """Tests of the base that the patch breaks and rewrites, or that it skips, weakens or deletes."""
    flaky: tuple[str, ...] = ()
    skipped: int | None = None
    already_red: int | None = None
    measurements: tuple[Measurement, ...] = ()


def idle_counts(skipped: int | None, already_red: int | None) -> str:
    """What goes with every verdict. A count that was never taken must not read as zero."""
    if skipped is None or already_red is None:
        return "Skipped and already red tests were not counted"
    return f"{count(skipped, 'test')} skipped, {already_red} already red"


class Checkpoint(Record):
    gates: tuple[GateResult, ...]
    missed_peers: tuple[int, ...] = ()
    """Positions in the idea's peers."""
