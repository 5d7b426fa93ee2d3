"""Measuring a frozen candidate against its base."""

from hiro_pipeline.domain.events import CandidateEvaluated
from hiro_pipeline.domain.packets import Report
from hiro_pipeline.domain.standing import Standing
from hiro_pipeline.evidence.paired import evaluate
from hiro_pipeline.stages.bench import bench_at, ensure_ready
from hiro_pipeline.stages.outcomes import conclude
from hiro_pipeline.stages.site import Site
from hiro_pipeline.supervision.failures import failure_of


def evaluate_candidate(site: Site, idea: Standing) -> None:
    harness = site.harness
    candidate = harness.packets.dossier(idea.work).candidate
    assert candidate and idea.work.candidate
    ensure_ready(site)
    with bench_at(site) as bench:
        changes = bench.changes_of(candidate)
        evaluation = evaluate(
            bench.lab,
            bench.base,
            changes,
            harness.idea(idea),
            site.suites,
            bench.baselines,
            candidate.proof.reached,
        )
    report = Report(
        **dict(evaluation),
        candidate=idea.work.candidate,
        base_commit=site.head,
        suites=site.suites_digest,
        policy=site.policy,
        finished_at=harness.clock(),
        isolation=bench.lab.sandbox.isolation,
    )
    failure = failure_of(report.gates)
    evaluated = CandidateEvaluated(
        idea_id=idea.id, packet=harness.packets.freeze(report), cleared=failure is None
    )
    conclude(site, idea, candidate, failure, evaluated)
