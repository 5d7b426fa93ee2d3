"""The one interface that all builders share."""

from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from hiro_pipeline.domain.building import Brief, Proposal
from hiro_pipeline.execution.lab import Lab
from hiro_pipeline.execution.trees import Tree


@dataclass(frozen=True)
class Workshop:
    folder: Path
    """A clean copy of the base, new for each try. What the builder leaves here is its patch."""
    base: Tree
    lab: Lab
    """Runs the target's code in the sandbox, and carries the policy and the layout."""
    carried: tuple[str, ...] = ()
    """The files in the folder that git ignores. They may hold secrets, and no patch can change them."""


class Builder(Protocol):
    """Made anew for each attempt, so it may remember things from one try to the next."""

    def propose(self, brief: Brief, workshop: Workshop) -> Proposal:
        """Edit the workshop's folder. Raise `Outage` only where no edit could be asked for."""
        ...
