"""Investigating an idea on the branch head, and freezing a candidate for it."""

from hiro_pipeline.domain.building import Brief
from hiro_pipeline.domain.events import AttemptStarted, CandidateFrozen, Submitted
from hiro_pipeline.domain.packets import Candidate, Construction, Origin
from hiro_pipeline.domain.standing import Standing
from hiro_pipeline.domain.states import State
from hiro_pipeline.domain.verdicts import Gate, Outcome
from hiro_pipeline.evidence.incident import reproduce
from hiro_pipeline.repository.drafts import merged
from hiro_pipeline.stages.bench import Bench, bench_at, ensure_ready, exported
from hiro_pipeline.stages.building import build, first_brief
from hiro_pipeline.stages.integrate import candidate_commit
from hiro_pipeline.stages.outcomes import conclude
from hiro_pipeline.stages.proving import Prover
from hiro_pipeline.stages.site import Site
from hiro_pipeline.supervision.failures import construction_failure
from hiro_pipeline.supervision.reflection import reflect
from hiro_pipeline.supervision.repairs import endings
from hiro_pipeline.supervision.setbacks import superseded


def construct(site: Site, idea: Standing) -> None:
    harness = site.harness
    ensure_ready(site)
    with harness.ledger.writing() as book:
        # A build that was cut short is redone under the same number.
        if idea.state is State.RETRYING:
            book.append(AttemptStarted(idea_id=idea.id, builder=site.builder.fingerprint))
        submitted = book.submission(idea)
    with bench_at(site) as bench:
        construction = _construction(bench, idea, submitted)
        isolation = bench.lab.sandbox.isolation
    if construction is None:
        harness.ledger.append(superseded(idea.id, f"Another commit on {site.branch} has fixed it."))
        harness.say(f"{idea.id}: superseded, as another commit has fixed it")
        return
    finished = harness.clock()
    candidate = Candidate(
        **dict(construction),
        idea_id=idea.id,
        attempt=idea.attempt,
        strategy=idea.strategy,
        builder_fingerprint=site.builder.fingerprint,
        commit=construction.tree and candidate_commit(site, idea, construction.tree, finished),
        finished_at=finished,
        isolation=isolation,
    )
    failure = construction_failure(candidate)
    frozen = CandidateFrozen(
        idea_id=idea.id,
        packet=harness.packets.freeze(candidate),
        base=site.head,
        origin=candidate.origin,
        cleared=failure is None,
        contrast=candidate.proof.contrast,
    )
    conclude(site, idea, candidate, failure, frozen)


def _construction(bench: Bench, idea: Standing, submitted: Submitted) -> Construction | None:
    """None where the branch has come by a fix some other way."""
    prover = Prover(bench, submitted.idea, repair=idea.repair is not None)
    incident = reproduce(bench.lab, bench.base, submitted.idea)
    if incident.outcome is Outcome.FAIL and idea.reproduced_at == bench.site.head:
        incident = Gate.INCIDENT_REPRODUCES.passed("it failed on this revision before, though not this time")
    elif incident.outcome is Outcome.FAIL and (idea.reproduced_at or _failed_on_arrival(bench, submitted)):
        return None
    if incident.blocks:
        return prover.refusal(Origin.NOTHING, incident)
    if idea.to_reapply:
        made = _reapplied(prover, idea, idea.to_reapply)
    elif submitted.patch is not None and idea.patch_is_due:
        made = prover.patch(submitted.patch, idea.quarantined)
    else:
        made = build(prover, _brief(prover, idea))
    return made and made.model_copy(update={"gates": (incident, *made.gates)})


def _failed_on_arrival(bench: Bench, submitted: Submitted) -> bool:
    site, revision = bench.site, submitted.revision
    if (
        revision is None
        or revision == site.head
        or not site.harness.repository.resolve(f"{revision}^{{tree}}")
    ):
        return False
    with exported(site, revision) as earlier:
        return reproduce(bench.lab, earlier, submitted.idea).outcome is Outcome.PASS


def _reapplied(prover: Prover, idea: Standing, digest: str) -> Construction | None:
    site = prover.bench.site
    repository, earlier = site.harness.repository, site.harness.packets.read(digest, Candidate)
    tree = merged(repository, site.head, earlier.patch)
    if tree == repository.tree_of(site.head):
        return None
    if tree:
        return prover.tree(tree, Origin.REAPPLIED).model_copy(update={"summary": earlier.summary})
    if idea.buildable:
        return build(prover, _brief(prover, idea))
    conflict = Gate.PATCH_APPLIES.failed(f"the patch conflicts with newer commits on {site.branch}")
    return prover.refusal(Origin.REAPPLIED, conflict).model_copy(update={"patch": earlier.patch})


def _brief(prover: Prover, idea: Standing) -> Brief:
    site = prover.bench.site
    packets, notes = site.harness.packets, idea.notes
    if idea.repair:
        with site.harness.ledger.reading() as book:
            notes += endings(book.named(set(book.pipeline().repairs[idea.repair.lineage]) - {idea.id}))
    failed = [(one.failure, packets.read(one.candidate, Candidate)) for one in idea.setbacks if one.candidate]
    history = {
        "replay": (*prover.idea.replay, *(prover.idea.peers[peer] for peer in idea.disclosed_peers)),
        "strategy": idea.strategy,
        "reflections": reflect(failed),
        "spent_meanings": frozenset(idea.spent_meanings + idea.quarantined),
    }
    return first_brief(site, prover.idea, notes, repair=prover.repair).model_copy(update=history)
