"""One checkpoint of the timed canary."""

from hiro_pipeline.domain.events import CheckpointRun
from hiro_pipeline.domain.packets import Receipt
from hiro_pipeline.domain.standing import Standing
from hiro_pipeline.domain.verdicts import Gate, all_clear
from hiro_pipeline.evidence.checkpoint import checkpoint
from hiro_pipeline.gates.lineage import checkpoint_minutes
from hiro_pipeline.stages.bench import bench_at, ensure_ready
from hiro_pipeline.stages.causal_trial import run_trial, trial_gate
from hiro_pipeline.stages.outcomes import conclude
from hiro_pipeline.stages.site import Site
from hiro_pipeline.supervision.failures import failure_of
from hiro_pipeline.supervision.reflection import peer_to_disclose


def run_checkpoint(site: Site, idea: Standing) -> None:
    harness, started = site.harness, site.harness.clock()
    dossier, submitted = harness.packets.dossier(idea.work), harness.idea(idea)
    candidate, report = dossier.candidate, dossier.report
    assert candidate and report and idea.work.report and idea.timer
    ensure_ready(site)
    with bench_at(site) as bench:
        changes = bench.changes_of(candidate)
        found = checkpoint(bench.lab, bench.base, changes, submitted, report.excused, bench.baselines)
    gates, trial = found.gates, None
    if idea.repair and dossier.receipts:
        gates += tuple(gate for gate in dossier.receipts[0].gates if gate.name is Gate.CAUSAL_TRIAL)
    elif idea.repair and all_clear(gates):
        trial = run_trial(site, idea, candidate)
        gates += (trial_gate(trial, idea.repair.original),)
    receipt = Receipt(
        report=idea.work.report,
        minute=checkpoint_minutes(report.policy.canary.minutes, approved=idea.approved)[
            len(dossier.receipts)
        ],
        waited_since=idea.timer.since,
        started_at=started,
        gates=gates,
        trial=trial,
        finished_at=harness.clock(),
        isolation=bench.lab.sandbox.isolation,
    )
    failure = failure_of(gates)
    checked = CheckpointRun(
        idea_id=idea.id,
        packet=harness.packets.freeze(receipt),
        cleared=failure is None,
        disclosed_peer=peer_to_disclose(found.missed_peers, idea.disclosed_peers, len(submitted.peers)),
        ran_trial=trial is not None,
    )
    conclude(site, idea, candidate, failure, checked)
