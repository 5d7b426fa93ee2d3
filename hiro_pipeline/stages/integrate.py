"""Putting a candidate on a ref of its own for the length of its canary."""

from hiro_pipeline.domain.events import CandidateIntegrated
from hiro_pipeline.domain.standing import Standing
from hiro_pipeline.domain.states import State
from hiro_pipeline.gates.lineage import checkpoint_minutes, waits_before
from hiro_pipeline.repository import refs
from hiro_pipeline.stages.bench import frozen_tree
from hiro_pipeline.stages.harness import Harness
from hiro_pipeline.stages.site import Site


def candidate_commit(site: Site, idea: Standing, tree: str, frozen_at: float) -> str:
    return site.harness.repository.commit(tree, site.head, f"Candidate for {idea.id}", frozen_at)


def integrate(site: Site, idea: Standing) -> None:
    """The commit is the same however often it is made, so an interrupted integration just runs again."""
    harness = site.harness
    candidate = harness.packets.dossier(idea.work).candidate
    assert candidate
    commit = candidate_commit(site, idea, frozen_tree(site, candidate), candidate.finished_at)
    refs.point(harness.repository, refs.integration_ref(idea.id), commit)
    waits = waits_before(checkpoint_minutes(site.policy.canary.minutes, approved=idea.approved))
    harness.ledger.append(CandidateIntegrated(idea_id=idea.id, waits=waits))


def undo_ended_integrations(harness: Harness) -> None:
    if not (integrated := refs.integrated(harness.repository)):
        return
    with harness.ledger.reading() as book:
        ideas = book.named(integrated)
    for idea in ideas:
        if idea.state not in (State.EVALUATING, State.CANARY):
            refs.drop(harness.repository, refs.integration_ref(idea.id))
