"""The operator's actions. Each is an event, and one that is refused changes nothing."""

from collections.abc import Callable, Sequence
from contextlib import suppress

from hiro_pipeline.domain import events as ev
from hiro_pipeline.domain.errors import Refusal, Tampering
from hiro_pipeline.domain.packets import Candidate
from hiro_pipeline.domain.privacy import private_inputs
from hiro_pipeline.domain.standing import Standing
from hiro_pipeline.domain.states import State
from hiro_pipeline.domain.text import one_line, printable
from hiro_pipeline.domain.verdicts import Category
from hiro_pipeline.repository import refs
from hiro_pipeline.stages.harness import Harness
from hiro_pipeline.stages.integrate import undo_ended_integrations
from hiro_pipeline.stages.rollback import reverted_tree
from hiro_pipeline.stages.site import Site


def approve(harness: Harness, ids: Sequence[str]) -> None:
    with harness.ledger.writing() as book:
        for idea in map(book.standing, ids):
            branch = refs.approval_branch(idea.id)
            tip = harness.repository.resolve(f"refs/heads/{branch}")
            if idea.state is State.AWAITING_APPROVAL and tip not in (None, idea.work.commit):
                raise Refusal(
                    f"{branch} holds a commit that was not judged; merge it yourself, or submit its diff"
                )
            book.append(ev.Approved(idea_id=idea.id, excused=harness.packets.dossier(idea.work).holds))


def reject(harness: Harness, idea_id: str, reason: str = "") -> None:
    said = _sentence("The operator rejected it", reason)
    ended = ev.IdeaEnded(
        idea_id=idea_id, state=State.REJECTED, category=Category.OPERATOR_REJECTION, reason=said
    )
    _withdraw(harness, idea_id, lambda idea: ended)


def retry(harness: Harness, idea_id: str, note: str = "") -> None:
    _withdraw(harness, idea_id, lambda idea: ev.Retried(idea_id=idea.id, note=printable(note).strip()))


def quarantine(harness: Harness, idea_id: str, reason: str = "") -> None:
    def quarantined(idea: Standing) -> ev.Event:
        digest, meaning = idea.work.candidate or idea.to_reapply, None
        if digest is None:
            raise Refusal(f"{idea.id} has no candidate to quarantine")
        # A candidate whose packet is damaged can never be promoted, and is the likeliest to be quarantined.
        with suppress(Tampering):
            meaning = harness.packets.read(digest, Candidate).meaning
        said = _sentence("Not judged: the operator quarantined its candidate", reason)
        return ev.Quarantined(idea_id=idea.id, meaning=meaning, reason=said)

    _withdraw(harness, idea_id, quarantined)


def reclassify(harness: Harness, idea_id: str, reason: str = "") -> None:
    def reclassified(idea: Standing) -> ev.Event:
        state = State.ARTIFACT_BLOCKED if idea.state is State.REJECTED else State.REJECTED
        said = _sentence(f"The operator moved it from {idea.state} to {state}", reason)
        return ev.Reclassified(idea_id=idea.id, state=state, reason=said)

    _record(harness, idea_id, reclassified)


def prioritize(harness: Harness, idea_id: str, priority: int) -> None:
    if abs(priority) > 10**9:
        raise Refusal("a priority lies between -1,000,000,000 and 1,000,000,000")
    _record(harness, idea_id, lambda idea: ev.Prioritized(idea_id=idea.id, priority=priority))


def rollback(harness: Harness, idea_id: str, reason: str = "") -> None:
    site = Site.of(harness)

    def ordered(idea: Standing) -> ev.Event:
        if idea.state is State.IMPLEMENTED and reverted_tree(site, idea) is None:
            raise Refusal(f"later commits conflict with undoing {idea.id}; revert {idea.work.commit} by hand")
        return ev.RevertOrdered(
            idea_id=idea.id, reason=_sentence("The operator rolled it back", reason), automatic=False
        )

    _record(harness, idea_id, ordered)


def pause(harness: Harness) -> None:
    harness.ledger.append(ev.Paused())


def resume(harness: Harness) -> None:
    harness.ledger.append(ev.Resumed())


def _record(harness: Harness, idea_id: str, event_for: Callable[[Standing], ev.Event]) -> None:
    with harness.ledger.writing() as book:
        idea = book.standing(idea_id)
        book.append(private_inputs(book.submission(idea).idea).record(event_for(idea)))


def _withdraw(harness: Harness, idea_id: str, event_for: Callable[[Standing], ev.Event]) -> None:
    _record(harness, idea_id, event_for)
    refs.withdraw(harness.repository, idea_id)
    undo_ended_integrations(harness)


def _sentence(what: str, reason: str) -> str:
    return f"{what}: {one_line(reason)}" if reason.strip() else f"{what}."
