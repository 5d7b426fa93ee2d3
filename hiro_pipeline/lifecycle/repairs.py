"""When the builder itself needs repair, and how many repairs one failure may have."""

from collections.abc import Sequence
from dataclasses import dataclass

from hiro_pipeline.lifecycle import events as ev
from hiro_pipeline.lifecycle.scheduler import Facts
from hiro_pipeline.lifecycle.standing import IdeaState
from hiro_pipeline.lifecycle.states import OPEN
from hiro_pipeline.lifecycle.totals import IDEAS_SHARING_A_FAILURE, WATCHDOG_LIMIT, Pipeline
from hiro_pipeline.records.ideas import Idea, Severity
from hiro_pipeline.records.record import sha256
from hiro_pipeline.records.text import clip

GENERATIONS = 3


@dataclass(frozen=True)
class BuilderIdentity:
    machinery: str
    """A digest of the construction code and the builder's settings."""
    kit: str
    is_search: bool
    """The built-in search writes no kit, and gives the same answer to the same inputs."""

    @property
    def fingerprint(self) -> str:
        return sha256(f"{self.machinery} {self.kit}")


def escalation(idea: IdeaState, facts: Facts, builder: BuilderIdentity) -> list[ev.Event]:
    dog, failure = facts.pipeline.watchdog, idea.setbacks[-1].failure
    is_shared = len(dog.sufferers.get(failure.fingerprint, ())) >= IDEAS_SHARING_A_FAILURE
    is_one_open = any(other.repair and other.state in OPEN for other in facts.active)
    # Without the kit: each promoted repair changes that, and would so refill its own budget.
    lineage = sha256(f"{builder.machinery} {failure.fingerprint}")[:12]
    if builder.is_search or is_one_open or not has_budget(idea, facts.pipeline, lineage):
        return []
    return open_repair(idea, facts.pipeline, lineage) if is_shared or dog.count >= WATCHDOG_LIMIT else []


def has_budget(idea: IdeaState, pipeline: Pipeline, lineage: str) -> bool:
    return max(len(pipeline.repairs.get(lineage, ())), idea.repairs_opened) < GENERATIONS


def open_repair(idea: IdeaState, pipeline: Pipeline, lineage: str) -> list[ev.Event]:
    generation = len(pipeline.repairs.get(lineage, ())) + 1
    failure = idea.setbacks[-1].failure
    # What a repair is told may end up in the kit, which is committed.
    evidence = (
        f"{failure.describe(private=idea.private)}\n\n{'' if idea.private else clip(failure.detail, 2000)}"
    )
    repair = Idea(
        id=f"repair-{lineage}-{generation}",
        title=f"Help the builder past {(failure.obstacle or failure.gate).replace('_', ' ')} failures",
        body=f"The builder failed on “{idea.title}”: {evidence}".strip(),
        severity=Severity.CRITICAL,
        private=idea.private,
    )
    order = ev.RepairOrder(original=idea.id, lineage=lineage, generation=generation)
    return [
        ev.HeldForRepair(idea_id=idea.id, repair_id=repair.id),
        ev.Submitted(idea_id=repair.id, idea=repair, identity=repair.id, repair=order),
    ]


def endings(earlier: Sequence[IdeaState]) -> tuple[str, ...]:
    """What a repair is told of the generations before it."""
    return tuple(f"The earlier repair {repair.id} is {repair.state}. {repair.reason}" for repair in earlier)
