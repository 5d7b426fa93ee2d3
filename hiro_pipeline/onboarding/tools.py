"""Which of a project's linters and formatters can be trusted to judge a patch."""

from collections.abc import Sequence
from dataclasses import dataclass

from hiro_pipeline.onboarding.settings import uses
from hiro_pipeline.records.errors import RetryLater
from hiro_pipeline.sandbox.folders import Tree
from hiro_pipeline.sandbox.runner import Runner

# Some projects set `fix = true`, under which ruff mends its own copy and reports nothing.
_LINTERS = {"ruff": ("ruff", "check", "--no-fix"), "flake8": ("flake8",), "mypy": ("mypy",)}
_FORMATTERS = {"black": ("black",), "ruff": ("ruff", "format")}


@dataclass(frozen=True)
class Tools:
    commands: dict[str, tuple[str, ...]]
    format: tuple[str, ...] | None
    left_out: tuple[str, ...]
    """Why a linter that the project uses is not among the commands."""


def find_tools(runner: Runner, base: Tree, sources: Sequence[str]) -> Tools:
    """Linters get the code alone: a rule that the replay test broke would block every fix."""
    linters = {name: (*command, *sources) for name, command in _LINTERS.items() if uses(base.export, name)}
    obstacles = {name: why_failing(runner, base, command) for name, command in linters.items()}
    # A formatter that would change the code as it stands would bury each fix in noise.
    formatters = (
        command
        for name, command in _FORMATTERS.items()
        if uses(base.export, name) and not why_failing(runner, base, (*command, "--check", *sources))
    )
    return Tools(
        commands={name: command for name, command in linters.items() if not obstacles[name]},
        format=next(formatters, None),
        left_out=tuple(f"{name} is left out: {obstacle}" for name, obstacle in obstacles.items() if obstacle),
    )


def why_failing(runner: Runner, base: Tree, command: Sequence[str]) -> str | None:
    try:
        child = runner.tool(base, command)
    except RetryLater as outage:
        return str(outage)
    return f"it {child.ending} on the code as it stands" if child.exit_code else None
