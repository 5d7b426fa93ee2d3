"""Reading back what a step recorded."""

from dataclasses import dataclass, replace

from hiro_pipeline.domain.events import (
    Amended,
    ApprovalRequested,
    AttemptFailed,
    Entry,
    LandingStarted,
    Submitted,
)
from hiro_pipeline.domain.ideas import Idea
from hiro_pipeline.domain.standing import Standing
from hiro_pipeline.domain.steps import Stage, Step
from hiro_pipeline.domain.verdicts import Gate, GateResult
from hiro_pipeline.gates.lineage import Dossier
from hiro_pipeline.stages.harness import Harness
from hiro_pipeline.supervision.idea_fold import fold


@dataclass(frozen=True)
class Trail:
    """One candidate's way through the steps."""

    idea: Standing
    """As it stood when this candidate was last its own."""
    full_suite: GateResult | None

    def has_reached(self, stage: Stage) -> bool:
        work = self.idea.work
        marks = {
            Stage.FROZEN_CANDIDATE: work.candidate,
            Stage.PAIRED_REPORT: work.report,
            Stage.INTEGRATION: work.waits,
            Stage.CANARY_RECEIPT: work.receipts,
            Stage.PROMOTION: work.commit,
        }
        return bool(marks[stage])


def trails_in(history: list[Entry]) -> dict[int, Trail]:
    """By serial number."""
    trails: dict[int, Trail] = {}
    idea = None
    for entry in history:
        idea = fold(idea, entry)
        earlier = trails.get(idea.work.serial, Trail(idea, None))
        trails[idea.work.serial] = Trail(idea, _full_suite_in(entry) or earlier.full_suite)
    if idea and idea.private:
        # What was gathered before it became private is private too.
        return {
            serial: replace(trail, idea=trail.idea.model_copy(update={"private": True}))
            for serial, trail in trails.items()
        }
    return trails


def idea_in(history: list[Entry]) -> Idea:
    """With all that later reports have added to it."""
    return [entry.event.idea for entry in history if isinstance(entry.event, Submitted | Amended)][-1]


def recorded(harness: Harness, step: Step) -> tuple[Trail, Dossier] | None:
    with harness.ledger.reading() as book:
        history = book.history(book.named([step.idea_id]))
    trail = trails_in(history).get(step.serial)
    return (trail, harness.packets.dossier(trail.idea.work)) if trail else None


def _full_suite_in(entry: Entry) -> GateResult | None:
    match event := entry.event:
        case ApprovalRequested() | LandingStarted():
            return event.full_suite
        case AttemptFailed() if event.failure.gate is Gate.FULL_SUITE:
            return Gate.FULL_SUITE.failed(event.failure.reason, event.failure.detail)
    return None
