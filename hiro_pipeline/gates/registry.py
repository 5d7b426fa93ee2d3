"""Every gate, once, in the order in which they are asked.

To add one, write a module with a `collect(context)` that gathers the evidence and hands it to a pure `judge`,
and declare it in `GATES`. A check, the loop, shadow replay, the graph and the page all follow from that.
"""

from collections.abc import Callable, Iterator
from dataclasses import KW_ONLY, dataclass
from enum import StrEnum, auto
from functools import partial

from hiro_pipeline.gates import (
    canary,
    commands,
    compiles,
    equivalence,
    mutants,
    privacy,
    regression,
    safety,
    scope,
    tested,
)
from hiro_pipeline.gates.behaviour import gate as behaviour
from hiro_pipeline.gates.cases import gates as cases
from hiro_pipeline.gates.context import GateContext
from hiro_pipeline.gates.contrast import gate as contrast
from hiro_pipeline.gates.differences import gate as differences
from hiro_pipeline.gates.generality import gate as generality
from hiro_pipeline.gates.promises import gate as promises
from hiro_pipeline.gates.replay import gate as replay
from hiro_pipeline.records.packets import Report
from hiro_pipeline.records.policy import EvidencePolicy
from hiro_pipeline.records.verdicts import (
    CAUSAL_TRIAL,
    FULL_SUITE,
    INCIDENT_REPRODUCES,
    PATCH_APPLIES,
    PATCH_PROPOSED,
    PRIVACY,
    Category,
    GateResult,
    Judgement,
    Obstacle,
    Outcome,
)


class GateStage(StrEnum):
    CONSTRUCTION = auto()
    EVALUATION = auto()
    CANARY = auto()
    PROMOTION = auto()


class Effect(StrEnum):
    """What a failure does. Whatever its effect, a gate may also answer with `Judgement.held`."""

    REJECT = auto()
    """It is evidence against the idea. Only a lost measurement leaves it its other attempts."""
    REFUSE = auto()
    """This patch will not do, and the builder tries again."""
    HOLD = auto()
    """The patch goes through every later gate, and then waits for a person."""


@dataclass(frozen=True)
class Gate:
    name: str
    """Stored with every result, so it never changes."""
    stage: GateStage
    on_failure: Effect
    collect: Callable[[GateContext], Judgement | None] | None
    """None for a gate that is answered by the step which makes the patch, or builds with it."""
    description: str
    """What is true of a patch that passes."""
    _: KW_ONLY
    obstacle: Obstacle = Obstacle.NO_EVIDENCE
    """What stood in the way, where it stops a patch and does not reject the idea."""
    category: Category = Category.EVALUATION_REJECTION
    """How the idea ends, where it does."""
    sees_private_cases: bool = True
    """If so, what it says of a private idea is withheld. The patch itself is known not to quote one."""
    blames_edit: bool = False
    """The production edit would fail again whatever tests came with it, so it is not tried twice."""
    optional: bool = False
    """`collect` may give None for a patch that goes on. Any other must have answered before a promotion."""
    with_previous: bool = False
    """It is asked even if the gate before it blocks, so that both are reported."""
    static: bool = False
    """It reads the patch and the policy and runs nothing, so shadow replay always asks it again."""
    rejudge: Callable[[Judgement, Report, EvidencePolicy], Judgement] | None = None
    """For shadow replay: holds a stored measurement to today's limits."""

    def ask(self, context: GateContext) -> GateResult | None:
        if (judgement := self.collect(context) if self.collect else None) is None:
            return None
        if self.on_failure is Effect.HOLD and judgement.outcome is Outcome.FAIL and not judgement.holds:
            judgement = Judgement.held(judgement.reason, [judgement.reason], judgement.detail)
        return judgement.named(self.name)


CONSTRUCTION, EVALUATION, CANARY, PROMOTION = GateStage
REJECT, REFUSE, HOLD = Effect

# The cases have been run by then, so both suites are measured and reported whatever the first says.
_measured = partial(Gate, sees_private_cases=False, blames_edit=True, with_previous=True)

