"""Gathering the facts that the agenda decides on. It only reads."""

from dataclasses import replace

from hiro_pipeline.domain.errors import InputError, Tampering
from hiro_pipeline.domain.packets import Basis, Qualification
from hiro_pipeline.domain.pipeline import Pipeline
from hiro_pipeline.ledger.book import Book
from hiro_pipeline.stages.harness import Harness
from hiro_pipeline.stages.installations import installed_in
from hiro_pipeline.stages.site import Site
from hiro_pipeline.supervision.agenda import Facts

_CHANGED = {
    "revision": "the branch has moved",
    "policy": "the policy has changed",
    "pipeline_code": "the pipeline's own code has changed",
    "suites": "a case suite has changed",
}


def survey(harness: Harness) -> Facts:
    try:
        site = Site.of(harness)
        basis, builder = site.basis, site.builder.fingerprint
    except InputError as fault:
        with harness.ledger.reading() as book:
            return Facts(book.pipeline(), tuple(book.active()), None, None, str(fault), misconfigured=True)
    with harness.ledger.reading() as book:
        facts = replace(facts_in(book, site), next_in_line=book.next_in_line(builder))
    return replace(facts, unqualified=why_unqualified(harness, facts.pipeline, basis))


def facts_in(book: Book, site: Site) -> Facts:
    """For a step that is under way, and so was qualified."""
    return Facts(book.pipeline(), tuple(book.active()), None, site.head, None)


def why_unqualified(harness: Harness, pipeline: Pipeline, basis: Basis) -> str | None:
    if pipeline.qualification is None:
        return "there is no qualification yet"
    try:
        packet = harness.packets.read(pipeline.qualification.packet, Qualification)
    except Tampering as fault:
        return str(fault)
    for field, change in _CHANGED.items():
        if getattr(packet.basis, field) != getattr(basis, field):
            return f"{change} since the last qualification"
    if installed_in(packet.installed) != packet.installed:
        return "the installed packages have changed since the last qualification"
    return None if packet.qualified else f"the qualification failed: {packet.verdict}"
