"""The governor: the only code that moves the branch forward. It trusts no caller."""

from collections.abc import Sequence
from functools import reduce

from hiro_pipeline.gates.context import GateContext
from hiro_pipeline.gates.lineage import gaps_in, may_land
from hiro_pipeline.gates.registry import GateStage, ask
from hiro_pipeline.gates.rulings import failure_of, reason_for, redacted
from hiro_pipeline.git import landing, refs
from hiro_pipeline.git.signing import commit_for_a_branch
from hiro_pipeline.ledger.audit import audit
from hiro_pipeline.ledger.tables import LedgerReader
from hiro_pipeline.lifecycle.events import ApprovalRequested, Duty, LandingAbandoned, LandingStarted, State
from hiro_pipeline.lifecycle.idea_state import IdeaState
from hiro_pipeline.lifecycle.machine import fold
from hiro_pipeline.lifecycle.scheduler import Staleness
from hiro_pipeline.project import Project, Workspace
from hiro_pipeline.records.errors import NotAllowed, Tampering
from hiro_pipeline.records.ideas import Idea
from hiro_pipeline.records.packets import Evidence
from hiro_pipeline.records.privacy import names_an_input
from hiro_pipeline.records.verdicts import FULL_SUITE, GateResult, Judgement, Outcome
from hiro_pipeline.steps.commit_message import commit_message
from hiro_pipeline.steps.outcomes import conclude
from hiro_pipeline.steps.staleness import requeue
from hiro_pipeline.steps.watch import record_promotion


def govern(workspace: Workspace, idea: IdeaState) -> None:
    project, repository = workspace.project, workspace.repository
    verify_the_record(project, [idea])
    evidence = project.packets.evidence(idea.progress)
    assert evidence.candidate
    if gaps := list(gaps_in(evidence, idea)):
        refusal = Judgement.of(Outcome.ERROR, f"the evidence is not whole: {'; '.join(gaps)}").named(
            FULL_SUITE
        )
        conclude(workspace, idea, evidence.candidate, failure_of([refusal]))
        return
    message = workspace.secrets.prose(commit_message(project.idea(idea), idea, evidence))
    tree, moment = workspace.frozen_tree(evidence.candidate), evidence.receipts[-1].finished_at
    commit = commit_for_a_branch(repository, tree, workspace.head, message, moment, idea.progress.commit)
    lands = may_land(evidence, idea, project.idea(idea).kind, workspace.policy.promotion)
    if lands:
        landing.ensure_room(repository, workspace.branch, workspace.head, commit)
    # The very commit that waited for approval has been through the full suite already.
    is_tested = idea.state is State.AWAITING_APPROVAL and commit == idea.progress.commit
    suite = None if is_tested else _full_suite(workspace, project.idea(idea), commit, evidence)
    if suite and suite.blocks:
        conclude(workspace, idea, evidence.candidate, failure_of([suite]))
    elif lands:
        _land(workspace, idea, commit, suite)
    else:
        assert suite
        _offer(workspace, idea, commit, suite, evidence)


def verify_the_record(project: Project, ideas: Sequence[IdeaState]) -> None:
    if faults := audit(project.ledger, project.packets, qualifications=False).faults:
        raise Tampering(f"nothing is promoted while {faults[0]}; see `hiro verify`")
    with project.ledger.reading() as ledger:
        for idea in ideas:
            first, *rest = ledger.history([idea])
            if reduce(fold, rest, fold(None, first)) != ledger.idea_state(idea.id):
                raise Tampering(f"the ledger's summary of {idea.id} does not follow from its events")


def ensure_still_wanted(ledger: LedgerReader, idea: IdeaState) -> None:
    """The suite took a while. Once the landing is on record, the ledger refuses the operator's actions."""
    pipeline, now = ledger.pipeline(), ledger.idea_state(idea.id)
    if pipeline.paused or pipeline.breaker or (now.state, now.approved) != (idea.state, idea.approved):
        raise NotAllowed(f"the operator stopped the promotion of {idea.id}")


def _full_suite(workspace: Workspace, idea: Idea, commit: str, evidence: Evidence) -> GateResult:
    assert evidence.candidate and evidence.report
    workspace.ensure_ready()
    with workspace.exported(commit) as tree:
        changes = workspace.changes_of(evidence.candidate)
        context = GateContext(workspace, idea, changes, excused=evidence.report.excused, commit=tree)
        return [*ask(GateStage.PROMOTION, context)][-1]


def _land(workspace: Workspace, idea: IdeaState, commit: str, suite: GateResult | None) -> None:
    project = workspace.project
    with project.ledger.writing() as ledger:
        ensure_still_wanted(ledger, idea)
        ledger.append(LandingStarted(idea_id=idea.id, commit=commit, full_suite=suite))
    if landing.fast_forward(project.repository, workspace.branch, workspace.head, commit):
        record_promotion(workspace, idea, commit)
    else:
        project.ledger.append(LandingAbandoned(idea_id=idea.id))
        requeue(workspace, idea, Staleness.BRANCH)


def _offer(workspace: Workspace, idea: IdeaState, commit: str, suite: GateResult, evidence: Evidence) -> None:
    hold = reason_for(redacted(evidence.gates, private=idea.private)) if evidence.holds else ""
    project, branch = workspace.project, refs.approval_branch(idea.id)
    assert evidence.candidate
    promotion = workspace.policy.promotion
    may_publish = (promotion.publish or promotion.forge) and not names_an_input(evidence.candidate)
    duties = (Duty.PUBLISH,) if may_publish else ()
    with project.ledger.writing() as ledger:
        # In this order, no branch is made for an idea that the operator ended while the suite ran.
        ledger.append(
            ApprovalRequested(
                idea_id=idea.id, commit=commit, branch=branch, full_suite=suite, duties=duties, hold=hold
            )
        )
        refs.offer(project.repository, idea.id, commit, idea.amendment.commit)
    project.say(f"{idea.id}: awaiting approval on the branch {branch}" + (f", as {hold}" if hold else ""))
