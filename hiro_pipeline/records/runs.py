"""What the harness saw when it ran tests and cases."""

from typing import ClassVar, Literal

from pydantic import Field, JsonValue

from hiro_pipeline.records.record import Record

Isolation = Literal["bubblewrap", "landlock", "process"]
HANG = "timeout"


class Raised(Record):
    """An exception, with enough of its provenance to tell a bug from a broken test."""

    lineage: tuple[str, ...]
    """The names of its class and of that class's bases. A hang is `timeout`."""
    message: str = ""
    raised_at: str = ""
    through_production: bool = False
    traceback: str = ""
    on_a_closed_object: bool = False
    """An attribute is missing from an object to which no patch could add one, such as a date."""

    @property
    def name(self) -> str:
        return self.lineage[0]

    def __str__(self) -> str:
        first_line = self.message.strip().partition("\n")[0]
        return f"{self.name}: {first_line}" if first_line else self.name


class Activity(Record):
    """What a traced test did."""

    calls_production: bool = False
    touches_change: bool = False
    reads_source: bool = False
    equals_anything: bool = False
    returned: tuple[tuple[str, str], ...] = ()
    """The names of the production functions that it called, each with the class of a result."""
    handled: tuple[Raised, ...] = ()
    """Exceptions that reached the test's own frames, whether or not it caught them."""
    reached: tuple[str, ...] = ()
    """The changed files and lines (`path:line`) that ran, and those files' functions (`path:line:name`)."""
    looks_outside: bool = False
    """It may have asked the machine something, and a sandbox gives other answers."""


class TestResult(Record):
    __test__: ClassVar[bool] = False

    id: str
    """The pytest id, without memory addresses."""
    outcome: Literal["passed", "failed", "skipped"]
    phase: Literal["collect", "setup", "call", "teardown"] = "call"
    subtest: str = ""
    """The first subtest that failed, where that is why the test did."""
    row: str = ""
    """A digest of its parameters, which stays put when inserting a row shifts the ids."""
    defined_at: str = ""
    """`path::Class::function` where its code stands, which for an inherited test is not its id."""
    contract: str | None = None
    errors: tuple[Raised, ...] = ()
    """One for each failing phase or subtest."""
    activity: Activity | None = None
    expected_to_fail: bool = False
    probes: tuple[int, ...] = ()
    """Those that were hit while it ran, in a tree that has any."""

    @property
    def function(self) -> str:
        return self.id.partition("[")[0]


class TestRun(Record):
    __test__: ClassVar[bool] = False

    tests: tuple[TestResult, ...] = ()
    fault: str | None = None
    """Why the run proves nothing: its receipt is missing, partial or inconsistent."""
    broke_off: bool = False
    """pytest accepted its arguments, and then died or ran out of time."""
    output: str = ""
    seconds: float = 0
    rounds: int = 1
    """How often every test was run in the one process."""
    unsteady: tuple[str, ...] = ()
    """The tests that came out otherwise when run again in the same process."""
    probes_at_import: tuple[int, ...] = ()

    @property
    def reached(self) -> set[str]:
        return {place for test in self.having("passed") if test.activity for place in test.activity.reached}

    def having(self, outcome: str) -> list[TestResult]:
        return [test for test in self.tests if test.outcome == outcome]


class Observation(Record):
    """The result of one call, as plain data."""

    value: JsonValue = None
    raised: Raised | None = None
    ran: bool = True
    """False where the call was never reached, because an import or the set-up failed."""
    seconds: float = 0
    converted: bool = False
    """The result was not JSON data itself: a tuple, a generator, a date."""
    awaited: bool = False
    equals_anything: bool = False
    probes: tuple[int, ...] = ()


class CaseResult(Record):
    """One case, called one or more times in one process."""

    passes: int
    calls: int
    held: bool
    seconds: float = 0
    complaint: str = ""
    observed: Observation = Field(default_factory=Observation)
    """The first call that missed, or else the first."""


class CaseRun(Record):
    """The results of some cases, in their order."""

    id: str
    results: tuple[CaseResult, ...]
    fault: str | None = None
