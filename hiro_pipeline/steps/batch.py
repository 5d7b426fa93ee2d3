"""Landing several approved patches in one move of the branch.

Each is proven on those before it, and becomes a commit of its own. The long runs, of the suites and the
canary's tests, are made once, on the last of those commits. If they find anything, the batch is halved, until
a patch is left alone and takes the usual steps.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from hiro_pipeline.gates.construction import Constructor
from hiro_pipeline.gates.context import GateContext
from hiro_pipeline.gates.lineage import gaps_in
from hiro_pipeline.gates.registry import GateStage, ask
from hiro_pipeline.gates.regression import SuiteTrials
from hiro_pipeline.gates.replay.gate import reproduce
from hiro_pipeline.gates.rulings import reason_for, redacted
from hiro_pipeline.gates.stages import checkpoint, evaluate
from hiro_pipeline.git import landing
from hiro_pipeline.git.additions import rebinds
from hiro_pipeline.git.signing import commit_for_a_branch
from hiro_pipeline.git.trees import changes_between, merged
from hiro_pipeline.lifecycle import events as ev
from hiro_pipeline.lifecycle.idea_state import IdeaState
from hiro_pipeline.lifecycle.machine import fold
from hiro_pipeline.project import Workspace
from hiro_pipeline.records.errors import Tampering
from hiro_pipeline.records.ideas import Idea
from hiro_pipeline.records.layout import Role
from hiro_pipeline.records.packets import CanaryReceipt, Candidate, Origin, Report
from hiro_pipeline.records.verdicts import Evaluation, GateResult, all_clear, holds_in
from hiro_pipeline.steps.commit_message import commit_message
from hiro_pipeline.steps.construct import freeze
from hiro_pipeline.steps.promote import ensure_still_wanted, verify_the_record


@dataclass(frozen=True)
class BatchMember:
    state: IdeaState
    idea: Idea
    candidate: Candidate
    frozen: ev.CandidateFrozen


def land_batch(workspace: Workspace, ideas: Sequence[IdeaState]) -> None:
    verify_the_record(workspace.project, ideas)
    workspace.ensure_ready()
    members = list(_stacked(workspace, ideas))
    joined = {member.state.id for member in members} if len(members) > 1 else set()
    # The label sorts them last, so each is then tried on what has landed.
    _label(workspace, {idea.id: f"alone {idea.id}" for idea in ideas if idea.id not in joined})
    if joined and (doubt := _test_and_land(workspace, members)):
        workspace.ensure_ready()
        workspace.project.say(
            f"The batch is split, as {reason_for(redacted(doubt, private=_any_private(members)))}"
        )
        halves = ["0" if place < len(members) // 2 else "1" for place in range(len(members))]
        _label(
            workspace,
            {
                one.state.id: one.state.progress.batch + half
                for one, half in zip(members, halves, strict=True)
            },
        )


def _label(workspace: Workspace, labels: dict[str, str]) -> None:
    workspace.project.ledger.append(
        *(ev.BatchSplit(idea_id=name, label=label) for name, label in labels.items())
    )


def _any_private(members: Sequence[BatchMember]) -> bool:
    return any(member.idea.private for member in members)


def _stacked(workspace: Workspace, ideas: Sequence[IdeaState]) -> Iterator[BatchMember]:
    tip = workspace.head
    for state in ideas:
        with replace(workspace, head=tip, stacked=tip != workspace.head) as on_tip:
            if member := _proven(on_tip, state):
                yield member
                tip = member.candidate.commit or tip


def _proven(workspace: Workspace, state: IdeaState) -> BatchMember | None:
    """None for one that must go alone. A hold, a repair and an experiment have evidence of their own."""
    project, repository = workspace.project, workspace.repository
    idea, approved = project.idea(state), project.packets.evidence(state.progress).candidate
    assert approved
    tree = merged(repository, workspace.head, approved.patch)
    if tree is None or state.approval or state.repair or idea.evidence == "superiority":
        return None
    # The batch's own run cannot see that it weakens a test which an earlier member brought.
    tests = workspace.runner.layout.select(changes_between(repository, workspace.head, tree), Role.TEST)
    if any(change.is_python and rebinds(change.before, change.after) for change in tests):
        return None
    if (incident := reproduce(workspace.runner, workspace.base, idea)).blocks:
        return None
    project.say(f"  {state.id}: does it still fix anything?")
    made = Constructor(workspace, idea).tree(tree, Origin.REAPPLIED, state.memory.quarantined)
    if not all_clear(made.gates) or holds_in(made.gates):
        return None
    made = made.model_copy(update={"gates": (incident, *made.gates), "summary": approved.summary})
    return BatchMember(state, idea, *freeze(workspace, state, made))


def _test_and_land(workspace: Workspace, members: Sequence[BatchMember]) -> tuple[GateResult, ...]:
    """Gives the gates' answers where they keep the batch from landing."""
    project, repository, last = workspace.project, workspace.repository, members[-1]
    assert last.candidate.tree
    project.say("  Do they break anything?")
    changes = changes_between(repository, workspace.head, last.candidate.tree)
    # A later patch may have moved the lines of an earlier one, so only functions are taken as run.
    places = (place for member in members for place in member.candidate.proof.reached)
    reached = {place for place in places if not place.rpartition(":")[2].isdigit()}
    context = GateContext(workspace, last.idea, changes, reached=reached)
    evaluation = evaluate(context)
    if not all_clear(evaluation.gates) or evaluation.excused or holds_in(evaluation.gates):
        return evaluation.gates
    events, commit, commits = [], workspace.head, []
    for member in members:
        gates = checkpoint(context.for_idea(member.idea, sharing=SuiteTrials)).gates
        if not all_clear(gates) or holds_in(gates):
            return gates
        events += (story := _evidence(workspace, member, members, evaluation, gates))
        commits.append(commit := _commit(workspace, member, story, commit))
    landing.ensure_room(repository, workspace.branch, workspace.head, commit)
    with workspace.exported(commit) as tree:
        on_the_commit = GateContext(workspace, last.idea, changes, excused=evaluation.excused, commit=tree)
        *_, suite = ask(GateStage.PROMOTION, on_the_commit)
    if suite.blocks:
        return (suite,)
    with project.ledger.writing() as ledger:
        for member in members:
            ensure_still_wanted(ledger, member.state)
        ledger.append(*events)
        for member, own in zip(members, commits, strict=True):
            ledger.append(
                ev.LandingStarted(idea_id=member.state.id, commit=own, full_suite=suite, onto=workspace.head)
            )
    # Whether or not it moves, each landing is then reconciled against git.
    landing.fast_forward(repository, workspace.branch, workspace.head, commit)
    return ()


