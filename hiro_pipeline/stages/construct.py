"""Investigating an idea on the branch head, and freezing a candidate for it."""

import os

from hiro_pipeline.domain.building import Brief
from hiro_pipeline.domain.events import Amended, AttemptStarted, CandidateFrozen, FixStands, Submitted
from hiro_pipeline.domain.layout import Role
from hiro_pipeline.domain.packets import Candidate, Construction, Origin
from hiro_pipeline.domain.standing import Standing
from hiro_pipeline.domain.states import State
from hiro_pipeline.domain.verdicts import Gate, Outcome
from hiro_pipeline.evidence.incident import reproduce
from hiro_pipeline.ledger.book import Book
from hiro_pipeline.repository.drafts import changes_between, draft, merged
from hiro_pipeline.stages.bench import Bench, bench_at, ensure_ready, exported
from hiro_pipeline.stages.building import build, first_brief
from hiro_pipeline.stages.integrate import candidate_commit
from hiro_pipeline.stages.outcomes import conclude
from hiro_pipeline.stages.proving import Prover
from hiro_pipeline.stages.relapse import is_undone
from hiro_pipeline.stages.site import Site
from hiro_pipeline.supervision.failures import construction_failure
from hiro_pipeline.supervision.reflection import reflect
from hiro_pipeline.supervision.repairs import endings
from hiro_pipeline.supervision.setbacks import superseded
from hiro_pipeline.supervision.withholding import fit_to_show, keys_of


def construct(site: Site, idea: Standing) -> None:
    harness = site.harness
    ensure_ready(site)
    with harness.ledger.writing() as book:
        # A build that was cut short is redone under the same number.
        if idea.state is State.RETRYING:
            book.append(AttemptStarted(idea_id=idea.id, builder=site.builder.fingerprint))
        # A report may have changed the idea since this step was planned.
        book.append(*_without_held_out(site, book, book.standing(idea.id)))
        idea = book.standing(idea.id)
        submitted = book.submission(idea)
    with bench_at(site) as bench:
        construction = _construction(bench, idea, submitted)
        isolation = bench.lab.sandbox.isolation
    if construction is None and (commit := _promotion_on_the_branch(site, idea)):
        reason = f"Its fix, {commit[:10]}, still holds on {site.branch}."
        harness.ledger.append(FixStands(idea_id=idea.id, reason=reason))
        harness.say(f"{idea.id}: {reason}")
        return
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
        version=idea.version,
    )
    conclude(site, idea, candidate, failure, frozen)


def _without_held_out(site: Site, book: Book, idea: Standing) -> list[Amended]:
    """The held-out suite may have grown since the idea arrived, or have been unreadable then."""
    if not idea.buildable:
        return []
    held_out, submitted = keys_of(site.suites.held_out or ()), book.submission(idea)
    shown = fit_to_show(submitted.idea, held_out, has_patch=submitted.patch is not None)
    if shown is None:
        return []
    site.harness.say(f"{idea.id}: {shown.news}")
    return [Amended(idea_id=idea.id, idea=shown.idea, reason=shown.news, patch_only=shown.patch_only)]


def _promotion_on_the_branch(site: Site, idea: Standing) -> str | None:
    repository, commit = site.harness.repository, idea.promotion.commit if idea.promotion else None
    return (
        commit
        if commit and repository.resolve(f"{commit}^{{tree}}") and repository.contains(site.head, commit)
        else None
    )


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
    if idea.earlier_fix and not submitted.idea.replay and not is_undone(bench, idea.earlier_fix):
        return None
    if earlier := idea.to_reapply or (idea.patch_is_due and idea.earlier_fix):
        made = _reapplied(prover, idea, earlier, submitted.patch or b"")
    elif submitted.patch is not None and (idea.patch_is_due or not idea.buildable):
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


def _reapplied(prover: Prover, idea: Standing, digest: str, supplied: bytes) -> Construction | None:
    site = prover.bench.site
    repository, earlier = site.harness.repository, site.harness.packets.read(digest, Candidate)
    tree = merged(repository, site.head, earlier.patch)
    is_there = tree == repository.tree_of(site.head)
    if is_there and not (prover.idea.replay or idea.earlier_fix):
        return None
    if tree and not is_there:
        tree = (
            _without_builders_tests(prover, tree, supplied) if idea.private and prover.idea.replay else tree
        )
        return prover.tree(tree, Origin.REAPPLIED, idea.quarantined).model_copy(
            update={"summary": earlier.summary}
        )
    if idea.buildable:
        return build(prover, _brief(prover, idea))
    obstacle = Gate.PATCH_APPLIES.failed(
        f"{site.branch} holds the patch already, and has the bug all the same"
        if is_there
        else f"the patch conflicts with newer commits on {site.branch}"
    )
    return prover.refusal(Origin.REAPPLIED, obstacle).model_copy(update={"patch": earlier.patch})


def _without_builders_tests(prover: Prover, tree: str, supplied: bytes) -> str:
    """Written before the idea became private, they would take its replay into the commit."""
    site, layout = prover.bench.site, prover.bench.lab.layout
    changes = changes_between(site.harness.repository, site.head, tree)
    with draft(site.harness.repository, site.head) as index:
        index.take_changes(
            change
            for change in changes
            if layout.role_of(change) is not Role.TEST or os.fsencode(change.path) in supplied
        )
        return index.tree()


def _brief(prover: Prover, idea: Standing) -> Brief:
    site = prover.bench.site
    packets, notes = site.harness.packets, idea.notes
    if idea.repair:
        with site.harness.ledger.reading() as book:
            notes += endings(book.named(set(book.pipeline().repairs[idea.repair.lineage]) - {idea.id}))
    failed = [(one.failure, packets.read(one.candidate, Candidate)) for one in idea.setbacks if one.candidate]
    held_out = keys_of(site.suites.held_out or ())
    disclosed = (prover.idea.peers[peer] for peer in idea.disclosed_peers)
    history = {
        "replay": (*prover.idea.replay, *(case for case in disclosed if case.key() not in held_out)),
        "strategy": idea.strategy,
        "reflections": reflect(failed),
        "spent_meanings": frozenset(idea.spent_meanings + idea.quarantined),
    }
    return first_brief(site, prover.idea, notes, repair=prover.repair).model_copy(update=history)
