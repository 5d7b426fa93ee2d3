"""What a gate is given: one patch, for one idea, on one revision."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, TypeVar, cast

from hiro_pipeline.gates.versions import Versions
from hiro_pipeline.project import Workspace
from hiro_pipeline.records.cases import Call, Suites
from hiro_pipeline.records.ideas import Idea
from hiro_pipeline.records.layout import FileChange, Role
from hiro_pipeline.records.policy import Policy
from hiro_pipeline.sandbox.folders import Tree
from hiro_pipeline.sandbox.runner import Runner

T = TypeVar("T")


@dataclass
class GateContext:
    workspace: Workspace
    idea: Idea
    changes: tuple[FileChange, ...]
    repair: bool = False
    built: bool = False
    """A builder has just written the changes, so they may be formatted."""
    proposed: Sequence[Call] = ()
    """Inputs that a model wants tried on the base and on the patch."""
    reached: Collection[str] = ()
    """From construction: what the contract ran of the changed files."""
    excused: tuple[str, ...] = ()
    """From the evaluation: the base's tests that the patch gives up."""
    suites: Suites | None = None
    """The cases to measure, where they are not those of the workspace's own revision."""
    commit: Tree | None = None
    """At promotion: an export of the very commit."""
    configuration: tuple[FileChange, ...] = ()
    """Taken out of `changes`, so that no run is made under settings that the patch chose."""
    _evidence: dict[object, Any] = field(default_factory=dict, init=False, repr=False)

    def __post_init__(self) -> None:
        is_apart = self.runner.layout.is_configuration
        self.configuration += tuple(filter(is_apart, self.changes))
        self.changes = tuple(change for change in self.changes if not is_apart(change))

    @property
    def whole_patch(self) -> tuple[FileChange, ...]:
        return self.changes + self.configuration

    def once(self, collect: Callable[["GateContext"], T]) -> T:
        """Evidence that several gates need. The first to ask collects it."""
        if collect not in self._evidence:
            self._evidence[collect] = collect(self)
        return cast(T, self._evidence[collect])

    def found(self, collect: Callable[["GateContext"], T]) -> T | None:
        """That evidence, if an earlier gate has asked for it."""
        return self._evidence.get(collect)

    def for_idea(self, idea: Idea, *, sharing: Callable[["GateContext"], object]) -> "GateContext":
        """The same changes for another idea of a batch, with evidence that does not depend on the idea."""
        other = replace(self, idea=idea)
        other._evidence[sharing] = self.once(sharing)
        return other

    def having(self, *roles: Role) -> tuple[FileChange, ...]:
        return self.runner.layout.select(self.changes, *roles)

    @property
    def policy(self) -> Policy:
        return self.workspace.policy

    @property
    def cases(self) -> Suites:
        return self.suites or self.workspace.suites

    @property
    def runner(self) -> Runner:
        return self.workspace.runner

    @property
    def base(self) -> Tree:
        return self.workspace.base

    @property
    def patched(self) -> Tree:
        return self.commit or self.base.changed(self.changes)

    @property
    def versions(self) -> Versions:
        return Versions(self.changes, self.runner.layout)

    @property
    def under_the_old_tests(self) -> Tree:
        return self.base.changed(self.versions.under_the_old_tests)
