"""How the known cases fare before any edit."""

from collections.abc import Sequence
from dataclasses import dataclass

from hiro_pipeline.builders.templates.edit_runner import EditRunner, Result
from hiro_pipeline.records.building import BuildTask
from hiro_pipeline.records.cases import Call, Case

_TRACED_SECONDS = 1.0


@dataclass(frozen=True)
class BaseResult:
    case: Case
    result: Result
    held: bool

    def within(self, seconds: float) -> tuple[Call, float]:
        """Its call, with that much processor time beyond what it took under the tracer."""
        return self.case.inputs(), seconds + (0 if self.result.hung else self.result.cpu_seconds)


@dataclass(frozen=True)
class Baseline:
    failing: list[BaseResult]
    """The replay's failing cases, the quickest first."""
    passing: list[BaseResult]
    also_failing: list[BaseResult]
    """Public cases that fail too. They may be other bugs, so no edit has to mend them."""

    @classmethod
    def measure(cls, edit_runner: EditRunner, task: BuildTask) -> "Baseline":
        # A sampled case may miss by chance, which would throw out a good edit.
        cases = [*task.replay, *(case for case in task.public if not case.samples)]
        rows = edit_runner.run([None], [(case.inputs(), _TRACED_SECONDS) for case in cases], trace=True)
        known = list(map(BaseResult, cases, rows[0], edit_runner.judge(cases, rows)[0]))
        replay, public = known[: len(task.replay)], known[len(task.replay) :]
        return cls(
            failing=_quickest_first([one for one in replay if not one.held]),
            passing=_quickest_first([one for one in known if one.held]),
            also_failing=[one for one in public if not one.held],
        )


def _quickest_first(known: Sequence[BaseResult]) -> list[BaseResult]:
    return sorted(known, key=lambda one: (one.result.hung, one.result.cpu_seconds))
