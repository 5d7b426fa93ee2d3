"""What becomes of evidence when the branch, the cases or the gates change under it."""

from hiro_pipeline.domain.events import StaleRevisionRequeued
from hiro_pipeline.domain.packets import Candidate
from hiro_pipeline.domain.standing import Standing
from hiro_pipeline.domain.states import State
from hiro_pipeline.repository import refs
from hiro_pipeline.repository.drafts import merged
from hiro_pipeline.stages.site import Site
from hiro_pipeline.supervision.setbacks import superseded


def requeue_if_stale(site: Site, idea: Standing) -> bool:
    dossier = site.harness.packets.dossier(idea.work)
    if idea.work.base != site.head:
        requeue(site, idea, f"{site.branch} moved")
    elif dossier.report and dossier.report.suites != site.suites_digest:
        requeue(site, idea, "A case suite changed")
    elif dossier.lacks_a_gate:
        requeue(site, idea, "Hiro has a new gate")
    else:
        return False
    return True


def requeue(site: Site, idea: Standing, cause: str) -> None:
    reason = f"{cause}, so its patch goes through the gates again."
    site.harness.ledger.append(StaleRevisionRequeued(idea_id=idea.id, reason=reason))
    site.harness.say(f"{idea.id}: {reason}")


def supersede_merged(site: Site) -> None:
    """Close the ideas awaiting approval that a person has merged, squashed or picked elsewhere."""
    harness, repository = site.harness, site.harness.repository
    with harness.ledger.reading() as book:
        waiting = book.in_state(State.AWAITING_APPROVAL)
    for idea in waiting:
        if idea.landing or not (idea.work.commit and idea.work.candidate):
            continue
        if repository.contains(site.head, idea.work.commit) or _holds_patch(site, idea.work.candidate):
            harness.ledger.append(superseded(idea.id, f"A person merged its patch into {site.branch}."))
            refs.withdraw(repository, idea.id)


def _holds_patch(site: Site, candidate: str) -> bool:
    repository, patch = site.harness.repository, site.harness.packets.read(candidate, Candidate).patch
    return merged(repository, site.head, patch) == repository.tree_of(site.head)
