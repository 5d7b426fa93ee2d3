"""Everything that the ledger can record."""

from dataclasses import dataclass
from enum import StrEnum, auto
from typing import ClassVar

from pydantic.alias_generators import to_snake

from hiro_pipeline.records.building import Failure
from hiro_pipeline.records.ideas import Idea
from hiro_pipeline.records.packets import Basis, Origin
from hiro_pipeline.records.record import Record
from hiro_pipeline.records.verdicts import Category, Contrast, GateResult

KINDS: dict[str, type["Event"]] = {}


class State(StrEnum):
    WAITING = auto()
    BUILDING = auto()
    RETRYING = auto()
    EVALUATING = auto()
    CANARY = auto()
    AWAITING_APPROVAL = auto()
    IMPLEMENTED = auto()
    REJECTED = auto()
    ARTIFACT_BLOCKED = auto()
    SUPERSEDED = auto()
    ROLLED_BACK = auto()


class Event(Record):
    """Stored under its class's name, so renaming a class changes the ledger's format."""

    kind: ClassVar[str]

    def __init_subclass__(cls) -> None:
        cls.kind = to_snake(cls.__name__)
        KINDS[cls.kind] = cls


class IdeaEvent(Event):
    idea_id: str


@dataclass(frozen=True)
class Entry:
    seq: int
    at: float
    event: Event


class Duty(StrEnum):
    """What the governor still owes an idea after its verdict."""

    PUBLISH = auto()
    AFTER = auto()
    HEALTH = auto()
    REVERT = auto()


class RepairOrder(Record):
    original: str
    lineage: str
    """Names the builder and the failure that a budget of repairs is counted against."""
    generation: int


# Intake


class Submitted(IdeaEvent):
    idea: Idea
    identity: str
    patch: bytes | None = None
    sightings: tuple[str, ...] = ()
    revision: str | None = None
    repair: RepairOrder | None = None
    patch_only: bool = False
    """No builder may see its replay, which serves only to judge its patch."""


class SeenAgain(IdeaEvent):
    sightings: tuple[str, ...] = ()


class Amended(IdeaEvent):
    idea: Idea
    """The whole idea, as it stands from now on."""
    reason: str
    voids_evidence: bool = False
    replaces_peers: bool = False
    patch_only: bool = False


class Rechecked(IdeaEvent):
    """A closed idea was reported again, but its bug does not show at this revision."""

    revision: str


class Reopened(IdeaEvent):
    revision: str
    """Its bug shows here."""
    earlier_fix: str | None
    reason: str


class FixStands(IdeaEvent):
    """An implemented idea went back into the queue, but its promotion still does the job."""

    reason: str


# An attempt


class AttemptStarted(IdeaEvent):
    builder: str


class TokensSpent(IdeaEvent):
    tokens: int


class CandidateFrozen(IdeaEvent):
    packet: str
    base: str
    origin: Origin
    cleared: bool
    contrast: Contrast | None = None
    version: int = 0
    commit: str | None = None
    """What a candidate behind it would be built on."""
    stacked: bool = False
    """Its base is a candidate that had not landed."""


class CandidateEvaluated(IdeaEvent):
    packet: str
    cleared: bool


class CandidateIntegrated(IdeaEvent):
    waits: tuple[float, ...]
    """The seconds to wait before each checkpoint."""
    stacks: bool = False
    """It will land with nobody being asked, so others may be built on it."""


class CheckpointRun(IdeaEvent):
    packet: str
    cleared: bool
    disclosed_peer: int | None = None
    ran_trial: bool = False


class ClockSetBack(IdeaEvent):
    """The idea's timer seemed to start in the future, so it starts again."""


class StaleRevisionRequeued(IdeaEvent):
    reason: str
    counts: bool = True
    """Towards being sent to the back of its lane. Not where the cause was another candidate."""


