"""One checkpoint of the timed canary."""

from hiro_pipeline.builders.reflection import peer_to_disclose
from hiro_pipeline.gates.context import GateContext
from hiro_pipeline.gates.lineage import checkpoint_minutes
from hiro_pipeline.gates.rulings import failure_of
from hiro_pipeline.gates.stages import checkpoint
from hiro_pipeline.lifecycle.events import CheckpointRun
from hiro_pipeline.lifecycle.idea_state import IdeaState
from hiro_pipeline.project import Workspace
from hiro_pipeline.records.packets import CanaryReceipt
from hiro_pipeline.records.verdicts import CAUSAL_TRIAL, all_clear
from hiro_pipeline.steps.causal_trial import run_trial, trial_gate
from hiro_pipeline.steps.outcomes import conclude


def run_checkpoint(workspace: Workspace, idea: IdeaState) -> None:
    project, started = workspace.project, workspace.project.clock()
    evidence, submitted = project.packets.evidence(idea.progress), project.idea(idea)
    candidate, report = evidence.candidate, evidence.report
    assert candidate and report and idea.progress.report and idea.timer
    workspace.ensure_ready()
    changes = workspace.changes_of(candidate)
    found = checkpoint(GateContext(workspace, submitted, changes, excused=report.excused))
    gates, trial = found.gates, None
    if idea.repair and evidence.receipts:
        gates += tuple(gate for gate in evidence.receipts[0].gates if gate.name == CAUSAL_TRIAL)
    elif idea.repair and all_clear(gates):
        trial = run_trial(workspace, idea, candidate)
        gates += (trial_gate(trial, idea.repair.original),)
    receipt = CanaryReceipt(
        report=idea.progress.report,
        minute=checkpoint_minutes(report.policy.canary.minutes, approved=idea.approved)[
            len(evidence.receipts)
        ],
        waited_since=idea.timer.since,
        started_at=started,
        gates=gates,
        trial=trial,
        finished_at=project.clock(),
        isolation=workspace.runner.sandbox.isolation,
    )
    failure = failure_of(gates)
    checked = CheckpointRun(
        idea_id=idea.id,
        packet=project.packets.freeze(receipt),
        cleared=failure is None,
        disclosed_peer=peer_to_disclose(
            found.missed_peers, idea.memory.disclosed_peers, len(submitted.peers)
        ),
        ran_trial=trial is not None,
    )
    conclude(workspace, idea, candidate, failure, checked)
