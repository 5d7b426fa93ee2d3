"""Linters and type checkers: one that passes on the base must pass with the patch."""

from collections.abc import Sequence
from dataclasses import dataclass

from hiro_pipeline.records.text import clip, name_some
from hiro_pipeline.records.verdicts import Gate, GateResult, Outcome


@dataclass(frozen=True)
class FailedCommand:
    name: str
    ending: str
    output: str
    fails_on_base: bool
    answers: bool
    """False where it could not start or finish, which is no finding about the code."""


def judge_commands(names: Sequence[str], failures: Sequence[FailedCommand]) -> GateResult:
    if not names:
        return Gate.COMMANDS.not_configured("suites.commands is empty")
    if new := [failure for failure in failures if not failure.fails_on_base]:
        reason = name_some(f"{each.name} passes on the base but {each.ending} with the patch" for each in new)
        return Gate.COMMANDS.failed(reason, _outputs(new))
    if broken := [failure for failure in failures if not failure.answers]:
        reason = name_some(f"{each.name} could not check anything: it {each.ending}" for each in broken)
        return Gate.COMMANDS.answer(Outcome.ERROR, reason, _outputs(broken))
    red = [failure.name for failure in failures]
    green = [name for name in names if name not in red]
    notes = (("passed", green), ("already failing on the base", red))
    return Gate.COMMANDS.passed("; ".join(f"{note}: {name_some(which)}" for note, which in notes if which))


def _outputs(failures: Sequence[FailedCommand]) -> str:
    share = 3800 // len(failures)
    return "\n\n".join(f"{each.name}:\n{clip(each.output.strip(), share)}" for each in failures)
