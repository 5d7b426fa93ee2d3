"""Where one idea stands: the sum of its events."""

from pydantic import Field

from hiro_pipeline.lifecycle.events import Duty, RepairOrder
from hiro_pipeline.lifecycle.states import EPISODE, OPEN, State
from hiro_pipeline.records.building import Failure, Strategy
from hiro_pipeline.records.ideas import Lane, Severity
from hiro_pipeline.records.record import Record
from hiro_pipeline.records.verdicts import Category

_CLOCK_SLACK_SECONDS = 2


class Timer(Record):
    since: float
    seconds: float

    @property
    def due(self) -> float:
        return self.since + self.seconds

    def starts_after(self, now: float) -> bool:
        """True only where the clock has been set back."""
        return self.since > now + min(self.seconds, _CLOCK_SLACK_SECONDS) and self.seconds > 0


class CandidateProgress(Record):
    """The evidence on one candidate so far. Packets are named by digest."""

    serial: int = 0
    base: str | None = None
    version: int = 0
    """Of the idea, when the candidate was built."""
    candidate: str | None = None
    report: str | None = None
    waits: tuple[float, ...] = ()
    receipts: tuple[str, ...] = ()
    clock_was_set_back: bool = False
    commit: str | None = None
    """The governor's commit, once it is offered for approval or promoted."""


class FailedAttempt(Record):
    failure: Failure
    candidate: str | None


class IdeaState(Record):
    id: str
    identity: str
    title: str
    severity: Severity
    lane: Lane
    private: bool
    buildable: bool
    """It has no patch, or else words or a replay from which a builder can take over."""
    arrival: int
    repair: RepairOrder | None = None
    updated_at: float

    state: State = State.WAITING
    category: Category | None = None
    reason: str = ""
    priority: int = 0
    occurrences: int = 1
    sightings: tuple[str, ...] = ()
    sent_back: int = 0
    amended: int | None = None
    """The event that holds the idea as it stands, where that is not its arrival."""
    version: int = 0
    """Counts the amendments that void evidence."""
    restarts: int = 0
    """How often one of them sent a candidate back, since its attempts were last renewed."""

    attempts: int = 0
    """Over its whole life. `setbacks` holds only those since its attempts were last renewed."""
    setbacks: tuple[FailedAttempt, ...] = ()
    lost_measurement: Failure | None = None
    spent_meanings: tuple[str, ...] = ()
    quarantined: tuple[str, ...] = ()
    disclosed_peers: tuple[int, ...] = ()
    notes: tuple[str, ...] = ()
    builders: tuple[str, ...] = ()
    """The fingerprints that it has been tried under, the latest last."""
    reproduced_at: str | None = None
    """The latest revision at which its incident failed."""
    patch_is_due: bool = False
    """The patch that came with it is its next attempt."""

    work: CandidateProgress = Field(default_factory=CandidateProgress)
    timer: Timer | None = None
    to_reapply: str | None = None
    stale_requeues: int = 0
    approved: bool = False
    approved_excuses: tuple[str, ...] = ()
    landing: str | None = None
    duties: tuple[Duty, ...] = ()
    poll_seconds: float = 0
    held_by: str | None = None
    repairs_opened: int = 0

    rechecked_at: str | None = None
    earlier_fix: str | None = None
    """The candidate that fixed it before it reopened, which is tried first."""
    promotion: CandidateProgress | None = None
    """What it was implemented by before it reopened, until a new candidate is needed."""
    reopens_after_watch: bool = False

    @property
    def attempt(self) -> int:
        return min(len(self.setbacks) + 1, len(Strategy))

    @property
    def strategy(self) -> Strategy:
        return list(Strategy)[self.attempt - 1]

    @property
    def rank(self) -> tuple[int, ...]:
        """Lower goes first."""
        weight = self.severity.weight * self.occurrences
        return (self.lane, self.sent_back, -self.priority, -weight, self.arrival)

    @property
    def packets(self) -> set[str]:
        """The digests of the packets that its next steps may read."""
        work, failed = self.work, (setback.candidate for setback in self.setbacks)
        return set(filter(None, (work.candidate, work.report, *work.receipts, self.to_reapply, *failed)))

    @property
    def is_active(self) -> bool:
        """The supervisor has to look at it, whatever its rank."""
        is_open_repair = self.repair is not None and self.state in OPEN
        return self.state in EPISODE or is_open_repair or self.awaits_the_governor or bool(self.held_by)

    @property
    def awaits_the_governor(self) -> bool:
        return bool(self.approved or self.duties or self.landing)

    @property
    def is_thought_fixed(self) -> bool:
        """It was closed because its bug did not show, so that it reopens when the bug does."""
        is_disproven = self.state is State.REJECTED and self.category is Category.HYPOTHESIS_DISPROVEN
        is_closed = is_disproven or self.state in (State.IMPLEMENTED, State.SUPERSEDED)
        return is_closed and not (self.landing or Duty.REVERT in self.duties or self.reopens_after_watch)

    @property
    def is_in_line(self) -> bool:
        return self.state is State.WAITING and self.held_by is None

    @property
    def awaits_new_builder(self) -> bool:
        return self.state is State.ARTIFACT_BLOCKED and self.repair is None and self.buildable
