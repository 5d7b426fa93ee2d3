"""Every gate and checkpoint zero on one patch. It promotes nothing and writes nothing to the ledger."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial

from hiro_pipeline.domain.errors import InputError
from hiro_pipeline.domain.ideas import Idea
from hiro_pipeline.domain.measurements import Evaluation
from hiro_pipeline.domain.packets import Construction, Origin
from hiro_pipeline.domain.privacy import discreet
from hiro_pipeline.domain.text import clip, printable
from hiro_pipeline.domain.verdicts import Gate, all_clear
from hiro_pipeline.evidence.head_start import EagerLab, start_early
from hiro_pipeline.evidence.incident import reproduce
from hiro_pipeline.evidence.paired import evaluate_and_checkpoint
from hiro_pipeline.intake.patch_files import message_of
from hiro_pipeline.repository.drafts import merged
from hiro_pipeline.stages.bench import Bench, bench_at, ensure_ready
from hiro_pipeline.stages.proving import Prover
from hiro_pipeline.stages.site import Site
from hiro_pipeline.supervision.failures import failure_of
from hiro_pipeline.supervision.rulings import Ruling, reason_for, verdict_on


def check(site: Site, idea: Idea, subject: bytes | str) -> Ruling:
    """`subject` is a patch, or a ref whose commits since the branch are the patch."""
    say, suites = site.harness.say, site.suites
    ensure_ready(site)
    with _eager_bench(site) as bench:
        say(f"Does it fix anything on {site.branch} ({site.head[:10]})?")
        prover = Prover(bench, idea, on_screened=partial(start_early, bench.baselines))
        incident = reproduce(bench.lab, bench.base, idea)
        if incident.blocks:
            made = prover.refusal(Origin.NOTHING, incident)
        else:
            made = prover.patch(subject) if isinstance(subject, bytes) else _from_ref(prover, subject)
        gates, evaluation = made.gates if incident.blocks else (incident, *made.gates), Evaluation(gates=())
        if all_clear(gates):
            say("Does it break anything?")
            changes = bench.changes_of(made)
            evaluation, zero = evaluate_and_checkpoint(
                bench.lab, bench.base, changes, idea, suites, bench.baselines, made.proof.reached
            )
            gates += evaluation.gates + (zero.gates if zero else ())
    if not all_clear(gates):
        ensure_ready(site)
    gates = discreet(gates, private=idea.private)
    failure = failure_of(gates)
    ruling = Ruling(
        verdict=verdict_on(gates),
        reason=reason_for(gates),
        base_commit=site.head,
        obstacle=failure and failure.obstacle,
        gates=gates,
        contrast=made.proof.contrast,
        contract=made.proof.contract,
        changed_files=made.changed_files,
        excused_tests=evaluation.excused,
        flaky_tests=evaluation.flaky,
        skipped_tests=evaluation.skipped,
        already_red_tests=evaluation.already_red,
        measurements=evaluation.measurements,
        isolation=bench.lab.sandbox.isolation,
    )
    return site.secrets.record(ruling)


@contextmanager
def _eager_bench(site: Site) -> Iterator[Bench]:
    with bench_at(site) as bench:
        yield replace(bench, lab=EagerLab(site.policy, bench.lab.sandbox))


def claim_of(site: Site, subject: bytes | str) -> Idea:
    """With no incident given, the patch's own message is the report, and may name the crash that it fixes."""
    if isinstance(subject, bytes):
        words = message_of(subject)
    else:
        commits = "..".join(_fork_point(site, subject))
        words = site.harness.repository.text("log", "--no-show-signature", "--format=%B", commits)
    return Idea(title="A patch under check", body=clip(printable(words), 50_000))


def _fork_point(site: Site, ref: str) -> tuple[str, str]:
    """Where the ref left the branch, and the commit that it names."""
    repository = site.harness.repository
    if not (commit := repository.resolve(f"{ref}^{{commit}}")):
        raise InputError(f"{ref!r} names no commit in {repository.root}")
    if not (fork := repository.ask("merge-base", site.head, commit)):
        raise InputError(f"{ref} and {site.branch} share no history; in CI, fetch all of it")
    return fork, commit


def _from_ref(prover: Prover, ref: str) -> Construction:
    site = prover.bench.site
    repository = site.harness.repository
    if not (patch := repository.diff(*_fork_point(site, ref))):
        return prover.refusal(
            Origin.SUPPLIED, Gate.PATCH_PROPOSED.failed(f"{ref} adds nothing to {site.branch}")
        )
    if tree := merged(repository, site.head, patch):
        return prover.tree(tree, Origin.SUPPLIED)
    return prover.refusal(Origin.SUPPLIED, Gate.PATCH_APPLIES.failed(f"{ref} conflicts with {site.branch}"))
