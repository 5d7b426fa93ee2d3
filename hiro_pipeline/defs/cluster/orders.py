"""What the coordinator asks of a worker, and what it gets back."""

from functools import cache
from typing import Self

from hiro_pipeline.project import OwnCode
from hiro_pipeline.records.policy import Policy
from hiro_pipeline.records.record import Record, sha256
from hiro_pipeline.records.runs import Isolation, TestRun
from hiro_pipeline.records.text import name_some
from hiro_pipeline.sandbox.children import Child
from hiro_pipeline.sandbox.runs import Observations, Request, Selection
from hiro_pipeline.sandbox.sandbox import Sandbox


@cache
def running_code() -> str:
    """Read once, so that a worker that was upgraded but not restarted does not pass for the new version."""
    return OwnCode.read().whole


class Outfit(Record):
    """What must be the same on two machines for their runs to compare."""

    pipeline_code: str
    python: str
    packages: frozenset[str]
    variables: dict[str, str]
    """A digest of each that the sandbox passes in."""

    @classmethod
    def of(cls, sandbox: Sandbox) -> Self:
        return cls(
            pipeline_code=running_code(),
            python=".".join(map(str, sandbox.interpreter.version[:2])),
            packages=frozenset(name.rpartition(".")[0].lower() for name in sandbox.interpreter.packages),
            variables={name: sha256(value) for name, value in sandbox.passed_environment().items()},
        )

    def difference_from(self, coordinator: "Outfit") -> str | None:
        if self.pipeline_code != coordinator.pipeline_code:
            return "it has another version of Hiro than the coordinator"
        if self.python != coordinator.python:
            return f"it has Python {self.python}, and the coordinator {coordinator.python}"
        if packages := self.packages ^ coordinator.packages:
            return f"only one of it and the coordinator has {name_some(sorted(packages))}"
        if names := {name for name, _ in self.variables.items() ^ coordinator.variables.items()}:
            return f"it and the coordinator differ in the value of {name_some(sorted(names))}"
        return None


class OrderWork(Record):
    """One of three: tests, a tool, or calls to make on each tree in turn."""

    selection: Selection | None = None
    command: tuple[str, ...] | None = None
    requests: tuple[Request, ...] = ()


class Order(Record):
    work: OrderWork
    trees: tuple[str, ...]
    """The SHA-256 of each one's parcel."""
    policy: Policy
    import_paths: tuple[str, ...]
    isolation: Isolation
    outfit: Outfit


class OrderResult(Record):
    tests: TestRun | None = None
    child: Child | None = None
    observations: tuple[Observations, ...] = ()
    outage: str | None = None
