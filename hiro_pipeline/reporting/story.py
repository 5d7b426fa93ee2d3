"""One idea in full: its attempts, their evidence and its timeline. A private idea's cases are withheld."""

from datetime import UTC, datetime

from pydantic import JsonValue

from hiro_pipeline.domain.building import Strategy, Try
from hiro_pipeline.domain.errors import Tampering
from hiro_pipeline.domain.events import Entry
from hiro_pipeline.domain.ideas import Idea
from hiro_pipeline.domain.measurements import Measurement, idle_counts
from hiro_pipeline.domain.packets import Origin, Receipt
from hiro_pipeline.domain.privacy import WITHHELD, discreet, discreet_try, may_be_shown, private_inputs
from hiro_pipeline.domain.record import Record
from hiro_pipeline.domain.runs import Isolation
from hiro_pipeline.domain.verdicts import GateResult, all_clear
from hiro_pipeline.ledger.packets import Packets
from hiro_pipeline.reporting.listing import Line, line_of
from hiro_pipeline.reporting.timeline import Moment, moment_of
from hiro_pipeline.stages.harness import Harness
from hiro_pipeline.stages.results import Trail, trails_in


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
    def heading(self) -> str:
        return f"Attempt {self.number}" + f" (number {self.overall} overall)" * (self.overall > self.number)

    @property
    def counts(self) -> str:
        return idle_counts(self.skipped_tests, self.already_red_tests)


class Story(Line):
    body: str
    replay: tuple[JsonValue, ...]
    peers: int
    notes: tuple[str, ...]
    candidates: tuple[Attempt, ...]
    timeline: tuple[Moment, ...]
    damage: tuple[str, ...]
    """Packets that cannot be shown, because they were altered."""


def story_of(harness: Harness, idea_id: str, *, reveal: bool = False) -> Story:
    with harness.ledger.reading() as book:
        standing = book.standing(idea_id)
        line, idea = line_of(standing, book.pipeline()), book.submission(standing).idea
        history = book.history([standing])
    idea = idea.model_copy(update={"private": False}) if reveal else idea
    return story_from(harness.packets, line, idea, standing.notes, history)


def story_from(
    packets: Packets, line: Line, idea: Idea, notes: tuple[str, ...], history: list[Entry]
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
        timeline=tuple(filter(None, (moment_of(entry, private=idea.private) for entry in history))),
        damage=tuple(damage),
    )
    return private_inputs(idea).record(story)


def latest_patch(harness: Harness, idea_id: str, *, reveal: bool = False) -> bytes | None:
    with harness.ledger.reading() as book:
        standing = book.standing(idea_id)
        supplied, history = book.submission(standing).patch, book.history([standing])
    frozen = (harness.packets.dossier(trail.idea.work).candidate for trail in reversed(_trails(history)))
    private = standing.private and not reveal
    shown = (one for one in frozen if one and one.patch and may_be_shown(one, private=private))
    return next((candidate.patch for candidate in shown), None if private else supplied)


def _trails(history: list[Entry]) -> list[Trail]:
    return [trail for trail in trails_in(history).values() if trail.idea.work.candidate]


def _attempt(packets: Packets, trail: Trail, *, private: bool) -> Attempt:
    work = trail.idea.work
    dossier = packets.dossier(work)
    candidate, report = dossier.candidate, dossier.report
    assert candidate and work.candidate
    stops = [_stop(*pair, private=private) for pair in zip(dossier.receipts, work.receipts, strict=True)]
    return Attempt(
        number=candidate.attempt,
        overall=trail.idea.attempts,
        strategy=candidate.strategy,
        origin=candidate.origin,
        summary=WITHHELD if private else candidate.summary,
        base_commit=candidate.base_commit,
        changed_files=candidate.changed_files,
        diff=candidate.diff if may_be_shown(candidate, private=private) else WITHHELD,
        gates=discreet([*dossier.gates, *filter(None, [trail.full_suite])], private=private),
        tries=tuple(discreet_try(one) if private else one for one in candidate.tries),
        measurements=report.measurements if report else (),
        excused_tests=report.excused if report else (),
        flaky_tests=report.flaky if report else (),
        skipped_tests=report.skipped if report else None,
        already_red_tests=report.already_red if report else None,
        canary_minutes=report.policy.canary.minutes if report else (),
        checkpoints=tuple(stops),
        isolation=candidate.isolation,
        candidate_packet=work.candidate,
        report_packet=work.report,
    )


def _stop(receipt: Receipt, digest: str, *, private: bool) -> CanaryStop:
    return CanaryStop(
        minute=receipt.minute,
        at=datetime.fromtimestamp(receipt.finished_at, UTC),
        cleared=all_clear(receipt.gates),
        gates=discreet(receipt.gates, private=private),
        packet=digest,
    )