def _evidence(
    workspace: Workspace,
    member: BatchMember,
    batch: Sequence[BatchMember],
    evaluation: Evaluation,
    checkpoint_zero: tuple[GateResult, ...],
) -> list[ev.Event]:
    """The events that the usual steps would have written."""
    freeze_packet, now, name = workspace.project.packets.freeze, workspace.project.clock(), member.state.id
    isolation = workspace.runner.sandbox.isolation
    report = freeze_packet(
        Report(
            **dict(evaluation),
            candidate=member.frozen.packet,
            base_commit=member.frozen.base,
            suites=workspace.suites_digest,
            policy=workspace.policy,
            tested_with=tuple(other.state.id for other in batch if other is not member),
            finished_at=now,
            isolation=isolation,
        )
    )
    receipt = CanaryReceipt(
        report=report,
        minute=0,
        waited_since=now,
        started_at=now,
        gates=checkpoint_zero,
        finished_at=now,
        isolation=isolation,
    )
    return [
        ev.StaleRevisionRequeued(
            idea_id=name, reason="The approved patch goes through the gates again, in a batch.", counts=False
        ),
        ev.AttemptStarted(idea_id=name, builder=workspace.builder.fingerprint),
        member.frozen,
        ev.CandidateEvaluated(idea_id=name, packet=report, cleared=True),
        ev.CandidateIntegrated(idea_id=name, waits=(0,), stacks=True),
        ev.CheckpointRun(idea_id=name, packet=freeze_packet(receipt), cleared=True),
    ]


def _commit(workspace: Workspace, member: BatchMember, events: Sequence[ev.Event], parent: str) -> str:
    """The governor's commit, once the evidence is seen to be whole."""
    state, now = member.state, workspace.project.clock()
    for event in events:
        state = fold(state, ev.Entry(0, now, event))
    evidence = workspace.project.packets.evidence(state.progress)
    if gaps := list(gaps_in(evidence, state)):
        raise Tampering(f"the evidence on {state.id} is not whole: {'; '.join(gaps)}")
    assert member.candidate.tree
    message = workspace.secrets.prose(commit_message(member.idea, state, evidence))
    return commit_for_a_branch(workspace.repository, member.candidate.tree, parent, message, now)
