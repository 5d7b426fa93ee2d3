"""Judging retained candidates again under today's policy. It changes no state."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from hiro_pipeline.gates.context import GateContext
from hiro_pipeline.gates.registry import GateStage, gate_named, names_in
from hiro_pipeline.gates.rulings import Verdict, reason_for, redacted, verdict_on
from hiro_pipeline.gates.stages import evaluate, prove
from hiro_pipeline.lifecycle.events import CandidateEvaluated, CandidateFrozen
from hiro_pipeline.lifecycle.idea_state import IdeaState
from hiro_pipeline.project import Workspace
from hiro_pipeline.records.packets import Candidate, Origin, Report
from hiro_pipeline.records.record import Record
from hiro_pipeline.records.verdicts import GateResult, all_clear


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
            gates = _judge_again(workspace, idea, candidate, report, contrast=contrast, paired=paired)
            if (contrast or paired) and not all_clear(gates):
                workspace.ensure_ready()
        is_decided = not all_clear(gates) or any(
            gate.name in names_in(GateStage.EVALUATION)[-1:] for gate in gates
        )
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


def _judge_again(
    today: Workspace,
    idea: IdeaState,
    candidate: Candidate,
    report: Report | None,
    *,
    contrast: bool,
    paired: bool,
) -> tuple[GateResult, ...]:
    with replace(today, head=candidate.base_commit) as workspace:
        changes, submitted = workspace.changes_of(candidate), today.project.idea(idea)
        built = candidate.origin is Origin.BUILDER
        context = GateContext(workspace, submitted, changes, repair=idea.repair is not None, built=built)
        if contrast:
            proof = prove(context).proof
            gates = proof.gates
        else:
            proof = candidate.proof
            gates = tuple(_if_static(stored, context) or stored for stored in candidate.gates)
        if not all_clear(gates):
            return gates
        if paired and any(gate.name == "contrast" for gate in gates):
            context = GateContext(workspace, submitted, changes, reached=proof.reached, suites=today.suites)
            return gates + evaluate(context).gates
    return gates + (tuple(_under_todays_limits(one, report, today) for one in report.gates) if report else ())


def _if_static(stored: GateResult, context: GateContext) -> GateResult | None:
    gate = gate_named(stored.name)
    return gate.ask(context) if gate.static else None


def _under_todays_limits(stored: GateResult, report: Report, today: Workspace) -> GateResult:
    rejudge = gate_named(stored.name).rejudge
    return rejudge(stored, report, today.policy.evidence).named(stored.name) if rejudge else stored
