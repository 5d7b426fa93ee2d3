"""What every builder does, and the table of their kinds."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from pkgutil import resolve_name
from typing import Protocol

from hiro_pipeline.records.building import BuildTask, Proposal
from hiro_pipeline.records.policy import BuilderPolicy
from hiro_pipeline.records.verdicts import Obstacle
from hiro_pipeline.sandbox.folders import Tree
from hiro_pipeline.sandbox.runner import Runner

KINDS = {
    "templates": "hiro_pipeline.builders.templates.builder:TemplatesBuilder",
    "model": "hiro_pipeline.builders.model.builder:ModelBuilder",
    "command": "hiro_pipeline.builders.command.builder:CommandBuilder",
}
"""By the name that `BuilderPolicy.kind` allows. Each is imported only when it is chosen."""


@dataclass(frozen=True)
class BuildFolder:
    folder: Path
    """A clean copy of the base, new for each try. What the builder leaves here is its patch."""
    base: Tree
    runner: Runner
    """Runs the target's code in the sandbox, and carries the policy and the layout."""
    carried: tuple[str, ...] = ()
    """The files in the folder that git ignores. They may hold secrets, and no patch can change them."""
    say: Callable[[str], None] | None = None
    """Shows a line of progress."""


class Builder(Protocol):
    """Made anew for each attempt, so it may remember things from one try to the next."""

    def __init__(self, policy: BuilderPolicy) -> None: ...

    def check(self, root: Path) -> str:
        """A sentence on a builder that is ready. One that is not raises `RetryLater`, with the remedy."""

    def propose(self, task: BuildTask, build_folder: BuildFolder) -> Proposal:
        """Edit the folder. Raise `RetryLater` only where no edit could be asked for."""


def make_builder(policy: BuilderPolicy) -> Builder:
    kind: type[Builder] = resolve_name(KINDS[policy.kind])
    return kind(policy)


class Unusable(Exception):
    """Never leaves a builder, which makes a proposal of it. The model reads the message on its next try."""

    def __init__(self, obstacle: Obstacle, message: str) -> None:
        super().__init__(message)
        self.obstacle = obstacle
