"""Where one idea stands: the sum of its events. Only `machine.py` changes it, and only on a copy."""

from typing import Self

from pydantic import BaseModel, ConfigDict, Field

from hiro_pipeline.lifecycle.events import (
    Duty,
    LandingStarted,
    PullRequestUpdated,
    RepairOrder,
    State,
    VerdictDeferred,
)
from hiro_pipeline.records.building import Failure, Strategy
from hiro_pipeline.records.ideas import Lane, Severity
from hiro_pipeline.records.record import Record
from hiro_pipeline.records.verdicts import Category

EPISODE = frozenset({State.BUILDING, State.RETRYING, State.EVALUATING, State.CANARY})
"""An idea in one of these is in flight."""
OPEN = EPISODE | {State.WAITING, State.AWAITING_APPROVAL}
WITH_EVIDENCE = frozenset({State.EVALUATING, State.CANARY, State.AWAITING_APPROVAL})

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


class FailedAttempt(Record):
    failure: Failure
    candidate: str | None


class _Part(BaseModel):
    model_config = ConfigDict(extra="forbid", defer_build=True)


class Reported(_Part):
    """What its reports add up to."""

    identity: str
    severity: Severity
    buildable: bool
    """It has no patch, or else words or a replay from which a builder can take over."""
    occurrences: int = 1
    sightings: tuple[str, ...] = ()
    amended: int | None = None
    """The event that holds the idea as it stands, where that is not its arrival."""
    version: int = 0
    """Counts the amendments that void evidence."""
    rechecked_at: str | None = None


class Amendment(_Part):
    """A person's version. It stands until the builder is asked again."""

    patch_event: int | None = None
    message: str | None = None
    commit: str | None = None
    author: str | None = None


class QueuePlace(_Part):
    arrival: int
    priority: int = 0
    sent_back: int = 0
    taken_up: int = 0
    """The event with which its latest episode began."""


class BuildMemory(_Part):
    """What is kept through all its attempts."""

    notes: tuple[str, ...] = ()
    builders: tuple[str, ...] = ()
    """The fingerprints that it has been tried under, the latest last."""
    quarantined: tuple[str, ...] = ()
    disclosed_peers: tuple[int, ...] = ()
    reproduced_at: str | None = None
    """The latest revision at which its incident failed."""
    repairs_opened: int = 0
    offered: str | None = None
    """The latest candidate that a person was shown, which a note is about."""


class Round(_Part):
    """Its present four attempts. Fresh attempts begin a new round."""

    failed: tuple[FailedAttempt, ...] = ()
    lost_measurement: Failure | None = None
    spent_edits: tuple[str, ...] = ()
    stale_requeues: int = 0
    restarts: int = 0
    """How often an amendment sent a candidate back."""


class CandidateProgress(_Part):
    """The evidence on one candidate so far. Packets are named by digest."""

    serial: int = 0
    base: str | None = None
    version: int = 0
    """Of the idea, when the candidate was built."""
    candidate: str | None = None
    candidate_commit: str | None = None
    stacked: bool = False
    stacks: bool = False
    deferred: VerdictDeferred | None = None
    batch: str = ""
    report: str | None = None
    waits: tuple[float, ...] = ()
    receipts: tuple[str, ...] = ()
    clock_was_set_back: bool = False
    commit: str | None = None
    """The governor's commit, once it is offered for approval or promoted."""


class NextPatch(_Part):
    """What is tried before a builder is asked."""

    to_reapply: str | None = None
    supplied_is_due: bool = False
    earlier_fix: str | None = None
    """The candidate that fixed it before it reopened."""
    promotion: CandidateProgress | None = None
    """What it was implemented by before it reopened, until a new candidate is needed."""


class Owed(_Part):
    """What the governor has yet to finish. It goes on through a pause, and needs no qualification."""

    landing: LandingStarted | None = None
    since: int = 0
    """The event with which it began to land."""
    on_suspicion: bool = False
    duties: tuple[Duty, ...] = ()
    poll_seconds: float = 0
    reopens_after_watch: bool = False


class IdeaState(_Part):
    id: str
    title: str
    private: bool
    lane: Lane
    repair: RepairOrder | None = None
    updated_at: float

    state: State = State.WAITING
    category: Category | None = None
    reason: str = ""
    attempts: int = 0
    """Over its whole life."""
    timer: Timer | None = None
    held_by: str | None = None
    approval: tuple[str, ...] | None = None
    """Once it is approved, the holds that the operator was shown."""

    question: str | None = None
    """What the builder gave up with, while the idea waits for an answer."""
    pull: PullRequestUpdated | None = None

    reported: Reported
    amendment: Amendment = Field(default_factory=Amendment)
    place: QueuePlace
    memory: BuildMemory = Field(default_factory=BuildMemory)
    round: Round = Field(default_factory=Round)
    next_patch: NextPatch = Field(default_factory=NextPatch)
    progress: CandidateProgress = Field(default_factory=CandidateProgress)
    owed: Owed = Field(default_factory=Owed)

    def editable_copy(self) -> Self:
        parts = {name: part.model_copy() for name, part in vars(self).items() if isinstance(part, _Part)}
        return self.model_copy(update=parts)

    @property
    def approved(self) -> bool:
        return self.approval is not None

    @property
    def buildable(self) -> bool:
        return self.reported.buildable and self.amendment.patch_event is None

    @property
    def pull_request(self) -> str | None:
        return self.pull.url if self.pull else None

    @property
    def attempt(self) -> int:
        return min(len(self.round.failed) + 1, len(Strategy))

    @property
    def strategy(self) -> Strategy:
        return list(Strategy)[self.attempt - 1]

    @property
    def rank(self) -> tuple[int, ...]:
        """Lower goes first."""
        weight = self.reported.severity.weight * self.reported.occurrences
        return (self.lane, self.place.sent_back, -self.place.priority, -weight, self.place.arrival)

    @property
    def packets(self) -> set[str]:
        """The digests of the packets that its next steps may read."""
        progress, failed = self.progress, (attempt.candidate for attempt in self.round.failed)
        digests = (progress.candidate, progress.report, *progress.receipts, self.next_patch.to_reapply)
        return set(filter(None, (*digests, *failed)))

    @property
    def is_active(self) -> bool:
        """The scheduler has to look at it, whatever its rank."""
        is_open_repair = self.repair is not None and self.state in OPEN
        return self.state in EPISODE or is_open_repair or self.awaits_the_governor or bool(self.held_by)

    @property
    def awaits_the_governor(self) -> bool:
        return bool(self.approved or self.owed.duties or self.owed.landing)

    @property
    def is_under_watch(self) -> bool:
        return self.state is State.IMPLEMENTED and Duty.HEALTH in self.owed.duties

    @property
    def is_thought_fixed(self) -> bool:
        """It was closed because its bug did not show, so that it reopens when the bug does."""
        is_disproven = self.state is State.REJECTED and self.category is Category.HYPOTHESIS_DISPROVEN
        is_closed, owed = is_disproven or self.state in (State.IMPLEMENTED, State.SUPERSEDED), self.owed
        return is_closed and not (owed.landing or Duty.REVERT in owed.duties or owed.reopens_after_watch)

    @property
    def is_in_line(self) -> bool:
        return self.state is State.WAITING and self.held_by is None

    @property
    def awaits_new_builder(self) -> bool:
        return self.state is State.ARTIFACT_BLOCKED and self.repair is None and self.buildable
