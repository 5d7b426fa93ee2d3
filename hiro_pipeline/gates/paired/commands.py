"""Linters and type checkers: one that passes on the base must pass with the patch."""

from collections.abc import Sequence
from dataclasses import dataclass

from hiro_pipeline.domain.text import clip, name_some
from hiro_pipeline.domain.verdicts import Gate, GateResult


@dataclass(frozen=True)
class FailedCommand:
    name: str
    ending: str
    output: str
    fails_on_base: bool


def judge_commands(names: Sequence[str], failures: Sequence[FailedCommand]) -> GateResult:
    if not names:
        return Gate.COMMANDS.not_configured("suites.commands is empty")
    if new := [failure for failure in failures if not failure.fails_on_base]:
        reason = name_some(f"{each.name} passes on the base but {each.ending} with the patch" for each in new)
        outputs = (f"{each.name}:\n{clip(each.output.strip(), 3800 // len(new))}" for each in new)
        return Gate.COMMANDS.failed(reason, "\n\n".join(outputs))
    red = [failure.name for failure in failures]
    green = [name for name in names if name not in red]
    notes = (("passed", green), ("already failing on the base", red))
    return Gate.COMMANDS.passed("; ".join(f"{note}: {name_some(which)}" for note, which in notes if which))