class VerdictDeferred(IdeaEvent):
    """What was found on a stack stands only if the candidates ahead land."""

    base: str
    failure: Failure | None
    """None where its bug is gone."""


# The supervisor's decisions


class AttemptFailed(IdeaEvent):
    failure: Failure
    spent_meanings: tuple[str, ...] = ()
    blamed_builder: str | None = None
    """The fingerprint of the builder, where the failure counts towards repairing it."""


class CooldownStarted(IdeaEvent):
    seconds: float


class IdeaEnded(IdeaEvent):
    state: State
    category: Category
    reason: str
    question: bool = False
    """The builder gave up or asked something, and `reason` has its words."""


class HeldForRepair(IdeaEvent):
    repair_id: str


class SupervisorBuilderRepairBudgetExhausted(IdeaEvent):
    lineage: str


class AttemptsRenewed(IdeaEvent):
    reason: str


# The governor


class ApprovalRequested(IdeaEvent):
    commit: str
    branch: str
    full_suite: GateResult
    duties: tuple[Duty, ...] = ()
    hold: str = ""
    """What to look at, where a gate holds the patch."""


class LandingStarted(IdeaEvent):
    """Written before the branch moves, so that a crash can be reconciled against git."""

    commit: str
    full_suite: GateResult | None = None
    onto: str | None = None
    """Where the branch stood, if not at the commit's parent."""


class LandingAbandoned(IdeaEvent):
    pass


class BatchSplit(IdeaEvent):
    """Approved ideas are tested together with those that have the same label."""

    label: str


class Promoted(IdeaEvent):
    commit: str
    candidate_commit: str | None = None
    """It has the same tree, and the next in the stack was built on it."""
    duties: tuple[Duty, ...] = ()
    poll_seconds: float = 0


class DutyDone(IdeaEvent):
    duty: Duty


class CommandRan(IdeaEvent):
    duty: Duty
    succeeded: bool
    output: str


class PromotionSettled(IdeaEvent):
    """The promotion has outlasted its health watch."""


class RevertOrdered(IdeaEvent):
    reason: str
    automatic: bool
    on_suspicion: bool = False
    """Several promotions are under watch, so it is to blame only if health then recovers."""


class HealthAfterRevert(IdeaEvent):
    recovered: bool


class RevertFailed(IdeaEvent):
    reason: str


class Reverted(IdeaEvent):
    commit: str
    duties: tuple[Duty, ...] = ()


class PullRequestUpdated(IdeaEvent):
    """All that is known of the idea's pull request, as it stands from now on."""

    url: str
    tip: str
    """The last commit on its branch that was pushed or taken in."""
    is_open: bool = True
    has_persons_commits: bool = False
    reviews: tuple[int, ...] = ()
    """Those that have been read."""
    told: str = ""
    """A digest of the latest failure that was posted."""


class MergedElsewhere(IdeaEvent):
    commit: str


# The operator


class PatchAmended(IdeaEvent):
    patch: bytes | None = None
    message: str | None = None
    commit: str | None = None
    """The person's own, where the patch was taken from one."""
    author: str | None = None
    revision: str | None = None
    """The branch head that the patch is for."""


class Approved(IdeaEvent):
    excused: tuple[str, ...] = ()


class Retried(IdeaEvent):
    note: str = ""


class Prioritized(IdeaEvent):
    priority: int


class Quarantined(IdeaEvent):
    meaning: str | None
    reason: str


class Reclassified(IdeaEvent):
    state: State
    reason: str


class Paused(Event):
    pass


class Resumed(Event):
    pass


class LossAccepted(Event):
    packets: tuple[str, ...]


# The pipeline


class QualificationRecorded(Event):
    packet: str
    basis: Basis
    qualified: bool


class StepInterrupted(Event):
    step: str
    cause: str
    retry_seconds: float
    needs_person: bool = False
    crashed: bool = False
    """The idea may be the cause, so this counts towards setting it aside."""
