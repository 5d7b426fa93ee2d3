"""An idea's one pull request: opening and updating it, and taking in what people do there."""

from contextlib import suppress
from pathlib import Path

from hiro_pipeline.git import landing, refs
from hiro_pipeline.ledger.files import write_whole
from hiro_pipeline.lifecycle import events as ev
from hiro_pipeline.lifecycle.events import State
from hiro_pipeline.lifecycle.idea_state import IdeaState
from hiro_pipeline.project import Project, Workspace
from hiro_pipeline.records.errors import AskOperator, InputError, NotAllowed, RetryLater
from hiro_pipeline.records.markup import escaped
from hiro_pipeline.records.record import sha256
from hiro_pipeline.records.text import clip, printable
from hiro_pipeline.records.verdicts import Category
from hiro_pipeline.records.wording import in_state
from hiro_pipeline.steps.actions import amendment_from
from hiro_pipeline.steps.github import GitHub
from hiro_pipeline.steps.integrate import undo_ended_integrations

FOLLOW_SECONDS = 120
_NOTE_CHARACTERS = 10_000


def open_or_update(workspace: Workspace, idea: IdeaState, body: Path) -> None:
    """Safe to repeat: whatever was done before a failure is found, and not done again."""
    github, repository, ledger = GitHub(workspace), workspace.repository, workspace.project.ledger
    commit, branch, pull = idea.progress.commit, refs.approval_branch(idea.id), idea.pull
    assert commit
    upstream = github.fetch(workspace.branch)
    if not (upstream and repository.contains(upstream, f"{commit}^")):
        raise AskOperator(
            f"a pull request would publish commits of {workspace.branch} that origin lacks; push them"
        )
    tip, state = github.fetch(branch), github.state(pull.url)[0] if pull else None
    if pull and state == "OPEN" and not pull.is_open:
        # A person has reopened it, and may have pushed.
        pull = pull.model_copy(update={"is_open": True})
        idea = idea.model_copy(update={"pull": pull})
    if (
        pull
        and pull.is_open
        and (state != "OPEN" or (tip != pull.tip and not _is_a_push_of(workspace, tip, commit)))
    ):
        _follow(workspace, github, idea)
        return
    if pull and state == "CLOSED":
        github.change("reopen", pull.url)
    pull = None if state == "MERGED" else pull
    # A person's commits stay, under a merge that gives the branch the new candidate's tree.
    is_theirs = bool(pull and pull.has_persons_commits) or bool(
        tip and state != "MERGED" and not refs.is_own(repository, tip)
    )
    if tip and is_theirs:
        is_same = repository.tree_of(tip) == repository.tree_of(commit)
        pushed = tip if is_same else repository.merge_taking(commit, tip)
    else:
        pushed = commit
    if pushed != tip:
        github.push(pushed, branch, replacing=tip)
    title = repository.text("log", "-1", "--no-show-signature", "--format=%s", commit)
    if url := (pull.url if pull else github.find(branch)):
        github.change("edit", url, f"--title={title}", "--body-file", str(body))
    else:
        url = github.create(branch, title, body)
    reviews = pull.reviews if pull else ()
    ledger.append(
        ev.PullRequestUpdated(
            idea_id=idea.id, url=url, tip=pushed, has_persons_commits=is_theirs, reviews=reviews
        )
    )
    workspace.project.say(f"{idea.id}: its pull request is {url}")


def _is_a_push_of(workspace: Workspace, tip: str | None, commit: str) -> bool:
    """As when a push went through and what followed it failed. A deleted branch is pushed again."""
    return tip is None or (
        refs.is_own(workspace.repository, tip)
        and workspace.repository.tree_of(tip) == workspace.repository.tree_of(commit)
    )


def follow_pull_requests(project: Project) -> None:
    try:
        if not project.policy().promotion.forge:
            return
    except InputError:
        return
    with project.work_lock.held():
        github = GitHub(workspace := Workspace.of(project))
        upstream, faults = github.fetch(workspace.branch), []
        try:
            _catch_up(workspace, upstream)
        except RetryLater as fault:
            faults.append(fault)
        workspace = Workspace.of(project)
        with project.ledger.reading() as ledger:
            ideas = ledger.idea_states(
                "id IN (SELECT idea_id FROM events WHERE kind = ?)", ev.PullRequestUpdated.kind
            )
        for idea in ideas:
            if idea.pull and idea.pull.is_open and not idea.owed.landing:
                try:
                    _follow(workspace, github, idea)
                except NotAllowed:
                    continue  # The operator has just acted on it. The next look sees how it stands.
                except RetryLater as fault:
                    faults.append(fault)
        undo_ended_integrations(project)
    if faults:
        raise faults[0]


