"""How the known cases fare before any edit."""

from collections.abc import Sequence
from dataclasses import dataclass

from hiro_pipeline.builders.templates.trials import Result, Trials
from hiro_pipeline.domain.building import Brief
from hiro_pipeline.domain.cases import Call, Case

_TRACED_SECONDS = 1.0


@dataclass(frozen=True)
class Known:
    case: Case
    result: Result
    held: bool

    def within(self, seconds: float) -> tuple[Call, float]:
        """Its call, with that much processor time beyond what it took under the tracer."""
        return self.case.inputs(), seconds + (0 if self.result.hung else self.result.cpu_seconds)


@dataclass(frozen=True)
class Baseline:
    failing: list[Known]
    """The replay's failing cases, the quickest first."""
    passing: list[Known]
    also_failing: list[Known]
    """Public cases that fail too. They may be other bugs, so no edit has to mend them."""

    @classmethod
    def measure(cls, trials: Trials, brief: Brief) -> "Baseline":
        # A sampled case may miss by chance, which would throw out a good edit.
        cases = [*brief.replay, *(case for case in brief.public if not case.samples)]
        rows = trials.run([None], [(case.inputs(), _TRACED_SECONDS) for case in cases], trace=True)
        known = list(map(Known, cases, rows[0], trials.judge(cases, rows)[0]))
        replay, public = known[: len(brief.replay)], known[len(brief.replay) :]
        return cls(
            failing=_quickest_first([one for one in replay if not one.held]),
            passing=_quickest_first([one for one in known if one.held]),
            also_failing=[one for one in public if not one.held],
        )


def _quickest_first(known: Sequence[Known]) -> list[Known]:
    return sorted(known, key=lambda one: (one.result.hung, one.result.cpu_seconds))
