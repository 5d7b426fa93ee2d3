"""Adding ideas to the queue: all of them or none, and no incident twice."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress

from hiro_pipeline.git import refs
from hiro_pipeline.git.trees import draft
from hiro_pipeline.intake.relapse import relapse_of
from hiro_pipeline.intake.reports import Arrival, Relapse, Reports
from hiro_pipeline.intake.withholding import Withholding, keys_of
from hiro_pipeline.ledger.tables import LedgerReader
from hiro_pipeline.lifecycle.events import Amended, State
from hiro_pipeline.lifecycle.idea_state import IdeaState
from hiro_pipeline.project import Workspace
from hiro_pipeline.records.cases import Suites
from hiro_pipeline.records.errors import HiroError, InputError
from hiro_pipeline.records.ideas import Idea, Submission
from hiro_pipeline.records.privacy import kept_private
from hiro_pipeline.records.redaction import Secrets
from hiro_pipeline.records.text import count, name_some

_MOST_NEWS = 30


def submit(workspace: Workspace, submissions: Sequence[Submission]) -> list[Arrival]:
    """Says what the reports did to the ideas that were known."""
    suites, submissions = (
        _suites(workspace),
        [_as_stored(workspace.project.secrets, one) for one in submissions],
    )
    relapses: dict[str, Relapse | None] | None = None
    while True:
        with workspace.project.ledger.writing() as ledger:
            withholding = Withholding(keys_of(suites.held_out or ()), keys_of(suites.public or ()))
            taken = {name for (name,) in ledger.query("SELECT lower(id) FROM ideas")}
            reports = Reports(workspace.head, withholding, relapses or {}, taken)
            arrivals = reports.receive(ledger, submissions)
            if relapses is not None or not reports.unchecked:
                ledger.append(*reports.events)
                # Before the commit, so that no crash leaves a branch which the ledger has disowned.
                news = [*reports.news, *_withdraw_voided(workspace, ledger, reports)]
                break
        # The target's code never runs while the ledger is held, so the reports are received a second time.
        relapses = _recheck(workspace, reports.unchecked)
    _tell(workspace, news)
    return arrivals


def why_unappliable(workspace: Workspace, patch: bytes) -> str | None:
    with draft(workspace.repository, workspace.head) as index:
        return index.apply(patch)


def _as_stored(secrets: Secrets, submission: Submission) -> Submission:
    """Masked now, so that a second report of it compares equal. A case cannot be, as it has to run."""
    idea = kept_private(secrets, secrets.record(submission.idea))
    return submission if idea is submission.idea else submission.model_copy(update={"idea": idea})


def _suites(workspace: Workspace) -> Suites:
    """Intake goes on without them. Nothing is built until they can be read, and then they are asked again."""
    with suppress(InputError):
        return workspace.suites
    return Suites()


def _recheck(workspace: Workspace, closed: Mapping[str, tuple[IdeaState, Idea]]) -> dict[str, Relapse | None]:
    found = {}
    try:
        workspace.ensure_ready()
        with workspace:
            for idea_id, (idea_state, idea) in closed.items():
                found[idea_id] = relapse_of(workspace, idea_state, idea)
    except HiroError as fault:
        names = name_some(idea_id for idea_id in closed if idea_id not in found)
        workspace.project.say(
            f"Could not check whether the bug of {names} is back: {fault}. `hiro retry` queues that check."
        )
    return found


def _withdraw_voided(
    workspace: Workspace, ledger: LedgerReader, reports: Reports
) -> Iterator[tuple[str, str]]:
    project = workspace.project
    voided = {
        event.idea_id for event in reports.events if isinstance(event, Amended) and event.voids_evidence
    }
    for idea in ledger.named(voided):
        if (before := reports.known[idea.id].idea_state) is None:
            continue
        if idea.round.restarts > before.round.restarts:
            yield idea.id, "Its patch goes through the gates again, which costs no attempt."
        turned_private = idea.private and not before.private
        if turned_private and (idea.owed.landing or before.state in (State.IMPLEMENTED, State.ROLLED_BACK)):
            yield (
                idea.id,
                f"Its commit on {workspace.branch} was made while it was public, and stays as it is.",
            )
        if idea.owed.landing or not (turned_private or idea.round.restarts > before.round.restarts):
            continue
        branch = refs.approval_branch(idea.id)
        was_offered = project.repository.resolve(f"refs/heads/{branch}")
        refs.withdraw(project.repository, idea.id)
        refs.drop(project.repository, refs.integration_ref(idea.id))
        (project.home / "published" / f"{idea.id}.md").unlink(missing_ok=True)
        if project.repository.resolve(f"refs/heads/{branch}"):
            yield (
                idea.id,
                f"The branch {branch} is checked out or is a person's; delete it yourself.",
            )
        elif was_offered:
            yield (
                idea.id,
                f"The branch {branch} is withdrawn."
                + " If it was pushed, delete it there too." * turned_private,
            )


def _tell(workspace: Workspace, news: Sequence[tuple[str, str]]) -> None:
    for idea_id, sentence in news[:_MOST_NEWS]:
        workspace.project.say(f"{idea_id}: {sentence}")
    if more := news[_MOST_NEWS:]:
        workspace.project.say(
            f"Not listed: the changes to {count(len(dict(more)), 'more idea')}; see `hiro show`."
        )
