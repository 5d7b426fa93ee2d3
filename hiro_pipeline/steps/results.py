"""Reading back what a step recorded."""

from dataclasses import dataclass, field, replace

from hiro_pipeline.gates.rulings import redacted
from hiro_pipeline.lifecycle.events import (
    Amended,
    ApprovalRequested,
    AttemptFailed,
    Entry,
    LandingStarted,
    State,
    Submitted,
)
from hiro_pipeline.lifecycle.idea_state import CandidateProgress, IdeaState
from hiro_pipeline.lifecycle.machine import fold
from hiro_pipeline.lifecycle.steps import Stage, Step
from hiro_pipeline.project import Project
from hiro_pipeline.records.errors import Tampering
from hiro_pipeline.records.ideas import Idea
from hiro_pipeline.records.packets import Evidence
from hiro_pipeline.records.verdicts import FULL_SUITE, GateResult, Judgement


@dataclass(frozen=True)
class CandidateHistory:
    """One candidate's way through the steps."""

    idea: IdeaState
    """As it stood when this candidate was last its own."""
    full_suite: GateResult | None


@dataclass(frozen=True)
class StepRecord:
    """What is on record of a step's candidate. It is empty where there is none, or it cannot be trusted."""

    idea: IdeaState | None = None
    evidence: Evidence = field(default_factory=Evidence)
    full_suite: GateResult | None = None
    damage: str | None = None

    @property
    def progress(self) -> CandidateProgress:
        return self.idea.progress if self.idea else CandidateProgress()

    @property
    def private(self) -> bool:
        return self.idea is None or self.idea.private

    @property
    def packets(self) -> list[str]:
        return list(filter(None, (self.progress.candidate, self.progress.report, *self.progress.receipts)))

    def has_reached(self, stage: Stage) -> bool:
        marks = {
            Stage.FROZEN_CANDIDATE: self.progress.candidate,
            Stage.PAIRED_REPORT: self.progress.report,
            Stage.INTEGRATION: self.progress.waits,
            Stage.CANARY_RECEIPT: self.progress.receipts,
            Stage.PROMOTION: self.idea and self.idea.state is State.IMPLEMENTED,
        }
        return bool(marks[stage])

    def gates_at(self, stage: Stage) -> tuple[GateResult, ...]:
        if stage is Stage.PROMOTION:
            return redacted(filter(None, [self.full_suite]), private=self.private)
        packet = {
            Stage.FROZEN_CANDIDATE: self.evidence.candidate,
            Stage.PAIRED_REPORT: self.evidence.report,
            Stage.CANARY_RECEIPT: self.evidence.receipts[-1] if self.evidence.receipts else None,
        }.get(stage)
        return redacted(packet.gates, private=self.private) if packet else ()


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


def recorded(project: Project, step: Step) -> StepRecord:
    """Each event and each packet is verified as it is read."""
    try:
        with project.ledger.reading() as ledger:
            history = ledger.history(ledger.named([step.idea_id]))
        if trail := trails_in(history).get(step.serial):
            return StepRecord(trail.idea, project.packets.evidence(trail.idea.progress), trail.full_suite)
    except Tampering as fault:
        return StepRecord(damage=str(fault))
    return StepRecord()


def _full_suite_in(entry: Entry) -> GateResult | None:
    match event := entry.event:
        case ApprovalRequested() | LandingStarted():
            return event.full_suite
        case AttemptFailed() if event.failure.gate == FULL_SUITE:
            return Judgement.failed(event.failure.reason, event.failure.detail).named(FULL_SUITE)
    return None
