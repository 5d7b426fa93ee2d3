"""The operator's actions. Each is an event, and one that is refused changes nothing."""

from collections.abc import Callable, Sequence
from contextlib import suppress

from hiro_pipeline.git import refs
from hiro_pipeline.lifecycle import events as ev
from hiro_pipeline.lifecycle.events import State
from hiro_pipeline.lifecycle.idea_state import IdeaState
from hiro_pipeline.project import Project, Workspace
from hiro_pipeline.records.errors import NotAllowed, Tampering
from hiro_pipeline.records.packets import Candidate
from hiro_pipeline.records.privacy import private_inputs
from hiro_pipeline.records.text import one_line, printable
from hiro_pipeline.records.verdicts import Category
from hiro_pipeline.steps.integrate import undo_ended_integrations
from hiro_pipeline.steps.rollback import reverted_tree


def approve(project: Project, ids: Sequence[str]) -> None:
    with project.ledger.writing() as ledger:
        for idea in map(ledger.idea_state, ids):
            branch = refs.approval_branch(idea.id)
            tip = project.repository.resolve(f"refs/heads/{branch}")
            if idea.state is State.AWAITING_APPROVAL and tip not in (None, idea.progress.commit):
                raise NotAllowed(
                    f"{branch} holds a commit that was not judged; merge it yourself, or submit its diff"
                )
            ledger.append(ev.Approved(idea_id=idea.id, excused=project.packets.evidence(idea.progress).holds))


def waiting(project: Project) -> tuple[list[str], list[str]]:
    """The ideas that await approval: those that no gate holds, and the others."""
    with project.ledger.reading() as ledger:
        ideas = ledger.in_state(State.AWAITING_APPROVAL)
    held = [idea.id for idea in ideas if project.packets.evidence(idea.progress).holds]
    return [idea.id for idea in ideas if idea.id not in held], held


def reject(project: Project, idea_id: str, reason: str = "") -> None:
    said = _sentence("The operator rejected it", reason)
    ended = ev.IdeaEnded(
        idea_id=idea_id, state=State.REJECTED, category=Category.OPERATOR_REJECTION, reason=said
    )
    _withdraw(project, idea_id, lambda idea: ended)


def retry(project: Project, idea_id: str, note: str = "") -> None:
    _withdraw(project, idea_id, lambda idea: ev.Retried(idea_id=idea.id, note=printable(note).strip()))


def quarantine(project: Project, idea_id: str, reason: str = "") -> None:
    def quarantined(idea: IdeaState) -> ev.Event:
        digest, meaning = idea.progress.candidate or idea.next_patch.to_reapply, None
        if digest is None:
            raise NotAllowed(f"{idea.id} has no candidate to quarantine")
        # A candidate whose packet is damaged can never be promoted, and is the likeliest to be quarantined.
        with suppress(Tampering):
            meaning = project.packets.read(digest, Candidate).meaning
        said = _sentence("Not judged: the operator quarantined its candidate", reason)
        return ev.Quarantined(idea_id=idea.id, meaning=meaning, reason=said)

    _withdraw(project, idea_id, quarantined)


def reclassify(project: Project, idea_id: str, reason: str = "") -> None:
    def reclassified(idea: IdeaState) -> ev.Event:
        state = State.ARTIFACT_BLOCKED if idea.state is State.REJECTED else State.REJECTED
        said = _sentence(f"The operator moved it from {idea.state} to {state}", reason)
        return ev.Reclassified(idea_id=idea.id, state=state, reason=said)

    _record(project, idea_id, reclassified)


def prioritize(project: Project, idea_id: str, priority: int) -> None:
    if abs(priority) > 10**9:
        raise NotAllowed("a priority lies between -1,000,000,000 and 1,000,000,000")
    _record(project, idea_id, lambda idea: ev.Prioritized(idea_id=idea.id, priority=priority))


def rollback(project: Project, idea_id: str, reason: str = "") -> None:
    workspace = Workspace.of(project)

    def ordered(idea: IdeaState) -> ev.Event:
        if idea.state is State.IMPLEMENTED and reverted_tree(workspace, idea) is None:
            raise NotAllowed(
                f"later commits conflict with undoing {idea.id}; revert {idea.progress.commit} by hand"
            )
        return ev.RevertOrdered(
            idea_id=idea.id, reason=_sentence("The operator rolled it back", reason), automatic=False
        )

    _record(project, idea_id, ordered)


def pause(project: Project) -> None:
    project.ledger.append(ev.Paused())


def resume(project: Project) -> None:
    project.ledger.append(ev.Resumed())


def _record(project: Project, idea_id: str, event_for: Callable[[IdeaState], ev.Event]) -> None:
    with project.ledger.writing() as ledger:
        idea = ledger.idea_state(idea_id)
        ledger.append(private_inputs(ledger.submission(idea).idea).record(event_for(idea)))


def _withdraw(project: Project, idea_id: str, event_for: Callable[[IdeaState], ev.Event]) -> None:
    _record(project, idea_id, event_for)
    refs.withdraw(project.repository, idea_id)
    undo_ended_integrations(project)


def _sentence(what: str, reason: str) -> str:
    return f"{what}: {one_line(reason)}" if reason.strip() else f"{what}."
