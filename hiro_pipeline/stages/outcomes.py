"""Recording how a step went, and with it, in one transaction, what the supervisor makes of a failure."""

from hiro_pipeline.domain.building import Failure
from hiro_pipeline.domain.events import AttemptFailed, Event
from hiro_pipeline.domain.packets import Candidate, Origin
from hiro_pipeline.domain.standing import Standing
from hiro_pipeline.domain.states import OPEN
from hiro_pipeline.domain.verdicts import CONSTRUCTION_GATES, Category
from hiro_pipeline.stages.bench import ensure_ready
from hiro_pipeline.stages.site import Site
from hiro_pipeline.stages.situation import facts_in
from hiro_pipeline.supervision.failures import blames_the_edit, describe
from hiro_pipeline.supervision.setbacks import after_failure


def conclude(
    site: Site, idea: Standing, candidate: Candidate, failure: Failure | None, *evidence: Event
) -> None:
    harness = site.harness
    if failure is None:
        harness.ledger.append(*evidence)
        return
    ensure_ready(site)
    failed = _attempt_failed(idea, candidate, failure)
    with harness.ledger.writing() as book:
        book.append(*evidence, failed)
        cooldown, blamed = site.policy.supervisor.cooldown_minutes, failed.blamed_builder is not None
        book.append(
            *after_failure(
                book.standing(idea.id), facts_in(book, site), site.builder, cooldown, blamed=blamed
            )
        )
        idea = book.standing(idea.id)
    news = describe(failure, private=idea.private) if idea.state in OPEN else f"{idea.state}. {idea.reason}"
    harness.say(f"{idea.id}: {news}")


def _attempt_failed(idea: Standing, candidate: Candidate, failure: Failure) -> AttemptFailed:
    in_construction = failure.gate in CONSTRUCTION_GATES
    spent = candidate.spent_meanings
    if candidate.meaning and not in_construction and blames_the_edit(failure):
        spent += (candidate.meaning,)
    is_builders_own = candidate.origin is Origin.BUILDER and idea.repair is None
    blamed = is_builders_own and in_construction and failure.category is Category.CONSTRUCTION_FAILURE
    builder = candidate.builder_fingerprint if blamed else None
    return AttemptFailed(idea_id=idea.id, failure=failure, spent_meanings=spent, blamed_builder=builder)
