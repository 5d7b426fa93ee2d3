"""The governor: the only code that moves the branch forward. It trusts no caller."""

from functools import reduce

from hiro_pipeline.domain.errors import Refusal, Tampering
from hiro_pipeline.domain.events import ApprovalRequested, Duty, LandingAbandoned, LandingStarted
from hiro_pipeline.domain.privacy import discreet
from hiro_pipeline.domain.standing import Standing
from hiro_pipeline.domain.states import State
from hiro_pipeline.domain.verdicts import Gate, GateResult, Outcome
from hiro_pipeline.evidence.full_suite import full_suite
from hiro_pipeline.gates.lineage import Dossier, gaps_in, may_land
from hiro_pipeline.ledger.audit import audit
from hiro_pipeline.repository import landing, refs
from hiro_pipeline.stages.aftercare import record_promotion
from hiro_pipeline.stages.bench import bench_at, ensure_ready, exported, frozen_tree
from hiro_pipeline.stages.commit_message import commit_message
from hiro_pipeline.stages.harness import Harness
from hiro_pipeline.stages.outcomes import conclude
from hiro_pipeline.stages.site import Site
from hiro_pipeline.stages.staleness import requeue
from hiro_pipeline.supervision.failures import failure_of
from hiro_pipeline.supervision.idea_fold import fold
from hiro_pipeline.supervision.rulings import reason_for


def govern(site: Site, idea: Standing) -> None:
    harness, repository = site.harness, site.harness.repository
    _verify_the_record(harness, idea)
    dossier = harness.packets.dossier(idea.work)
    assert dossier.candidate
    if gaps := list(gaps_in(dossier, idea)):
        refusal = Gate.FULL_SUITE.answer(Outcome.ERROR, f"the evidence is not whole: {'; '.join(gaps)}")
        conclude(site, idea, dossier.candidate, failure_of([refusal]))
        return
    message = site.secrets.prose(commit_message(harness.idea(idea), idea.work, dossier))
    commit = repository.commit(
        frozen_tree(site, dossier.candidate), site.head, message, dossier.receipts[-1].finished_at
    )
    lands = may_land(dossier, idea, site.policy.promotion)
    if lands:
        landing.ensure_room(repository, site.branch, site.head, commit)
    # The very commit that waited for approval has been through the full suite already.
    is_tested = idea.state is State.AWAITING_APPROVAL and commit == idea.work.commit
    suite = None if is_tested else _full_suite(site, commit, dossier)
    if suite and suite.blocks:
        conclude(site, idea, dossier.candidate, failure_of([suite]))
    elif lands:
        _land(site, idea, commit, suite)
    else:
        assert suite
        _offer(site, idea, commit, suite, dossier)


def _verify_the_record(harness: Harness, idea: Standing) -> None:
    if faults := audit(harness.ledger, harness.packets, qualifications=False).faults:
        raise Tampering(f"nothing is promoted while {faults[0]}; see `hiro verify`")
    with harness.ledger.reading() as book:
        first, *rest = book.history([idea])
        if reduce(fold, rest, fold(None, first)) != book.standing(idea.id):
            raise Tampering(f"the ledger's summary of {idea.id} does not follow from its events")


def _full_suite(site: Site, commit: str, dossier: Dossier) -> GateResult:
    assert dossier.report
    ensure_ready(site)
    with bench_at(site) as bench, exported(site, commit) as tree:
        return full_suite(bench.lab, bench.base, tree, dossier.report.excused, bench.baselines)


def _land(site: Site, idea: Standing, commit: str, suite: GateResult | None) -> None:
    harness = site.harness
    with harness.ledger.writing() as book:
        # The suite took a while. From this event on, the ledger refuses the operator's actions on the idea.
        pipeline, now = book.pipeline(), book.standing(idea.id)
        if pipeline.paused or pipeline.breaker or (now.state, now.approved) != (idea.state, idea.approved):
            raise Refusal(f"the operator stopped the promotion of {idea.id}")
        book.append(LandingStarted(idea_id=idea.id, commit=commit, full_suite=suite))
    if landing.fast_forward(harness.repository, site.branch, site.head, commit):
        record_promotion(site, idea, commit)
    else:
        harness.ledger.append(LandingAbandoned(idea_id=idea.id))
        requeue(site, idea, f"{site.branch} moved")


def _offer(site: Site, idea: Standing, commit: str, suite: GateResult, dossier: Dossier) -> None:
    hold = reason_for(discreet(dossier.gates, private=idea.private)) if dossier.holds else ""
    harness, branch = site.harness, refs.approval_branch(idea.id)
    duties = (Duty.PUBLISH,) if site.policy.promotion.publish else ()
    with harness.ledger.writing() as book:
        # In this order, no branch is made for an idea that the operator ended while the suite ran.
        book.append(
            ApprovalRequested(
                idea_id=idea.id, commit=commit, branch=branch, full_suite=suite, duties=duties, hold=hold
            )
        )
        refs.offer(harness.repository, idea.id, commit)
    harness.say(f"{idea.id}: awaiting approval on the branch {branch}" + (f", as {hold}" if hold else ""))
