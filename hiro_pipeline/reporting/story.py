"""One idea in full: its attempts, their evidence and its timeline. A private idea's cases are withheld."""

from collections.abc import Callable
from datetime import UTC, datetime
from typing import Any

from pydantic import JsonValue

from hiro_pipeline.gates.rulings import redacted, redacted_try, without_mutants
from hiro_pipeline.ledger.packets import Packets
from hiro_pipeline.lifecycle import events as ev
from hiro_pipeline.lifecycle.events import Entry
from hiro_pipeline.lifecycle.machine import QUOTING_ENDINGS
from hiro_pipeline.project import Project
from hiro_pipeline.records.building import Strategy, Try
from hiro_pipeline.records.errors import Tampering
from hiro_pipeline.records.ideas import Idea, Kind
from hiro_pipeline.records.packets import CanaryReceipt, Origin
from hiro_pipeline.records.privacy import WITHHELD, may_be_shown, private_inputs
from hiro_pipeline.records.record import Record
from hiro_pipeline.records.runs import Isolation
from hiro_pipeline.records.text import duration
from hiro_pipeline.records.verdicts import (
    BehaviourChange,
    GateResult,
    Measurement,
    all_clear,
    differences_in,
    idle_counts,
    untested_lines_in,
)
from hiro_pipeline.records.wording import plain
from hiro_pipeline.reporting.listing import IdeaSummary, line_of
from hiro_pipeline.steps.results import CandidateHistory, trails_in


class Moment(Record):
    at: datetime
    kind: str
    text: str


_SENTENCES: dict[type[ev.Event], Callable[[Any], str | None]] = {
    ev.Submitted: lambda event: "Joined the queue, with a patch." if event.patch else "Joined the queue.",
    ev.SeenAgain: lambda event: "Was reported again.",
    ev.AttemptStarted: lambda event: "Work on a patch began.",
    ev.CandidateFrozen: lambda event: "The patch passed its first checks." if event.cleared else None,
    ev.CandidateEvaluated: lambda event: "The patch broke nothing." if event.cleared else None,
    ev.CandidateIntegrated: lambda event: "The canary began.",
    ev.CheckpointRun: lambda event: "A canary checkpoint passed." if event.cleared else None,
    ev.ClockSetBack: lambda event: "The clock was set back, so the wait started again.",
    ev.CooldownStarted: lambda event: (
        f"Cooling down for {duration(event.seconds)}." if event.seconds else None
    ),
    ev.HeldForRepair: lambda event: f"Held for the builder repair {event.repair_id}.",
    ev.SupervisorBuilderRepairBudgetExhausted: lambda event: "The budget of builder repairs was spent.",
    ev.ApprovalRequested: lambda event: f"Offered for approval on {event.branch}.",
    ev.Approved: lambda event: "The operator approved it.",
    ev.Promoted: lambda event: f"Promoted as {event.commit[:10]}.",
    ev.CommandRan: lambda event: (
        f"promotion.{event.duty} {'ran' if event.succeeded else 'failed'}: {event.output}"
    ),
    ev.PromotionSettled: lambda event: "The promotion stands.",
    ev.Reverted: lambda event: f"Reverted by {event.commit[:10]}.",
    ev.Retried: lambda event: f"The operator gave it fresh attempts. {event.note}".strip(),
    ev.PatchAmended: lambda event: f"A person amended its {'patch' if event.patch else 'message'}.",
    ev.MergedElsewhere: lambda event: f"A person merged it, as {event.commit[:10]}.",
    ev.Prioritized: lambda event: f"The operator set its priority to {event.priority}.",
}


def moment_of(entry: ev.Entry, *, private: bool) -> Moment | None:
    """None for bookkeeping that tells a person nothing."""
    event = entry.event
    if isinstance(event, ev.AttemptFailed):
        text: str | None = f"The attempt failed: {event.failure.describe(private=private)}."
    elif private and isinstance(event, ev.IdeaEnded) and event.category in QUOTING_ENDINGS:
        # Its reason may have been worded before the idea became private.
        text = f"It ended as {plain(event.state)}: {plain(event.category)}."
    elif private and isinstance(event, ev.Retried):
        text = _SENTENCES[ev.Retried](event.model_copy(update={"note": ""}))
    elif sentence := _SENTENCES.get(type(event)):
        text = sentence(event)
    else:
        text = getattr(event, "reason", None)
    return Moment(at=datetime.fromtimestamp(entry.at, UTC), kind=event.kind, text=text) if text else None


class CanaryStop(Record):
    minute: float
    at: datetime
    cleared: bool
    gates: tuple[GateResult, ...]
    packet: str


