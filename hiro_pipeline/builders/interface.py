"""The one interface that all builders share."""

from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from hiro_pipeline.records.building import BuildTask, Proposal
from hiro_pipeline.sandbox.folders import Tree
from hiro_pipeline.sandbox.runner import Runner


@dataclass(frozen=True)
class BuildFolder:
    folder: Path
    """A clean copy of the base, new for each try. What the builder leaves here is its patch."""
    base: Tree
    runner: Runner
    """Runs the target's code in the sandbox, and carries the policy and the layout."""
    carried: tuple[str, ...] = ()
    """The files in the folder that git ignores. They may hold secrets, and no patch can change them."""


class Builder(Protocol):
    """Made anew for each attempt, so it may remember things from one try to the next."""

    def propose(self, task: BuildTask, build_folder: BuildFolder) -> Proposal:
        """Edit the workshop's folder. Raise `RetryLater` only where no edit could be asked for."""
        ...
