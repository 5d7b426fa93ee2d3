"""Whether an experiment scores better than the base, beyond chance."""

from collections.abc import Sequence

from hiro_pipeline.gates.paired.chance import gain_interval
from hiro_pipeline.gates.paired.scores import weighted_drop
from hiro_pipeline.gates.paired.suite_runs import SuiteRuns
from hiro_pipeline.records.verdicts import ROUNDING, Gate, GateResult, Outcome


def judge_superiority(suites: Sequence[SuiteRuns]) -> GateResult:
    if not suites:
        reason = "an experiment is judged by its scores: set suites.held_out or suites.public"
        return Gate.SUPERIORITY.answer(Outcome.ERROR, reason)
    deciding = max(suites, key=lambda suite: suite.suite == "held_out")
    low, high = gain_interval(deciding.tallies)
    gain = 0 - weighted_drop(deciding.tallies)  # Negating would show no change as -0.000.
    reason = (
        f"the {deciding.suite} score moved by {gain:+.3f}, with a 95% interval of {low:+.3f} to {high:+.3f}; "
        "all of it must be above zero"
    )
    answer = Gate.SUPERIORITY.answer(Outcome.PASS if low > ROUNDING else Outcome.FAIL, reason)
    return answer.model_copy(update={"measured": low, "limit": 0.0})
