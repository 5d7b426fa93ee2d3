"""What passes between the harness and a builder."""

from enum import StrEnum, auto

from hiro_pipeline.records.cases import Call, Case
from hiro_pipeline.records.ideas import Kind
from hiro_pipeline.records.record import Record
from hiro_pipeline.records.verdicts import Category, GateResult, Obstacle


class Strategy(StrEnum):
    """One for each of an idea's attempts, in order."""

    INITIAL = auto()
    CORRECT_EDIT = auto()
    CHANGE_IMPLEMENTATION_STRATEGY = auto()
    MECHANISM_REVISION = auto()


class Exchange(Record):
    """One request to a model or agent, and what came back."""

    prompt: str
    answer: str
    prompt_tokens: int = 0
    answer_tokens: int = 0
    seconds: float = 0


class Fit(Record):
    """What a builder has found out about how much its model can take."""

    tokens: int
    bytes_per_token: float
    prompt_share: float
    is_assumed: bool = False


class Proposal(Record):
    """A builder's word on one try. The edit itself is whatever it left in its folder."""

    summary: str
    obstacle: Obstacle | None = None
    """Set where there is no edit to judge; `summary` then says why."""
    exchanges: tuple[Exchange, ...] = ()
    fit: Fit | None = None
    searched: str | None = None
    """A digest of the inputs that the built-in search has no more to say about."""
    inputs: tuple[Call, ...] = ()
    """To be run on the base and on the patch. They can raise a hold, and never clear one."""

    @property
    def tokens(self) -> int:
        return sum(exchange.prompt_tokens + exchange.answer_tokens for exchange in self.exchanges)


class Try(Record):
    proposal: Proposal
    diff: str = ""
    meaning: str | None = None
    """A digest of the production edit that ignores comments and layout."""
    gates: tuple[GateResult, ...] = ()
    seconds: float = 0


class Failure(Record):
    """Why an attempt failed."""

    gate: str
    category: Category
    obstacle: Obstacle | None
    reason: str
    detail: str = ""
    fingerprint: str
    """Equal for failures of one kind, whatever paths, addresses, times and ids they mention."""

    def describe(self, *, private: bool) -> str:
        gate = self.gate.replace("_", " ")
        if private:
            return f"the {gate} gate stopped it"
        # Gates are named as claims, so a bare "patch applies" would read as the opposite of the reason.
        return f"{self.reason.rstrip('.')} (gate: {gate})"


class Reflection(Record):
    """An earlier attempt, as the next one is told of it."""

    attempt: int
    stage: str
    failure: Failure
    baseline_excerpt: str
    candidate_excerpt: str
    progress: str
    next_strategy: Strategy
    changed_files: tuple[str, ...]
    patch_excerpt: str
    fit: Fit | None = None
    searched: str | None = None


class BuildTask(Record):
    """All that a builder is told. Held-out cases and hidden peers have no place in it."""

    title: str
    body: str = ""
    kind: Kind = "fix"
    raises: str | None = None
    replay: tuple[Case, ...] = ()
    """The incident's cases, and any peers disclosed since."""
    public: tuple[Case, ...] = ()
    private: bool = False
    """Nothing of the report or its cases may stand in the patch."""
    needs_test: bool = False
    """There is no replay for the harness to write the test from, so the builder must write it."""
    repair: bool = False
    """The task is to improve the builder kit, and nothing else may be edited."""
    strategy: Strategy = Strategy.INITIAL
    notes: tuple[str, ...] = ()
    reflections: tuple[Reflection, ...] = ()
    tries: tuple[Try, ...] = ()
    """The earlier tries of this attempt."""
    spent_meanings: frozenset[str] = frozenset()
    """Production edits that have already caused a failure, and would be refused."""
