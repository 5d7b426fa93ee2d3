"""One attempt by the builder: up to five tries, each from a clean copy of the base."""

import time

from hiro_pipeline.builders.choice import make_builder
from hiro_pipeline.builders.interface import Builder, Workshop
from hiro_pipeline.domain.building import Brief, Proposal, Try
from hiro_pipeline.domain.errors import Outage
from hiro_pipeline.domain.events import TokensSpent
from hiro_pipeline.domain.ideas import Idea
from hiro_pipeline.domain.packets import Construction, Origin
from hiro_pipeline.domain.pipeline import day_of
from hiro_pipeline.domain.verdicts import Category, Gate, Obstacle
from hiro_pipeline.execution.scratch import scratch
from hiro_pipeline.stages.proving import Prover
from hiro_pipeline.stages.site import Site
from hiro_pipeline.supervision.failures import construction_failure, describe, no_edit

# Asking again at once would only get the same answer, or use up the same hours.
_ENDS_THE_ATTEMPT = (Obstacle.GAVE_UP, Obstacle.BUILDER_TIMEOUT)


def first_brief(site: Site, idea: Idea, notes: tuple[str, ...], *, repair: bool = False) -> Brief:
    return Brief(
        title=idea.title,
        body=idea.body,
        raises=idea.raises,
        replay=idea.replay,
        public=site.suites.public or (),
        private=idea.private,
        needs_test=not (idea.replay or repair) and idea.evidence == "targeted",
        repair=repair,
        notes=notes,
    )


def build(prover: Prover, brief: Brief) -> Construction:
    """The try that got furthest, with the record of them all."""
    site = prover.bench.site
    if site.policy.builder.kind == "command":
        site.ensure_consent(site.policy.builder)
    builder = make_builder(site.policy.builder)
    made: list[Construction] = []
    for number in range(1, site.policy.builder.tries + 1):
        made.append(latest := _one_try(prover, builder, brief))
        spent = brief.spent_meanings | set(latest.spent_meanings)
        brief = brief.model_copy(update={"tries": brief.tries + latest.tries, "spent_meanings": spent})
        failure = construction_failure(latest)
        if failure is None or failure.category is Category.SAFETY_REJECTION:
            chosen = latest
            break
        site.harness.say(f"  try {number}: {describe(failure, private=prover.idea.private)}")
        chosen = max(reversed(made), key=lambda construction: list(Gate).index(construction.gates[-1].name))
        if failure.obstacle in _ENDS_THE_ATTEMPT or _took_a_whole_budget(site, brief):
            break
    meanings = tuple(meaning for construction in made for meaning in construction.spent_meanings)
    return chosen.model_copy(update={"tries": brief.tries, "spent_meanings": meanings})


def _one_try(prover: Prover, builder: Builder, brief: Brief) -> Construction:
    bench, started = prover.bench, time.monotonic()
    _ensure_budget(bench.site)
    with scratch() as folder:
        bench.base.copy_to(folder / "tree")
        carried = tuple(file.relative_to(bench.site.harness.root).as_posix() for file in bench.site.carried)
        proposal = builder.propose(brief, Workshop(folder / "tree", bench.base, bench.lab, carried))
        _count_tokens(bench.site, prover.idea, proposal)
        if proposal.obstacle:
            made = prover.refusal(Origin.BUILDER, Gate.PATCH_PROPOSED.failed(proposal.summary))
        else:
            made = prover.folder(folder / "tree", brief.spent_meanings)
    if made.gates[-1].name is Gate.PATCH_PROPOSED and not proposal.obstacle:
        proposal = proposal.model_copy(update={"obstacle": no_edit(made), "summary": made.gates[-1].reason})
    seconds = time.monotonic() - started
    record = Try(proposal=proposal, diff=made.diff, meaning=made.meaning, gates=made.gates, seconds=seconds)
    return bench.site.secrets.record(
        made.model_copy(update={"summary": proposal.summary, "tries": (record,)})
    )


def _ensure_budget(site: Site) -> None:
    if budget := site.policy.builder.daily_tokens:
        with site.harness.ledger.reading() as book:
            spent = book.pipeline().tokens.get(day_of(site.harness.clock()), 0)
        if spent >= budget:
            raise Outage(
                f"today's token budget is spent ({spent:,} of {budget:,}); it renews at midnight UTC"
            )


def _took_a_whole_budget(site: Site, brief: Brief) -> bool:
    """Begun again tomorrow, such an attempt would run out at the same place, and so on every day."""
    budget = site.policy.builder.daily_tokens
    return budget is not None and sum(made.proposal.tokens for made in brief.tries) >= budget


def _count_tokens(site: Site, idea: Idea, proposal: Proposal) -> None:
    if proposal.tokens:
        site.harness.ledger.append(TokensSpent(idea_id=idea.id, tokens=proposal.tokens))
