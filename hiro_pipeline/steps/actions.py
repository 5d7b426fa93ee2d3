"""The operator's actions. Each is an event, and one that is refused changes nothing."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress

from hiro_pipeline.git import refs
from hiro_pipeline.git.repository import EMAIL
from hiro_pipeline.git.trees import draft, merged
from hiro_pipeline.inputs.validation import validate
from hiro_pipeline.intake.reports import voids_evidence
from hiro_pipeline.lifecycle import events as ev
from hiro_pipeline.lifecycle.events import State
from hiro_pipeline.lifecycle.idea_state import IdeaState
from hiro_pipeline.project import Project, Workspace
from hiro_pipeline.records.errors import InputError, NotAllowed, Tampering
from hiro_pipeline.records.ideas import Idea
from hiro_pipeline.records.packets import Candidate
from hiro_pipeline.records.privacy import private_inputs
from hiro_pipeline.records.text import one_line, printable
from hiro_pipeline.records.verdicts import Category
from hiro_pipeline.records.wording import plain
from hiro_pipeline.steps.integrate import undo_ended_integrations
from hiro_pipeline.steps.rollback import reverted_tree


def approve(project: Project, ids: Sequence[str], seen: Mapping[str, str] | None = None) -> None:
    """`seen` names, by idea, the candidate whose diff the operator was looking at."""
    with project.ledger.writing() as ledger:
        for idea in map(ledger.idea_state, ids):
            if seen and seen.get(idea.id) != idea.progress.candidate:
                raise NotAllowed(f"the patch of {idea.id} has changed since you saw it; look at the new one")
            branch = refs.approval_branch(idea.id)
            tip = project.repository.resolve(f"refs/heads/{branch}")
            if idea.state is State.AWAITING_APPROVAL and tip not in (
                None,
                idea.progress.commit,
                idea.amendment.commit,
            ):
                raise NotAllowed(
                    f"{branch} holds a commit that was not judged; `hiro amend {idea.id}` takes it"
                )
            ledger.append(ev.Approved(idea_id=idea.id, excused=project.packets.evidence(idea.progress).holds))


def amend(
    project: Project,
    idea_id: str,
    patch: bytes | None = None,
    ref: str | None = None,
    message: str | None = None,
) -> None:
    """With nothing given, it takes the idea's approval branch."""
    if message is not None and not (message := printable(message).strip()):
        raise InputError("the message is empty")
    workspace = Workspace.of(project)

    def amended(idea: IdeaState) -> ev.Event:
        branch = refs.approval_branch(idea.id)
        tip = project.repository.resolve(f"refs/heads/{branch}")
        has_new_commit = tip not in (None, idea.progress.commit, idea.amendment.commit)
        if patch is None and (source := ref or (has_new_commit and branch)):
            taken = amendment_from(workspace, idea, source)
            _ensure_it_applies(workspace, taken.patch, f"rebase {source}")
            return taken.model_copy(update={"message": message})
        if patch is None and not (message and (idea.progress.candidate or idea.next_patch.to_reapply)):
            lack = f"{idea.id} has no patch yet" if message else f"{branch} holds no new commit"
            raise InputError(f"{lack}; give a patch, or a branch or commit")
        return ev.PatchAmended(idea_id=idea.id, patch=patch, message=message, revision=workspace.head)

    _ensure_it_applies(workspace, patch, "give the whole fix")
    _withdraw(project, idea_id, amended)


def _ensure_it_applies(workspace: Workspace, patch: bytes | None, remedy: str) -> None:
    with draft(workspace.repository, workspace.head) as index:
        if patch is not None and (cause := index.apply(patch)):
            raise InputError(
                f"the patch does not apply: {cause}; {remedy} on {workspace.branch} as it stands now"
            )


def amendment_from(workspace: Workspace, idea: IdeaState, ref: str) -> ev.PatchAmended:
    repository = workspace.repository
    if not (commit := repository.resolve(f"{ref}^{{commit}}")):
        raise InputError(f"{ref!r} names no commit in {repository.root}")
    fork = repository.ask("merge-base", workspace.head, commit)
    if not (patch := fork and repository.diff(fork, commit)):
        raise InputError(f"{ref} adds nothing to {workspace.branch}")
    # As a patch on today's head, where git can carry it there.
    if tree := merged(repository, workspace.head, patch):
        patch = repository.diff(workspace.head, tree) or patch
    author = repository.text("log", "-1", "--no-show-signature", "--format=%an <%ae>", commit)
    return ev.PatchAmended(
        idea_id=idea.id,
        patch=patch,
        revision=workspace.head,
        commit=commit,
        author=None if EMAIL in author else author,
    )


def edit(project: Project, idea_id: str, **fields: object) -> None:
    if not (given := {name: value for name, value in fields.items() if value is not None}):
        raise InputError("give a title, body, kind, severity or peers to change")
    with project.ledger.writing() as ledger:
        before = ledger.submission(ledger.idea_state(idea_id)).idea
        after = validate(Idea, {**dict(before), **given}, "idea", None)
        ledger.append(
            ev.Amended(
                idea_id=before.id,
                idea=after,
                reason=f"The operator changed its {' and '.join(given)}.",
                voids_evidence=voids_evidence(before, after),
                replaces_peers=after.peers[: len(before.peers)] != before.peers,
            )
        )
        is_offered = ledger.idea_state(idea_id).state is State.AWAITING_APPROVAL
    if not is_offered:
        refs.withdraw(project.repository, idea_id)
    undo_ended_integrations(project)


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
        said = _sentence(f"The operator moved it from {plain(idea.state)} to {plain(state)}", reason)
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
