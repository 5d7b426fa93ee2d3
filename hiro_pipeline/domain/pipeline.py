"""Where the pipeline as a whole stands: the sum of all events."""

from datetime import UTC, datetime
from typing import Literal

from pydantic import Field

from hiro_pipeline.domain.events import QualificationRecorded, StepInterrupted
from hiro_pipeline.domain.record import Record

BREAKER_LIMIT = 3
WATCHDOG_LIMIT = 12


class Interruption(Record):
    latest: StepInterrupted
    at: float
    times: int
    """How often in a row this step has been interrupted."""
    crashes: int


class Watchdog(Record):
    builder: str = ""
    count: int = 0
    sufferers: dict[str, tuple[str, ...]] = Field(default_factory=dict)
    """By failure fingerprint, the latest ideas that met it and have not cleared construction since."""


class Pipeline(Record):
    paused: bool = False
    strikes: tuple[Literal["governor failure", "rollback"], ...] = ()
    breaker: str | None = None
    """Why it is open."""
    qualification: QualificationRecorded | None = None
    interruption: Interruption | None = None
    watchdog: Watchdog = Field(default_factory=Watchdog)
    repairs: dict[str, tuple[str, ...]] = Field(default_factory=dict)
    """The ids of the repairs of each lineage."""
    accepted_losses: tuple[str, ...] = ()
    tokens: dict[str, int] = Field(default_factory=dict)
    """Holds the latest day alone."""
    tallies: dict[str, int] = Field(default_factory=dict)
    obstacles: dict[str, int] = Field(default_factory=dict)
    promotions: dict[str, int] = Field(default_factory=dict)
    """By day."""


def day_of(moment: float) -> str:
    return datetime.fromtimestamp(moment, UTC).date().isoformat()