def _catch_up(workspace: Workspace, upstream: str | None) -> None:
    repository, branch, head = workspace.repository, workspace.branch, workspace.head
    # Left by a crash in the middle of the move, after which the files may be behind the branch.
    if (note := workspace.project.home / "catching-up").exists():
        landing.finish(repository, branch, *note.read_text().split())
        note.unlink()
    if upstream is None or repository.contains(head, upstream):
        return
    if not repository.contains(upstream, head):
        raise AskOperator(
            f"{branch} and origin's have both moved, so merges there go unseen; pull and push it"
        )
    write_whole(note, f"{head} {upstream}".encode())
    landing.fast_forward(repository, branch, head, upstream)
    note.unlink()


def _follow(workspace: Workspace, github: GitHub, idea: IdeaState) -> None:
    assert idea.pull
    state, merged_as = github.state(idea.pull.url)
    events = (
        _while_open(workspace, github, idea, idea.pull)
        if state == "OPEN"
        else _ended(workspace, idea, idea.pull, merged_as)
    )
    workspace.project.ledger.append(*events)
    if any(not isinstance(event, ev.PullRequestUpdated) for event in events):
        refs.withdraw(workspace.repository, idea.id)
        with workspace.project.ledger.reading() as ledger:
            workspace.project.say(f"{idea.id}: {ledger.idea_state(idea.id).reason}")


def _ended(
    workspace: Workspace, idea: IdeaState, pull: ev.PullRequestUpdated, merged_as: str | None
) -> list[ev.Event]:
    ended = pull.model_copy(update={"is_open": False})
    if idea.state is State.IMPLEMENTED:
        return [ended]
    if merged_as:
        # Until the branch here has it, it has not landed.
        repository = workspace.repository
        is_here = repository.resolve(f"{merged_as}^{{tree}}") and repository.contains(
            workspace.head, merged_as
        )
        return [ended, ev.MergedElsewhere(idea_id=idea.id, commit=merged_as)] if is_here else []
    if idea.state in (State.REJECTED, State.SUPERSEDED, State.ROLLED_BACK):
        return [ended]
    verdict = {"state": State.REJECTED, "category": Category.OPERATOR_REJECTION}
    return [
        ended,
        ev.IdeaEnded.model_validate(
            {"idea_id": idea.id, **verdict, "reason": "Its pull request was closed."}
        ),
    ]


def _while_open(
    workspace: Workspace, github: GitHub, idea: IdeaState, pull: ev.PullRequestUpdated
) -> list[ev.Event]:
    if idea.state in (State.REJECTED, State.SUPERSEDED, State.ROLLED_BACK) or _has_landed_upstream(
        workspace, idea
    ):
        github.change("close", pull.url, f"--comment={_news(idea)}")
        return [pull.model_copy(update={"is_open": False})]
    if idea.state is State.IMPLEMENTED:
        return []
    tip = github.fetch(refs.approval_branch(idea.id))
    if (
        tip
        and tip != pull.tip
        and not (idea.progress.commit and _is_a_push_of(workspace, tip, idea.progress.commit))
    ):
        taken = pull.model_copy(update={"tip": tip, "has_persons_commits": True})
        with suppress(InputError):
            return [taken, amendment_from(workspace, idea, tip)]
        return [taken]
    if reviews := list(github.new_reviews(pull.url, pull.reviews)):
        read = pull.model_copy(update={"reviews": (*pull.reviews, *(review.id for review in reviews))})
        note = clip(
            printable("\n\n".join(review.text for review in reviews if review.text)), _NOTE_CHARACTERS
        )
        # A builder starts from the base, and would lose what a person has pushed.
        return [read, ev.Retried(idea_id=idea.id, note=note)] if note and idea.buildable else [read]
    if (
        idea.state is State.ARTIFACT_BLOCKED
        and (told := sha256(f"{idea.attempts} {idea.reason}")) != pull.told
    ):
        github.change("comment", pull.url, f"--body={_news(idea)}")
        return [pull.model_copy(update={"told": told})]
    return []


def _has_landed_upstream(workspace: Workspace, idea: IdeaState) -> bool:
    """Approved here and pushed, as a commit that GitHub cannot tell for the pull request's own."""
    upstream = workspace.repository.resolve(f"refs/remotes/origin/{workspace.branch}")
    commit = idea.progress.commit if idea.state is State.IMPLEMENTED else None
    return bool(upstream and commit and workspace.repository.contains(upstream, commit))


def _news(idea: IdeaState) -> str:
    return f"{in_state('In Hiro, this', idea.state)}. {'' if idea.private else escaped(idea.reason)}".strip()
