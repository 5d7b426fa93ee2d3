"""The gates, their answers, and the evidence behind them."""

from collections.abc import Iterable
from enum import StrEnum, auto
from typing import Any, Literal

from pydantic import model_validator

from hiro_pipeline.records.record import Record
from hiro_pipeline.records.text import clip, count

ROUNDING = 1e-9
"""Sums of weights carry rounding error, which must not turn "at the limit" into "over it"."""


Side = Literal["baseline", "candidate"]
SuiteName = Literal["public", "held_out"]


class Outcome(StrEnum):
    PASS = auto()
    FAIL = auto()
    INCONCLUSIVE = auto()
    ERROR = auto()
    NOT_CONFIGURED = auto()


class Category(StrEnum):
    """How an idea ended."""

    IMPLEMENTED = auto()
    CONSTRUCTION_FAILURE = auto()
    EVALUATION_REJECTION = auto()
    SAFETY_REJECTION = auto()
    OPERATOR_REJECTION = auto()
    INFRASTRUCTURE_BLOCKED = auto()
    HYPOTHESIS_DISPROVEN = auto()
    SUPERSEDED = auto()
    ROLLED_BACK = auto()


class Obstacle(StrEnum):
    """What stood between an idea and a candidate that could be measured."""

    STALE_ANCHOR = auto()
    DUPLICATE_CREATION = auto()
    EMPTY_PLAN = auto()
    MALFORMED_PLAN = auto()
    CONTEXT_OVERFLOW = auto()
    CUT_OFF = auto()
    BUILDER_TIMEOUT = auto()
    BUILDER_FAILED = auto()
    REPEATED_PATCH = auto()
    GAVE_UP = auto()
    PATCH_APPLICATION = auto()
    PRIVACY = auto()
    SCOPE = auto()
    SYNTAX = auto()
    NOT_FIXED = auto()
    NO_CONTRAST = auto()
    HOLLOW_PROOF = auto()
    BROKEN_TESTS = auto()
    FAILED_COMMAND = auto()
    NO_EVIDENCE = auto()
    CANARY_MISS = auto()


class Gate(StrEnum):
    INCIDENT_REPRODUCES = auto()
    PATCH_PROPOSED = auto()
    PATCH_APPLIES = auto()
    PRIVACY = auto()
    SCOPE = auto()
    SAFETY = auto()
    COMPILES = auto()
    REPLAY = auto()
    CONTRAST = auto()
    BEHAVIOUR = auto()
    GENERALITY = auto()

    COMMANDS = auto()
    SECURITY = auto()
    REGRESSION = auto()
    OWN_TESTS = auto()
    PROMISES = auto()
    PUBLIC_SCORE = auto()
    PUBLIC_CATEGORIES = auto()
    PUBLIC_INVARIANTS = auto()
    HELD_OUT_SCORE = auto()
    HELD_OUT_CATEGORIES = auto()
    HELD_OUT_INVARIANTS = auto()
    LATENCY = auto()
    SUPERIORITY = auto()
    KEPT_CASES = auto()
    TESTED = auto()

    CANARY_TESTS = auto()
    CANARY_REPLAY = auto()
    CANARY_PEERS = auto()
    CAUSAL_TRIAL = auto()

    FULL_SUITE = auto()

    def passed(self, reason: str) -> "GateResult":
        return self.answer(Outcome.PASS, reason)

    def failed(self, reason: str, detail: str = "") -> "GateResult":
        return self.answer(Outcome.FAIL, reason, detail)

    def held(self, reason: str, findings: Iterable[str], detail: str | None = None) -> "GateResult":
        """A doubt for a person. Each finding must read the same when the patch is judged on a newer base."""
        holds = tuple(dict.fromkeys(findings))
        answer = self.failed(
            f"{reason}; a person must approve that", "\n".join(holds) if detail is None else detail
        )
        return answer.model_copy(update={"holds": holds})

    def not_configured(self, reason: str) -> "GateResult":
        return self.answer(Outcome.NOT_CONFIGURED, reason)

    def answer(self, outcome: Outcome, reason: str, detail: str = "") -> "GateResult":
        return GateResult(name=self, outcome=outcome, reason=clip(reason, 600), detail=clip(detail, 4000))

    def within(self, measured: float, limit: float, reason: str, detail: str = "") -> "GateResult":
        outcome = Outcome.PASS if measured <= limit + ROUNDING else Outcome.FAIL
        return self.answer(outcome, reason, detail).model_copy(update={"measured": measured, "limit": limit})


class GateResult(Record):
    """Builders read `reason` and `detail`, so neither may hold a held-out case or a hidden peer."""

    name: Gate
    outcome: Outcome
    reason: str
    detail: str = ""
    measured: float | None = None
    limit: float | None = None
    holds: tuple[str, ...] = ()
    """What an approval has to cover. With any, the patch goes on through the gates, then waits."""

    @model_validator(mode="before")
    @classmethod
    def _as_first_stored(cls, fields: Any) -> Any:
        """The first packets list the tests of a changed promise in `detail` alone."""
        if isinstance(fields, dict) and "holds" not in fields and fields.get("name") == Gate.PROMISES:
            return {**fields, "holds": tuple(fields.get("detail", "").splitlines())}
        return fields

    @property
    def clear(self) -> bool:
        return self.outcome in (Outcome.PASS, Outcome.NOT_CONFIGURED)

    @property
    def label(self) -> str:
        """The outcome as a person is shown it."""
        return "held" if self.holds else self.outcome

    @property
    def blocks(self) -> bool:
        return not (self.clear or self.holds)


def all_clear(gates: Iterable[GateResult]) -> bool:
    return not any(gate.blocks for gate in gates)


def holds_in(gates: Iterable[GateResult]) -> tuple[str, ...]:
    return tuple(finding for gate in gates for finding in gate.holds)


def _span(first: Gate, last: Gate) -> tuple[Gate, ...]:
    gates = list(Gate)
    return tuple(gates[gates.index(first) : gates.index(last) + 1])


CONSTRUCTION_GATES = _span(Gate.INCIDENT_REPRODUCES, Gate.GENERALITY)
EVALUATION_GATES = _span(Gate.COMMANDS, Gate.TESTED)
MEASURED_GATES = _span(Gate.PUBLIC_SCORE, Gate.SUPERIORITY)
CANARY_GATES = _span(Gate.CANARY_TESTS, Gate.CAUSAL_TRIAL)


class Contrast(StrEnum):
    IMPROVEMENT_DEMONSTRATED = auto()
    ALREADY_PASSING = auto()
    INCONCLUSIVE = auto()


class Proof(Record):
    gates: tuple[GateResult, ...] = ()
    """In the order they ran. The first that blocks is the last."""
    contrast: Contrast | None = None
    contract: tuple[str, ...] = ()
    """The ids of the tests that were to show the fix."""
    reached: tuple[str, ...] = ()
    """What its passing tests ran or read of the changed files, as in `Activity.reached`."""
    baseline_excerpt: str = ""
    candidate_excerpt: str = ""
    edit_at_fault: bool = False
    """The production edit itself caused the failure, and not a faulty test that came with it."""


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
