"""Recording how a step went, and with it, in one transaction, what the supervisor makes of a failure."""

from hiro_pipeline.domain.building import Failure
from hiro_pipeline.domain.events import Event
from hiro_pipeline.domain.packets import Candidate
from hiro_pipeline.domain.standing import Standing
from hiro_pipeline.domain.states import OPEN
from hiro_pipeline.stages.bench import ensure_ready
from hiro_pipeline.stages.site import Site
from hiro_pipeline.stages.situation import facts_in
from hiro_pipeline.supervision.failures import describe
from hiro_pipeline.supervision.setbacks import after_failure, attempt_failed


def conclude(
    site: Site, idea: Standing, candidate: Candidate, failure: Failure | None, *evidence: Event
) -> None:
    harness = site.harness
    if failure is None:
        harness.ledger.append(*evidence)
        return
    ensure_ready(site)
    failed = attempt_failed(idea, candidate, failure)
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
