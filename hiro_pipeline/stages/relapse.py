"""Whether the bug of a closed idea shows on the branch head. A report alone is no evidence of that."""

from hiro_pipeline.domain.cases import Case
from hiro_pipeline.domain.changes import FileChange
from hiro_pipeline.domain.events import CandidateFrozen
from hiro_pipeline.domain.ideas import Idea
from hiro_pipeline.domain.layout import Role
from hiro_pipeline.domain.packets import Candidate
from hiro_pipeline.domain.runs import CaseRun, TestResult
from hiro_pipeline.domain.standing import Standing
from hiro_pipeline.domain.verdicts import Outcome
from hiro_pipeline.evidence.incident import reproduce
from hiro_pipeline.execution.pytest_runs import Selection
from hiro_pipeline.gates.replay import REPEATS, judge_reproduction
from hiro_pipeline.repository.drafts import changes_between, merged
from hiro_pipeline.stages.bench import Bench, exported
from hiro_pipeline.stages.reports import Relapse
from hiro_pipeline.stages.site import Site


def relapse_of(bench: Bench, standing: Standing, idea: Idea) -> Relapse | None:
    with bench.site.harness.ledger.reading() as book:
        events = [entry.event for entry in book.history([standing])]
    cleared = [event.packet for event in events if isinstance(event, CandidateFrozen) and event.cleared]
    fix = cleared[-1] if cleared else None
    # A candidate that cleared construction shows the bug, but may have failed a later gate.
    to_try = standing.work.candidate if standing.work.commit else None
    if idea.replay:
        if reproduce(bench.lab, bench.base, idea).outcome is Outcome.PASS:
            return Relapse(to_try)
        return Relapse(to_try, peer) if (peer := _failing_peer(bench, idea)) else None
    return Relapse(to_try) if fix and is_undone(bench, fix) else None


def is_undone(bench: Bench, digest: str) -> bool:
    """The tests that showed the fix are red again. They may have left the branch with it."""
    site = bench.site
    repository, fix = site.harness.repository, site.harness.packets.read(digest, Candidate)
    if not fix.proof.contract:
        return merged(repository, site.head, fix.patch) not in (None, repository.tree_of(site.head))
    on_the_head, as_it_was = _changes(site, site.head, fix), _changes(site, fix.base_commit, fix)
    tests = bench.lab.layout.select((as_it_was or ()) if on_the_head is None else on_the_head, Role.TEST)
    files = sorted({test.partition("::")[0] for test in fix.proof.contract})
    selection = Selection(site.policy.regression, files=files)
    now = bench.lab.tests(bench.base.changed(tests), selection)
    red = {test.id for test in now.having("failed") if _shows_a_bug(test)} & {*fix.proof.contract}
    if not red or as_it_was is None:
        return bool(red)
    # A test that was red with the fix too says nothing about it.
    with exported(site, fix.base_commit) as base:
        return any(
            test.id in red for test in bench.lab.tests(base.changed(as_it_was), selection).having("passed")
        )


def _changes(site: Site, commit: str, fix: Candidate) -> tuple[FileChange, ...] | None:
    """None where the patch conflicts, or git no longer has the commit."""
    repository = site.harness.repository
    tree = repository.resolve(f"{commit}^{{tree}}") and merged(repository, commit, fix.patch)
    return changes_between(repository, commit, tree) if tree else None


def _shows_a_bug(test: TestResult) -> bool:
    """A test that calls a function which has been renamed since is merely out of date."""
    return test.phase == "call" and any(
        error.through_production or not {"AssertionError", "Failed", "timeout"}.isdisjoint(error.lineage)
        for error in test.errors
    )


def _failing_peer(bench: Bench, idea: Idea) -> Case | None:
    if not idea.peers:
        return None
    run = bench.lab.cases(bench.base, idea.peers, times=REPEATS)
    for peer, result in zip(idea.peers, run.results, strict=True):
        alone = CaseRun(id=run.id, results=(result,), fault=run.fault)
        if judge_reproduction([peer], alone).outcome is Outcome.PASS:
            return peer
    return None