# fmt: off
GATES = (
    Gate(INCIDENT_REPRODUCES, CONSTRUCTION, REJECT, None,
         "The idea's replay fails on the base",
         category=Category.HYPOTHESIS_DISPROVEN),
    Gate(PATCH_PROPOSED, CONSTRUCTION, REFUSE, None,
         "There is an edit, and not one that has failed before, comments and layout aside"),
    Gate(PATCH_APPLIES, CONSTRUCTION, REFUSE, None,
         "All of the patch applies to the branch head",
         obstacle=Obstacle.PATCH_APPLICATION),
    Gate(PRIVACY, CONSTRUCTION, REFUSE, privacy.collect,
         "The patch holds no known credential, and no input of a private idea",
         obstacle=Obstacle.PRIVACY, sees_private_cases=False),
    Gate("scope", CONSTRUCTION, REFUSE, scope.collect,
         "The patch changes only editable code, tests and prose, within the size limit",
         obstacle=Obstacle.SCOPE, static=True),
    Gate("safety", CONSTRUCTION, REJECT, safety.collect,
         "Production code does not look for the tests; a new process, socket, evaluation or exit is held",
         category=Category.SAFETY_REJECTION, blames_edit=True, static=True),
    Gate("compiles", CONSTRUCTION, REFUSE, compiles.collect,
         "The changed modules compile under the target's interpreter, and `target.build` succeeds",
         obstacle=Obstacle.SYNTAX),
    Gate("replay", CONSTRUCTION, REFUSE, replay.collect,
         "Each case of the replay holds on three calls, with none of the patch's tests in the tree",
         obstacle=Obstacle.NOT_FIXED, blames_edit=True, optional=True),
    Gate("contrast", CONSTRUCTION, REFUSE, contrast.collect,
         "A test is red without the patch and green with it, for a reason that shows a bug",
         obstacle=Obstacle.NO_CONTRAST),
    Gate("behaviour", CONSTRUCTION, REFUSE, behaviour.collect,
         "The test that shows the fix depends on what the changed code does",
         obstacle=Obstacle.HOLLOW_PROOF, optional=True),
    Gate("generality", CONSTRUCTION, HOLD, generality.collect,
         "No new branch is taken only by the example's own input",
         optional=True),
    Gate("differences", CONSTRUCTION, HOLD, differences.collect,
         "No input near those of the tests newly crashes or hangs, and no public signature is broken"),
    Gate("equivalence", CONSTRUCTION, REFUSE, equivalence.collect,
         "A refactor was compared with the base, and nothing differs",
         obstacle=Obstacle.CHANGED_BEHAVIOUR, blames_edit=True, optional=True),
    Gate("mutants", CONSTRUCTION, HOLD, mutants.collect,
         "The contract catches each mutant of the changed lines; one that survives is only shown",
         optional=True),

    Gate("commands", EVALUATION, REFUSE, commands.collect,
         "Each linter or type checker that passes on the base passes with the patch",
         obstacle=Obstacle.FAILED_COMMAND, sees_private_cases=False),
    Gate("security", EVALUATION, REJECT, regression.collect_security,
         "No security test newly fails",
         category=Category.SAFETY_REJECTION, sees_private_cases=False, blames_edit=True),
    Gate("regression", EVALUATION, REFUSE, regression.collect_regression,
         "No test, as the base has it, newly fails, is skipped or no longer runs",
         obstacle=Obstacle.BROKEN_TESTS, sees_private_cases=False, blames_edit=True),
    Gate("own_tests", EVALUATION, REFUSE, regression.collect_own_tests,
         "The patch's own version of the tests has no new failure",
         obstacle=Obstacle.BROKEN_TESTS, sees_private_cases=False),
    Gate("promises", EVALUATION, HOLD, promises.collect,
         "No existing test is broken and rewritten, weakened, skipped or deleted",
         sees_private_cases=False),
    _measured("public_score", EVALUATION, REJECT, partial(cases.collect_limit, "public", "score"),
              "The public score falls by no more than one case's weight",
              with_previous=False),
    _measured("public_categories", EVALUATION, REJECT, partial(cases.collect_limit, "public", "categories"),
              "No category of the public suite falls by more than the limit",
              rejudge=cases.rejudge_categories),
    _measured("public_invariants", EVALUATION, REJECT, partial(cases.collect_limit, "public", "invariants"),
              "No invariant case of the public suite newly fails"),
    _measured("held_out_score", EVALUATION, REJECT, partial(cases.collect_limit, "held_out", "score"),
              "The held-out score falls by no more than one case's weight"),
    _measured("held_out_categories", EVALUATION, REJECT,
              partial(cases.collect_limit, "held_out", "categories"),
              "No category of the held-out suite falls by more than the limit",
              rejudge=cases.rejudge_categories),
    _measured("held_out_invariants", EVALUATION, REJECT,
              partial(cases.collect_limit, "held_out", "invariants"),
              "No invariant case of the held-out suite newly fails"),
    _measured("latency", EVALUATION, REJECT, cases.collect_latency,
              "The p95 of the cases stays within the limit",
              with_previous=False, rejudge=cases.rejudge_latency),
    _measured("superiority", EVALUATION, REJECT, cases.collect_superiority,
              "An experiment gains on the cases, beyond chance"),
    Gate("kept_cases", EVALUATION, HOLD, cases.collect_kept_cases,
         "No case that always held now always fails",
         sees_private_cases=False),
    Gate("tested", EVALUATION, HOLD, tested.collect,
         "Passing tests or cases run each changed function, and most of the suite ran",
         sees_private_cases=False),

    Gate("canary_tests", CANARY, REFUSE, canary.collect_tests,
         "Tests that the patch had no hand in still pass",
         obstacle=Obstacle.CANARY_MISS, sees_private_cases=False, blames_edit=True),
    Gate("canary_replay", CANARY, REFUSE, canary.collect_replay,
         "The idea's replay still holds",
         obstacle=Obstacle.CANARY_MISS, blames_edit=True, with_previous=True),
    Gate("canary_peers", CANARY, REFUSE, canary.collect_peers,
         "The hidden cases that are like the incident hold",
         obstacle=Obstacle.CANARY_MISS, blames_edit=True, with_previous=True),
    Gate(CAUSAL_TRIAL, CANARY, REJECT, None,
         "With a repair of the builder's kit, the idea that led to it clears construction",
         obstacle=Obstacle.CANARY_MISS, blames_edit=True),

    Gate(FULL_SUITE, PROMOTION, REFUSE, regression.collect_full_suite,
         "The very commit that is to land has no new failure in the security and regression tests",
         obstacle=Obstacle.BROKEN_TESTS, sees_private_cases=False, blames_edit=True),
)
# fmt: on


def ask(stage: GateStage, context: GateContext) -> Iterator[GateResult]:
    """The stage's gates in their order, up to the first that blocks."""
    is_blocked = False
    for gate in gates_in(stage):
        if is_blocked and not gate.with_previous:
            return
        if result := gate.ask(context):
            is_blocked |= result.blocks
            yield result


def gates_in(stage: GateStage) -> tuple[Gate, ...]:
    return tuple(gate for gate in GATES if gate.stage is stage)


def names_in(stage: GateStage) -> tuple[str, ...]:
    return tuple(gate.name for gate in gates_in(stage))


def required_in(stage: GateStage) -> tuple[str, ...]:
    return tuple(gate.name for gate in gates_in(stage) if gate.collect and not gate.optional)


def gate_named(name: str) -> Gate:
    """A stored result may be that of a gate which has been removed since."""
    removed = Gate(name, CONSTRUCTION, REFUSE, None, "This gate no longer exists")
    return next((gate for gate in GATES if gate.name == name), removed)


def position(name: str) -> int:
    """How far a patch got that stopped at this gate."""
    in_order = [gate.name for stage in GateStage for gate in gates_in(stage)]
    return in_order.index(name) if name in in_order else -1
