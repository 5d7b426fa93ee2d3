"""Does the patch make anything crash or hang that worked, or break a public signature?"""

from hiro_pipeline.gates.context import GateContext
from hiro_pipeline.gates.contrast.gate import red_and_green
from hiro_pipeline.gates.differences.comparison import BehaviourComparison, compare
from hiro_pipeline.records.layout import Role
from hiro_pipeline.records.text import count, name_some
from hiro_pipeline.records.verdicts import Judgement


def collect(context: GateContext) -> Judgement:
    if not context.policy.evidence.variations:
        return Judgement.not_configured("it is turned off in hiro.toml, by evidence.variations = 0")
    if context.repair or not context.having(Role.PRODUCTION):
        return Judgement.not_configured("the patch changes no production code")
    return judge(context.once(compared))


def compared(context: GateContext) -> BehaviourComparison:
    trial = context.found(red_and_green)
    contract = [test.id for test in trial.candidate.tests if test.contract] if trial else []
    return compare(context.runner, context.base, context.changes, context.idea, contract, context.proposed)


def judge(comparison: BehaviourComparison) -> Judgement:
    shown, inputs = comparison.differences, count(comparison.inputs, "input")
    doubts = (*comparison.doubts, *(["old and new could not be compared"] if comparison.fault else []))
    if doubts:
        examples = "\n\n".join(one.as_code() for one in shown if one.holds)
        reason = "; ".join(filter(None, (name_some(comparison.doubts, 2), comparison.fault)))
        answer = Judgement.held(reason, doubts, examples)
    elif shown:
        errors = sum(one.is_a_new_error for one in shown)
        among = f", {errors} of them an error where there was none" if errors else ""
        answer = Judgement.passed(
            f"{count(len(shown), 'difference')} to look at{among}, from {inputs}; none is held"
        )
    elif comparison.unshown:
        answer = Judgement.passed(f"of {inputs}, some differ in a way that is private; none is held")
    elif comparison.inputs:
        answer = Judgement.passed(f"nothing else differs on {inputs}")
    else:
        answer = Judgement.not_configured("no test or example that stands alone reaches the change")
    return answer.model_copy(update={"differences": shown})