class Attempt(Record):
    """One frozen candidate. A patch that was reapplied on a newer base keeps its attempt's number."""

    number: int
    """From 1 to 4. It starts again when the idea gets fresh attempts."""
    overall: int
    serial: int
    """With the idea's id, it names the candidate's partition in Dagster."""
    strategy: Strategy
    origin: Origin
    summary: str
    base_commit: str
    changed_files: tuple[str, ...]
    diff: str
    gates: tuple[GateResult, ...]
    """Construction, evaluation, the latest checkpoint and the governor's suite, as far as it got."""
    tries: tuple[Try, ...]
    measurements: tuple[Measurement, ...]
    excused_tests: tuple[str, ...]
    flaky_tests: tuple[str, ...]
    skipped_tests: int | None
    already_red_tests: int | None
    canary_minutes: tuple[float, ...]
    checkpoints: tuple[CanaryStop, ...]
    isolation: Isolation
    candidate_packet: str
    report_packet: str | None

    @property
    def untested_lines(self) -> dict[str, tuple[int, ...]]:
        return untested_lines_in(self.gates)

    @property
    def heading(self) -> str:
        return f"Attempt {self.number}" + f" (number {self.overall} overall)" * (self.overall > self.number)

    @property
    def provenance(self) -> str:
        return plain(self.origin) + f" ({plain(self.strategy)})" * (self.origin is Origin.BUILDER)

    @property
    def counts(self) -> str:
        return idle_counts(self.skipped_tests, self.already_red_tests)


class Story(IdeaSummary):
    body: str
    replay: tuple[JsonValue, ...]
    peers: int
    notes: tuple[str, ...]
    candidates: tuple[Attempt, ...]
    differences: tuple[BehaviourChange, ...]
    untested_lines: dict[str, tuple[int, ...]]
    """Both are those of the latest candidate."""
    kind: Kind
    timeline: tuple[Moment, ...]
    damage: tuple[str, ...]
    """Packets that cannot be shown, because they were altered."""


def story_of(project: Project, idea_id: str, *, reveal: bool = False) -> Story:
    with project.ledger.reading() as ledger:
        idea_state = ledger.idea_state(idea_id)
        line, idea = line_of(idea_state, ledger.pipeline()), ledger.submission(idea_state).idea
        history = ledger.history([idea_state])
    idea = idea.model_copy(update={"private": False}) if reveal else idea
    return story_from(project.packets, line, idea, idea_state.memory.notes, history)


def story_from(
    packets: Packets, line: IdeaSummary, idea: Idea, notes: tuple[str, ...], history: list[Entry]
) -> Story:
    attempts, damage = [], []
    for trail in _trails(history):
        try:
            attempts.append(_attempt(packets, trail, private=idea.private))
        except Tampering as fault:
            damage.append(str(fault))
    story = Story(
        **dict(line),
        body=WITHHELD if idea.private and idea.body else idea.body,
        replay=tuple(
            WITHHELD if idea.private else case.model_dump(mode="json", exclude_defaults=True)
            for case in idea.replay
        ),
        peers=len(idea.peers),
        notes=tuple(WITHHELD if idea.private else note for note in notes),
        candidates=tuple(attempts),
        differences=differences_in(attempts[-1].gates) if attempts else (),
        untested_lines=attempts[-1].untested_lines if attempts else {},
        kind=idea.kind,
        timeline=tuple(filter(None, (moment_of(entry, private=idea.private) for entry in history))),
        damage=tuple(damage),
    )
    return packets.secrets().shown(private_inputs(idea).record(story))


def latest_patch(project: Project, idea_id: str, *, reveal: bool = False) -> bytes | None:
    with project.ledger.reading() as ledger:
        idea_state = ledger.idea_state(idea_id)
        supplied, history = ledger.submission(idea_state).patch, ledger.history([idea_state])
    frozen = (project.packets.evidence(trail.idea.progress).candidate for trail in reversed(_trails(history)))
    private = idea_state.private and not reveal
    shown = (one for one in frozen if one and one.patch and may_be_shown(one, private=private))
    return next((candidate.patch for candidate in shown), None if private else supplied)


def _trails(history: list[Entry]) -> list[CandidateHistory]:
    return [trail for trail in trails_in(history).values() if trail.idea.progress.candidate]


def _attempt(packets: Packets, trail: CandidateHistory, *, private: bool) -> Attempt:
    progress = trail.idea.progress
    evidence = packets.evidence(progress)
    candidate, report = evidence.candidate, evidence.report
    assert candidate and progress.candidate
    stops = [_stop(*pair, private=private) for pair in zip(evidence.receipts, progress.receipts, strict=True)]
    is_shown = may_be_shown(candidate, private=private)
    gates = redacted([*evidence.gates, *filter(None, [trail.full_suite])], private=private)
    return Attempt(
        number=candidate.attempt,
        overall=trail.idea.attempts,
        serial=progress.serial,
        strategy=candidate.strategy,
        origin=candidate.origin,
        summary=WITHHELD if private else candidate.summary,
        base_commit=candidate.base_commit,
        changed_files=candidate.changed_files,
        diff=candidate.diff if is_shown else WITHHELD,
        gates=gates if is_shown else without_mutants(gates),
        tries=tuple(redacted_try(one) if private else one for one in candidate.tries),
        measurements=report.measurements if report else (),
        excused_tests=report.excused if report else (),
        flaky_tests=report.flaky if report else (),
        skipped_tests=report.skipped if report else None,
        already_red_tests=report.already_red if report else None,
        canary_minutes=report.policy.canary.minutes if report else (),
        checkpoints=tuple(stops),
        isolation=candidate.isolation,
        candidate_packet=progress.candidate,
        report_packet=progress.report,
    )


def _stop(receipt: CanaryReceipt, digest: str, *, private: bool) -> CanaryStop:
    return CanaryStop(
        minute=receipt.minute,
        at=datetime.fromtimestamp(receipt.finished_at, UTC),
        cleared=all_clear(receipt.gates),
        gates=redacted(receipt.gates, private=private),
        packet=digest,
    )
