"""Adding ideas to the queue: all of them or none, and no incident twice."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress

from hiro_pipeline.domain.cases import Suites
from hiro_pipeline.domain.errors import HiroError, InputError
from hiro_pipeline.domain.events import Amended
from hiro_pipeline.domain.ideas import Idea, Submission
from hiro_pipeline.domain.standing import Standing
from hiro_pipeline.domain.states import State
from hiro_pipeline.domain.text import count, name_some
from hiro_pipeline.ledger.book import Book
from hiro_pipeline.repository import refs
from hiro_pipeline.repository.drafts import draft
from hiro_pipeline.stages.bench import bench_at, ensure_ready
from hiro_pipeline.stages.relapse import relapse_of
from hiro_pipeline.stages.reports import Arrival, Relapse, Reports
from hiro_pipeline.stages.site import Site
from hiro_pipeline.supervision.withholding import Withholding, keys_of

_MOST_NEWS = 30


def submit(site: Site, submissions: Sequence[Submission]) -> list[Arrival]:
    """Says what the reports did to the ideas that were known."""
    suites = _suites(site)
    relapses: dict[str, Relapse | None] | None = None
    while True:
        with site.harness.ledger.writing() as book:
            withholding = Withholding(keys_of(suites.held_out or ()), keys_of(suites.public or ()))
            taken = {name for (name,) in book.query("SELECT lower(id) FROM ideas")}
            reports = Reports(site.head, withholding, relapses or {}, taken)
            arrivals = reports.receive(book, submissions)
            if relapses is not None or not reports.unchecked:
                book.append(*reports.events)
                # Before the commit, so that no crash leaves a branch which the ledger has disowned.
                news = [*reports.news, *_withdraw_voided(site, book, reports)]
                break
        # The target's code never runs while the ledger is held, so the reports are received a second time.
        relapses = _recheck(site, reports.unchecked)
    _tell(site, news)
    return arrivals


def why_unappliable(site: Site, patch: bytes) -> str | None:
    with draft(site.harness.repository, site.head) as index:
        return index.apply(patch)


def _suites(site: Site) -> Suites:
    """Intake goes on without them. Nothing is built until they can be read, and then they are asked again."""
    with suppress(InputError):
        return site.suites
    return Suites()


def _recheck(site: Site, closed: Mapping[str, tuple[Standing, Idea]]) -> dict[str, Relapse | None]:
    found = {}
    try:
        ensure_ready(site)
        with bench_at(site) as bench:
            for idea_id, (standing, idea) in closed.items():
                found[idea_id] = relapse_of(bench, standing, idea)
    except HiroError as fault:
        names = name_some(idea_id for idea_id in closed if idea_id not in found)
        site.harness.say(
            f"Could not check whether the bug of {names} is back: {fault}. `hiro retry` queues that check."
        )
    return found


def _withdraw_voided(site: Site, book: Book, reports: Reports) -> Iterator[tuple[str, str]]:
    harness = site.harness
    voided = {
        event.idea_id for event in reports.events if isinstance(event, Amended) and event.voids_evidence
    }
    for idea in book.named(voided):
        if (before := reports.known[idea.id].standing) is None:
            continue
        if idea.restarts > before.restarts:
            yield idea.id, "Its patch goes through the gates again, which costs no attempt."
        turned_private = idea.private and not before.private
        if turned_private and (idea.landing or before.state in (State.IMPLEMENTED, State.ROLLED_BACK)):
            yield idea.id, f"Its commit on {site.branch} was made while it was public, and stays as it is."
        if idea.landing or not (turned_private or idea.restarts > before.restarts):
            continue
        branch = refs.approval_branch(idea.id)
        was_offered = harness.repository.resolve(f"refs/heads/{branch}")
        refs.withdraw(harness.repository, idea.id)
        refs.drop(harness.repository, refs.integration_ref(idea.id))
        (harness.home / "published" / f"{idea.id}.md").unlink(missing_ok=True)
        if harness.repository.resolve(f"refs/heads/{branch}"):
            yield (
                idea.id,
                f"The branch {branch} is checked out or is a person's; delete it yourself.",
            )
        elif was_offered:
            yield (
                idea.id,
                f"The branch {branch} is withdrawn."
                + " If it was pushed, delete it there too." * turned_private,
            )


def _tell(site: Site, news: Sequence[tuple[str, str]]) -> None:
    for idea_id, sentence in news[:_MOST_NEWS]:
        site.harness.say(f"{idea_id}: {sentence}")
    if more := news[_MOST_NEWS:]:
        site.harness.say(
            f"Not listed: the changes to {count(len(dict(more)), 'more idea')}; see `hiro show`."
        )
