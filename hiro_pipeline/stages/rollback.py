"""Undoing a promotion with a new commit."""

from itertools import takewhile

from hiro_pipeline.domain.errors import Outage
from hiro_pipeline.domain.events import (
    CommandRan,
    Duty,
    DutyDone,
    LandingAbandoned,
    LandingStarted,
    Reverted,
    RevertFailed,
)
from hiro_pipeline.domain.standing import Standing
from hiro_pipeline.repository import landing
from hiro_pipeline.repository.drafts import merged
from hiro_pipeline.stages.commands import run_command
from hiro_pipeline.stages.commit_message import revert_message
from hiro_pipeline.stages.site import Site

_RESTART_TRIES = 3


def reverted_tree(site: Site, idea: Standing) -> str | None:
    """None where later commits conflict with undoing it."""
    repository, commit = site.harness.repository, idea.work.commit
    assert commit
    return merged(repository, site.head, repository.diff(commit, f"{commit}^"))


def revert(site: Site, idea: Standing) -> None:
    harness, repository = site.harness, site.harness.repository
    tree = reverted_tree(site, idea)
    if tree is None:
        reason = f"It should be rolled back, but later commits conflict; revert {idea.work.commit} by hand."
        harness.ledger.append(RevertFailed(idea_id=idea.id, reason=reason))
        harness.say(f"{idea.id}: {reason}")
        return
    if tree == repository.tree_of(site.head):
        record_revert(site, idea, site.head)
        return
    commit = repository.commit(tree, site.head, revert_message(idea), harness.clock())
    landing.ensure_room(repository, site.branch, site.head, commit)
    harness.ledger.append(LandingStarted(idea_id=idea.id, commit=commit))
    if landing.fast_forward(repository, site.branch, site.head, commit):
        record_revert(site, idea, commit)
    else:
        harness.ledger.append(LandingAbandoned(idea_id=idea.id))


def record_revert(site: Site, idea: Standing, commit: str) -> None:
    duties = (Duty.AFTER,) if site.promotion.after else ()
    site.harness.ledger.append(Reverted(idea_id=idea.id, commit=commit, duties=duties))
    site.harness.say(f"{idea.id}: rolled back by {commit[:10]}")


def restart_after_revert(site: Site, idea: Standing) -> None:
    """There is nothing left to fall back on, so a failure is tried again, and then opens the breaker."""
    ledger, done = site.harness.ledger, DutyDone(idea_id=idea.id, duty=Duty.AFTER)
    if not site.promotion.after:
        ledger.append(done)
        return
    tries, ran = _restarts_since_revert(site, idea) + 1, run_command(site, site.promotion.after)
    outcome = CommandRan(idea_id=idea.id, duty=Duty.AFTER, succeeded=ran.succeeded, output=ran.summary)
    fault = f"promotion.after failed after the revert, so the service may be down ({ran.summary})"
    if ran.succeeded:
        ledger.append(done, outcome)
    elif tries < _RESTART_TRIES:
        ledger.append(outcome)
        raise Outage(fault)
    else:
        ledger.append(outcome, RevertFailed(idea_id=idea.id, reason=f"{idea.reason} Then {fault}."))
        site.harness.say(f"{idea.id}: {fault}")


def _restarts_since_revert(site: Site, idea: Standing) -> int:
    with site.harness.ledger.reading() as book:
        latest_first = [entry.event for entry in reversed(book.history([idea]))]
    since = takewhile(lambda event: not isinstance(event, Reverted), latest_first)
    return len([event for event in since if isinstance(event, CommandRan)])
