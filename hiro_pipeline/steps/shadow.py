"""Judging retained candidates again under today's policy. It changes no state."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from hiro_pipeline.gates.evaluation import evaluate
from hiro_pipeline.gates.new_limits import under_todays_limits
from hiro_pipeline.gates.proof import prove
from hiro_pipeline.gates.rulings import Verdict, reason_for, verdict_on
from hiro_pipeline.gates.safety import judge_safety
from hiro_pipeline.gates.scope import judge_scope
from hiro_pipeline.lifecycle.events import CandidateEvaluated, CandidateFrozen
from hiro_pipeline.lifecycle.idea_state import IdeaState
from hiro_pipeline.project import Workspace
from hiro_pipeline.records.ideas import Idea
from hiro_pipeline.records.packets import Candidate, Report
from hiro_pipeline.records.privacy import redacted
from hiro_pipeline.records.record import Record
from hiro_pipeline.records.verdicts import EVALUATION_GATES, Gate, GateResult, all_clear


class Rejudged(Record):
    id: str
    attempt: int
    candidate: str
    then: Verdict
    now: Verdict | None
    """None where what stopped it is gone, and the gates after that have never run."""
    reason: str
    gates: tuple[GateResult, ...]


def shadow(workspace: Workspace, ids: Sequence[str], *, contrast: bool, paired: bool) -> Iterator[Rejudged]:
    project = workspace.project
    with project.ledger.reading() as ledger:
        ideas = {
            idea.id: idea
            for idea in (map(ledger.idea_state, ids) if ids else ledger.idea_states("attempts > 0"))
        }
        history, lost = ledger.history(list(ideas.values())), ledger.pipeline().accepted_losses
    events = [entry.event for entry in history if getattr(entry.event, "packet", None) not in lost]
    evaluated = [event.packet for event in events if isinstance(event, CandidateEvaluated)]
    reports = {
        report.candidate: report for report in (project.packets.read(one, Report) for one in evaluated)
    }
    for frozen in (event for event in events if isinstance(event, CandidateFrozen)):
        candidate, idea = project.packets.read(frozen.packet, Candidate), ideas[frozen.idea_id]
        if candidate.tree is None or not project.repository.resolve(f"{candidate.base_commit}^{{tree}}"):
            continue
        report = reports.get(frozen.packet)
        with project.work_lock.held():
            if contrast or paired:
                workspace.ensure_ready()
            gates = _Retrial(workspace, idea, candidate, report).gates(contrast=contrast, paired=paired)
            if (contrast or paired) and not all_clear(gates):
                workspace.ensure_ready()
        is_decided = not all_clear(gates) or any(gate.name is EVALUATION_GATES[-1] for gate in gates)
        gates = redacted(gates, private=idea.private)
        yield Rejudged(
            id=idea.id,
            attempt=candidate.attempt,
            candidate=frozen.packet,
            then=verdict_on((*candidate.gates, *(report.gates if report else ()))),
            now=verdict_on(gates) if is_decided else None,
            reason=reason_for(gates) if is_decided else "--contrast --paired would run the later gates",
            gates=gates,
        )


class _Retrial:
    def __init__(
        self, workspace: Workspace, idea_state: IdeaState, candidate: Candidate, report: Report | None
    ) -> None:
        self._workspace, self._candidate, self._report = (
            replace(workspace, head=candidate.base_commit),
            candidate,
            report,
        )
        self._idea: Idea = workspace.project.idea(idea_state)
        self._repair, self._suites = idea_state.repair is not None, workspace.suites

    def gates(self, *, contrast: bool, paired: bool) -> tuple[GateResult, ...]:
        policy = self._workspace.policy
        with self._workspace as workspace:
            runner, changes = workspace.runner, workspace.changes_of(self._candidate)
            proof = self._candidate.proof
            if contrast:
                proof = prove(
                    runner, workspace.base, changes, self._idea, built=False, repair=self._repair
                ).proof
                gates = proof.gates
            else:
                scope = judge_scope(changes, policy, runner.sandbox.import_paths, repair=self._repair)
                today = {Gate.SCOPE: scope, Gate.SAFETY: judge_safety(changes, policy, workspace.base.export)}
                gates = tuple(today.get(gate.name, gate) for gate in self._candidate.gates)
            if not all_clear(gates):
                return gates
            if paired and any(gate.name is Gate.CONTRAST for gate in gates):
                found = evaluate(
                    runner,
                    workspace.base,
                    changes,
                    self._idea,
                    self._suites,
                    workspace.baselines,
                    proof.reached,
                )
                return gates + found.gates
        return gates + (under_todays_limits(self._report, policy.evidence) if self._report else ())
