"""What the gates answer, and the evidence behind it."""

from collections.abc import Iterable
from enum import StrEnum, auto
from itertools import groupby
from typing import Any, Literal

from pydantic import Field, model_validator

from hiro_pipeline.records.record import Record
from hiro_pipeline.records.text import clip, count

NEEDS_APPROVAL = "; a person must approve that"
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
    CHANGED_BEHAVIOUR = auto()
    HOLLOW_PROOF = auto()
    BROKEN_TESTS = auto()
    FAILED_COMMAND = auto()
    NO_EVIDENCE = auto()
    CANARY_MISS = auto()


INCIDENT_REPRODUCES, PATCH_PROPOSED, PATCH_APPLIES = "incident_reproduces", "patch_proposed", "patch_applies"
PRIVACY = "privacy"
CAUSAL_TRIAL, FULL_SUITE = "causal_trial", "full_suite"
"""The gates that the steps answer themselves, or act on. `gates/registry.py` declares them all."""


class BehaviourChange(Record):
    """Code that gives one thing on the base and another with the patch."""

    setup: str
    expression: str
    before: str
    after: str
    holds: bool = False

    @property
    def is_a_new_error(self) -> bool:
        return self.after.startswith("raises ") and not self.before.startswith("raises ")

    def as_code(self) -> str:
        """To be pasted. What the two sides gave stays inside its comments."""
        before, after = ("\n#         ".join(text.splitlines()) for text in (self.before, self.after))
        return f"{self.setup}\n{self.expression}\n# before: {before}\n# after:  {after}".lstrip()


class Judgement(Record):
    """Builders read `reason` and `detail`, so neither may hold a held-out case or a hidden peer."""

    outcome: Outcome
    reason: str
    detail: str = ""
    measured: float | None = None
    limit: float | None = None
    holds: tuple[str, ...] = ()
    """What an approval has to cover. With any, the patch goes on through the gates, then waits."""
    differences: tuple[BehaviourChange, ...] = ()
    """The most suspicious first. Those that hold are also in `detail`, as a builder's counter-examples."""
    untested_lines: dict[str, tuple[int, ...]] = Field(default_factory=dict)
    survivors: tuple[str, ...] = ()
    """Mutants of the changed lines that the contract did not notice."""

    @staticmethod
    def of(outcome: Outcome, reason: str, detail: str = "") -> "Judgement":
        return Judgement(outcome=outcome, reason=clip(reason, 600), detail=clip(detail, 4000))

    @classmethod
    def passed(cls, reason: str) -> "Judgement":
        return cls.of(Outcome.PASS, reason)

    @classmethod
    def failed(cls, reason: str, detail: str = "") -> "Judgement":
        return cls.of(Outcome.FAIL, reason, detail)

    @classmethod
    def held(cls, reason: str, findings: Iterable[str], detail: str | None = None) -> "Judgement":
        """A doubt for a person. Each finding must read the same when the patch is judged on a newer base."""
        holds = tuple(dict.fromkeys(findings))
        detail = "\n".join(holds) if detail is None else detail
        return cls.failed(reason + NEEDS_APPROVAL, detail).model_copy(update={"holds": holds})

    @classmethod
    def not_configured(cls, reason: str) -> "Judgement":
        return cls.of(Outcome.NOT_CONFIGURED, reason)

    @classmethod
    def within(cls, measured: float, limit: float, reason: str, detail: str = "") -> "Judgement":
        outcome = Outcome.PASS if measured <= limit + ROUNDING else Outcome.FAIL
        return cls.of(outcome, reason, detail).model_copy(update={"measured": measured, "limit": limit})

    def named(self, gate: str) -> "GateResult":
        return GateResult(**{**dict(self), "name": gate})

    @property
    def clear(self) -> bool:
        return self.outcome in (Outcome.PASS, Outcome.NOT_CONFIGURED)

    @property
    def label(self) -> str:
        """The outcome as a person is shown it."""
        return "held" if self.holds else self.outcome

    @property
    def shown_detail(self) -> str:
        """For a display, which gives the differences a place of their own."""
        untested = (
            f"untested lines in {path}: {_spans(lines)}" for path, lines in self.untested_lines.items()
        )
        detail = "" if self.clear or self.differences else self.detail
        return "\n".join(filter(None, (detail, *untested, *(f"survived: {one}" for one in self.survivors))))

    @property
    def blocks(self) -> bool:
        return not (self.clear or self.holds)


def _spans(lines: Iterable[int]) -> str:
    runs = [[line for _, line in run] for _, run in groupby(enumerate(lines), lambda pair: pair[1] - pair[0])]
    return ", ".join(f"{run[0]}-{run[-1]}" if run[1:] else str(run[0]) for run in runs)


class GateResult(Judgement):
    name: str

    @model_validator(mode="before")
    @classmethod
    def _as_first_stored(cls, fields: Any) -> Any:
        """The first packets list the tests of a changed promise in `detail` alone."""
        if isinstance(fields, dict) and "holds" not in fields and fields.get("name") == "promises":
            return {**fields, "holds": tuple(fields.get("detail", "").splitlines())}
        return fields


def all_clear(gates: Iterable[Judgement]) -> bool:
    return not any(gate.blocks for gate in gates)


def holds_in(gates: Iterable[GateResult]) -> tuple[str, ...]:
    return tuple(finding for gate in gates for finding in gate.holds)


def differences_in(gates: Iterable[GateResult]) -> tuple[BehaviourChange, ...]:
    return tuple(dict.fromkeys(difference for gate in gates for difference in gate.differences))


def untested_lines_in(gates: Iterable[GateResult]) -> dict[str, tuple[int, ...]]:
    return {path: lines for gate in gates for path, lines in gate.untested_lines.items()}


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
