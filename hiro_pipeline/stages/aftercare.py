"""What the governor owes after a verdict: publishing, restarting, the health watch and reverting.

None of it needs a qualification, since a promotion itself makes the qualification stale.
"""

import math

from hiro_pipeline.domain import events as ev
from hiro_pipeline.domain.events import Duty
from hiro_pipeline.domain.markdown import escaped, evidence_page, fenced
from hiro_pipeline.domain.privacy import discreet
from hiro_pipeline.domain.standing import Standing
from hiro_pipeline.domain.states import State
from hiro_pipeline.domain.text import clip
from hiro_pipeline.domain.verdicts import Outcome
from hiro_pipeline.ledger.files import write_whole
from hiro_pipeline.repository import landing, refs
from hiro_pipeline.stages.commands import run_command
from hiro_pipeline.stages.commit_message import PRIVATE_TITLE
from hiro_pipeline.stages.rollback import record_revert, restart_after_revert, revert
from hiro_pipeline.stages.site import Site

_FEWEST_POLLS, _MOST_POLLS = 3, 60
_BODY_CHARACTERS = 5000


def record_promotion(site: Site, idea: Standing, commit: str) -> None:
    promotion = site.promotion
    watch = promotion.watch_minutes
    polls = min(max(math.ceil(watch), _FEWEST_POLLS), _MOST_POLLS) if watch else 1
    duties = (Duty.AFTER,) * bool(promotion.after) + (Duty.HEALTH,) * (polls if promotion.health else 0)
    promoted = ev.Promoted(idea_id=idea.id, commit=commit, duties=duties, poll_seconds=watch * 60 / polls)
    refs.withdraw(site.harness.repository, idea.id)
    site.harness.ledger.append(promoted, *([] if duties else [ev.PromotionSettled(idea_id=idea.id)]))
    site.harness.say(f"{idea.id}: promoted as {commit[:10]}")


def discharge(site: Site, idea: Standing) -> None:
    if idea.landing:
        _reconcile(site, idea, idea.landing)
    elif idea.duties[0] is Duty.REVERT:
        revert(site, idea)
    elif idea.duties[0] is Duty.PUBLISH:
        _publish(site, idea)
    elif idea.state is State.IMPLEMENTED:
        _watch(site, idea, idea.duties[0])
    else:
        restart_after_revert(site, idea)


def _reconcile(site: Site, idea: Standing, commit: str) -> None:
    if not landing.finish(site.harness.repository, site.branch, commit):
        site.harness.ledger.append(ev.LandingAbandoned(idea_id=idea.id))
    elif idea.state is State.IMPLEMENTED:
        record_revert(site, idea, commit)
    else:
        record_promotion(site, idea, commit)


def _publish(site: Site, idea: Standing) -> None:
    harness = site.harness
    report_file = harness.home / "published" / f"{idea.id}.md"
    write_whole(report_file, site.secrets.mask(_published_page(site, idea)).encode())
    # Recorded first: after a crash, a missing pull request is a smaller harm than a second one.
    harness.ledger.append(ev.DutyDone(idea_id=idea.id, duty=Duty.PUBLISH))
    if template := site.promotion.publish:
        branch = refs.approval_branch(idea.id)
        command = [
            word.replace("{branch}", branch).replace("{report_file}", str(report_file)) for word in template
        ]
        ran = run_command(site, command)
        harness.ledger.append(
            ev.CommandRan(idea_id=idea.id, duty=Duty.PUBLISH, succeeded=ran.succeeded, output=ran.summary)
        )
        harness.say(f"{idea.id}: promotion.publish {'ran' if ran.succeeded else 'failed'}: {ran.summary}")


def _published_page(site: Site, idea: Standing) -> str:
    dossier = site.harness.packets.dossier(idea.work)
    assert dossier.candidate
    with site.harness.ledger.reading() as book:
        body = "" if idea.private else book.submission(idea).idea.body.strip()
    gates = (gate for gate in dossier.gates if gate.outcome is not Outcome.NOT_CONFIGURED)
    # In a fence, a report cannot mention people, close issues or pose as evidence.
    report = f"{fenced(clip(body, _BODY_CHARACTERS), 'text')}\n\n" if body else ""
    evidence = evidence_page("Evidence", discreet(gates, private=idea.private), dossier.candidate.diff)
    return f"## {escaped(PRIVATE_TITLE if idea.private else idea.title)}\n\n{report}{evidence}"


def _watch(site: Site, idea: Standing, duty: Duty) -> None:
    command = site.promotion.after if duty is Duty.AFTER else site.promotion.health
    ran = run_command(site, command) if command else None
    events: list[ev.Event] = [ev.DutyDone(idea_id=idea.id, duty=duty)]
    if ran:
        events.append(ev.CommandRan(idea_id=idea.id, duty=duty, succeeded=ran.succeeded, output=ran.summary))
    if ran and not ran.succeeded:
        reason = f"Rolled back, because promotion.{duty} failed ({ran.summary})."
        events.append(ev.RevertOrdered(idea_id=idea.id, reason=reason, automatic=True))
    elif len(idea.duties) == 1:
        events.append(ev.PromotionSettled(idea_id=idea.id))
    site.harness.ledger.append(*events)
