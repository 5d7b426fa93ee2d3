"""The evidence that a patch fixes something."""

from enum import StrEnum, auto

from hiro_pipeline.domain.record import Record
from hiro_pipeline.domain.verdicts import GateResult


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
