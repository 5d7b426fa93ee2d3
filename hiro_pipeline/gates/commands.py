"""Linters and type checkers: one that passes on the base must pass with the patch."""

from collections.abc import Sequence
from dataclasses import dataclass

from hiro_pipeline.gates.context import GateContext
from hiro_pipeline.records.errors import RetryLater
from hiro_pipeline.records.text import clip, name_some, one_line
from hiro_pipeline.records.verdicts import Judgement, Outcome


@dataclass(frozen=True)
class FailedCommand:
    name: str
    ending: str
    output: str
    fails_on_base: bool
    answers: bool
    """False where it could not start or finish, which is no finding about the code."""


def collect(context: GateContext) -> Judgement:
    commands, failures = context.policy.suites.commands, []
    for name, command in commands.items():
        if not (child := context.runner.tool(context.patched, command)).exit_code:
            continue
        on_base = context.runner.tool(context.base, command)
        if on_base.exit_code and on_base.gave_no_answer:
            said = clip(one_line(on_base.output), 300)
            raise RetryLater(f"suites.commands.{name} cannot check the base: it {on_base.ending}: {said}")
        answers = not child.gave_no_answer
        failures.append(FailedCommand(name, child.ending, child.output, on_base.exit_code != 0, answers))
    return judge_commands(list(commands), failures)


def judge_commands(names: Sequence[str], failures: Sequence[FailedCommand]) -> Judgement:
    if not names:
        return Judgement.not_configured("suites.commands is empty")
    if new := [failure for failure in failures if not failure.fails_on_base]:
        reason = name_some(f"{each.name} passes on the base but {each.ending} with the patch" for each in new)
        return Judgement.failed(reason, _outputs(new))
    if broken := [failure for failure in failures if not failure.answers]:
        reason = name_some(f"{each.name} could not check anything: it {each.ending}" for each in broken)
        return Judgement.of(Outcome.ERROR, reason, _outputs(broken))
    red = [failure.name for failure in failures]
    green = [name for name in names if name not in red]
    notes = (("passed", green), ("already failing on the base", red))
    return Judgement.passed("; ".join(f"{note}: {name_some(which)}" for note, which in notes if which))


def _outputs(failures: Sequence[FailedCommand]) -> str:
    share = 3800 // len(failures)
    return "\n\n".join(f"{each.name}:\n{clip(each.output.strip(), share)}" for each in failures)
