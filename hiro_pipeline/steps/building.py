"""One attempt by the builder: up to five tries, each from a clean copy of the base."""

import time
from collections.abc import Sequence

from hiro_pipeline.builders.interface import Builder, BuildFolder, make_builder
from hiro_pipeline.gates.construction import Constructor
from hiro_pipeline.gates.registry import position
from hiro_pipeline.gates.rulings import construction_failure, no_edit, reason_for, redacted
from hiro_pipeline.lifecycle.events import TokensSpent
from hiro_pipeline.lifecycle.totals import day_of
from hiro_pipeline.project import Workspace
from hiro_pipeline.records.building import BuildTask, Proposal, Try
from hiro_pipeline.records.errors import RetryLater
from hiro_pipeline.records.ideas import Idea
from hiro_pipeline.records.packets import Construction, Origin
from hiro_pipeline.records.verdicts import PATCH_PROPOSED, Category, Judgement, Obstacle, all_clear, holds_in
from hiro_pipeline.sandbox.folders import scratch

# Asking again at once would only get the same answer, or use up the same hours.
_ENDS_THE_ATTEMPT = (Obstacle.GAVE_UP, Obstacle.BUILDER_TIMEOUT)
_TRIES_TO_CLEAR_A_DOUBT = 2


def first_task(
    workspace: Workspace, idea: Idea, notes: tuple[str, ...], *, repair: bool = False
) -> BuildTask:
    return BuildTask(
        title=idea.title,
        body=idea.body,
        raises=idea.raises,
        replay=idea.replay,
        public=workspace.suites.public or (),
        private=idea.private,
        needs_test=not (idea.replay or repair) and idea.evidence == "targeted" and idea.kind != "refactor",
        kind=idea.kind,
        repair=repair,
        notes=notes,
    )


def build(constructor: Constructor, task: BuildTask) -> Construction:
    """The try with the fewest doubts, or else the one that got furthest, with the record of them all."""
    workspace = constructor.workspace
    if workspace.policy.builder.kind == "command":
        workspace.ensure_consent(workspace.policy.builder)
    builder = make_builder(workspace.policy.builder)
    made: list[Construction] = []
    since_a_hold = 0
    while len(made) < workspace.policy.builder.tries and since_a_hold <= _TRIES_TO_CLEAR_A_DOUBT:
        try:
            made.append(latest := _one_try(constructor, builder, task))
        except RetryLater:
            # A candidate that a person could approve is not given up for an outage.
            if not since_a_hold:
                raise
            break
        spent = task.spent_meanings | set(latest.spent_meanings)
        task = task.model_copy(update={"tries": task.tries + latest.tries, "spent_meanings": spent})
        failure = construction_failure(latest)
        since_a_hold += bool(since_a_hold or failure is None)
        if _is_final(latest):
            break
        news = (
            failure.describe(private=constructor.idea.private)
            if failure
            else f"held, as {reason_for(redacted(latest.gates, private=constructor.idea.private))}"
        )
        # Giving up ends the attempt, which says so itself.
        if not (failure and failure.obstacle is Obstacle.GAVE_UP):
            workspace.project.say(f"  try {len(made)}: {news}")
        insists = failure is None and any(earlier.tree == latest.tree for earlier in made[:-1])
        if (
            insists
            or (failure and failure.obstacle in _ENDS_THE_ATTEMPT)
            or _took_a_whole_budget(workspace, task)
        ):
            break
    meanings = tuple(meaning for construction in made for meaning in construction.spent_meanings)
    return _best_of(made).model_copy(update={"tries": task.tries, "spent_meanings": meanings})


def _is_final(made: Construction) -> bool:
    failure = construction_failure(made)
    return failure.category is Category.SAFETY_REJECTION if failure else not holds_in(made.gates)


def _best_of(made: Sequence[Construction]) -> Construction:
    if _is_final(made[-1]):
        return made[-1]
    if held := [one for one in made if all_clear(one.gates)]:
        return min(held, key=lambda one: len(holds_in(one.gates)))
    return max(reversed(made), key=lambda one: position(one.gates[-1].name))


def _one_try(constructor: Constructor, builder: Builder, task: BuildTask) -> Construction:
    workspace, started = constructor.workspace, time.monotonic()
    _ensure_budget(workspace)
    with scratch() as folder:
        workspace.base.copy_to(folder / "tree")
        carried = tuple(file.relative_to(workspace.root).as_posix() for file in workspace.carried)
        place = BuildFolder(folder / "tree", workspace.base, workspace.runner, carried, workspace.project.say)
        proposal = builder.propose(task, place)
        _count_tokens(workspace, constructor.idea, proposal)
        if proposal.obstacle:
            made = constructor.refusal(
                Origin.BUILDER, Judgement.failed(proposal.summary).named(PATCH_PROPOSED)
            )
        else:
            proposals = [*(earlier.proposal for earlier in task.tries), proposal]
            made = constructor.trying(proposals).folder(folder / "tree", task.spent_meanings)
    if made.gates[-1].name == PATCH_PROPOSED and not proposal.obstacle:
        proposal = proposal.model_copy(update={"obstacle": no_edit(made), "summary": made.gates[-1].reason})
    seconds = time.monotonic() - started
    record = Try(proposal=proposal, diff=made.diff, meaning=made.meaning, gates=made.gates, seconds=seconds)
    return workspace.secrets.record(made.model_copy(update={"summary": proposal.summary, "tries": (record,)}))


def _ensure_budget(workspace: Workspace) -> None:
    if budget := workspace.policy.builder.daily_tokens:
        with workspace.project.ledger.reading() as ledger:
            spent = ledger.pipeline().tokens.get(day_of(workspace.project.clock()), 0)
        if spent >= budget:
            raise RetryLater(
                f"today's token budget is spent ({spent:,} of {budget:,}); it renews at midnight UTC"
            )


def _took_a_whole_budget(workspace: Workspace, task: BuildTask) -> bool:
    """Begun again tomorrow, such an attempt would run out at the same place, and so on every day."""
    budget = workspace.policy.builder.daily_tokens
    return budget is not None and sum(made.proposal.tokens for made in task.tries) >= budget


def _count_tokens(workspace: Workspace, idea: Idea, proposal: Proposal) -> None:
    if proposal.tokens:
        workspace.project.ledger.append(TokensSpent(idea_id=idea.id, tokens=proposal.tokens))
