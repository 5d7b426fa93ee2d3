"""Reading back what a step recorded."""

from dataclasses import dataclass, replace

from hiro_pipeline.lifecycle.events import (
    Amended,
    ApprovalRequested,
    AttemptFailed,
    Entry,
    LandingStarted,
    Submitted,
)
from hiro_pipeline.lifecycle.idea_state import IdeaState
from hiro_pipeline.lifecycle.machine import fold
from hiro_pipeline.lifecycle.steps import Stage, Step
from hiro_pipeline.project import Project
from hiro_pipeline.records.ideas import Idea
from hiro_pipeline.records.packets import Evidence
from hiro_pipeline.records.verdicts import FULL_SUITE, GateResult, Judgement


@dataclass(frozen=True)
class CandidateHistory:
    """One candidate's way through the steps."""

    idea: IdeaState
    """As it stood when this candidate was last its own."""
    full_suite: GateResult | None

    def has_reached(self, stage: Stage) -> bool:
        progress = self.idea.progress
        marks = {
            Stage.FROZEN_CANDIDATE: progress.candidate,
            Stage.PAIRED_REPORT: progress.report,
            Stage.INTEGRATION: progress.waits,
            Stage.CANARY_RECEIPT: progress.receipts,
            Stage.PROMOTION: progress.commit,
        }
        return bool(marks[stage])


def trails_in(history: list[Entry]) -> dict[int, CandidateHistory]:
    """By serial number."""
    trails: dict[int, CandidateHistory] = {}
    idea = None
    for entry in history:
        idea = fold(idea, entry)
        earlier = trails.get(idea.progress.serial, CandidateHistory(idea, None))
        trails[idea.progress.serial] = CandidateHistory(idea, _full_suite_in(entry) or earlier.full_suite)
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


def recorded(project: Project, step: Step) -> tuple[CandidateHistory, Evidence] | None:
    with project.ledger.reading() as ledger:
        history = ledger.history(ledger.named([step.idea_id]))
    trail = trails_in(history).get(step.serial)
    return (trail, project.packets.evidence(trail.idea.progress)) if trail else None


def _full_suite_in(entry: Entry) -> GateResult | None:
    match event := entry.event:
        case ApprovalRequested() | LandingStarted():
            return event.full_suite
        case AttemptFailed() if event.failure.gate == FULL_SUITE:
            return Judgement.failed(event.failure.reason, event.failure.detail).named(FULL_SUITE)
    return None
