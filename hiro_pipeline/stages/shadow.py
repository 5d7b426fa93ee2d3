"""Judging retained candidates again under today's policy. It changes no state."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from hiro_pipeline.domain.events import CandidateEvaluated, CandidateFrozen
from hiro_pipeline.domain.ideas import Idea
from hiro_pipeline.domain.packets import Candidate, Report
from hiro_pipeline.domain.privacy import discreet
from hiro_pipeline.domain.record import Record
from hiro_pipeline.domain.standing import Standing
from hiro_pipeline.domain.verdicts import EVALUATION_GATES, Gate, GateResult, all_clear
from hiro_pipeline.evidence.paired import evaluate
from hiro_pipeline.evidence.proof import prove
from hiro_pipeline.gates.hindsight import under_todays_limits
from hiro_pipeline.gates.safety import judge_safety
from hiro_pipeline.gates.scope import judge_scope
from hiro_pipeline.stages.bench import bench_at, ensure_ready
from hiro_pipeline.stages.site import Site
from hiro_pipeline.supervision.rulings import Verdict, reason_for, verdict_on


class Rejudged(Record):
    id: str
    attempt: int
    candidate: str
    then: Verdict
    now: Verdict | None
    """None where what stopped it is gone, and the gates after that have never run."""
    reason: str
    gates: tuple[GateResult, ...]


def shadow(site: Site, ids: Sequence[str], *, contrast: bool, paired: bool) -> Iterator[Rejudged]:
    harness = site.harness
    with harness.ledger.reading() as book:
        ideas = {
            idea.id: idea for idea in (map(book.standing, ids) if ids else book.standings("attempts > 0"))
        }
        history, lost = book.history(list(ideas.values())), book.pipeline().accepted_losses
    events = [entry.event for entry in history if getattr(entry.event, "packet", None) not in lost]
    evaluated = [event.packet for event in events if isinstance(event, CandidateEvaluated)]
    reports = {
        report.candidate: report for report in (harness.packets.read(one, Report) for one in evaluated)
    }
    for frozen in (event for event in events if isinstance(event, CandidateFrozen)):
        candidate, idea = harness.packets.read(frozen.packet, Candidate), ideas[frozen.idea_id]
        if candidate.tree is None or not harness.repository.resolve(f"{candidate.base_commit}^{{tree}}"):
            continue
        report = reports.get(frozen.packet)
        with harness.work_lock.held():
            if contrast or paired:
                ensure_ready(site)
            gates = _Retrial(site, idea, candidate, report).gates(contrast=contrast, paired=paired)
            if (contrast or paired) and not all_clear(gates):
                ensure_ready(site)
        is_decided = not all_clear(gates) or any(gate.name is EVALUATION_GATES[-1] for gate in gates)
        gates = discreet(gates, private=idea.private)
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
    def __init__(self, site: Site, standing: Standing, candidate: Candidate, report: Report | None) -> None:
        self._site, self._candidate, self._report = (
            replace(site, head=candidate.base_commit),
            candidate,
            report,
        )
        self._idea: Idea = site.harness.idea(standing)
        self._repair, self._suites = standing.repair is not None, site.suites

    def gates(self, *, contrast: bool, paired: bool) -> tuple[GateResult, ...]:
        policy = self._site.policy
        with bench_at(self._site) as bench:
            lab, changes = bench.lab, bench.changes_of(self._candidate)
            proof = self._candidate.proof
            if contrast:
                proof = prove(lab, bench.base, changes, self._idea, built=False, repair=self._repair).proof
                gates = proof.gates
            else:
                scope = judge_scope(changes, policy, lab.sandbox.import_paths, repair=self._repair)
                today = {Gate.SCOPE: scope, Gate.SAFETY: judge_safety(changes, policy, bench.base.export)}
                gates = tuple(today.get(gate.name, gate) for gate in self._candidate.gates)
            if not all_clear(gates):
                return gates
            if paired and any(gate.name is Gate.CONTRAST for gate in gates):
                found = evaluate(
                    lab, bench.base, changes, self._idea, self._suites, bench.baselines, proof.reached
                )
                return gates + found.gates
        return gates + (under_todays_limits(self._report, policy.evidence) if self._report else ())
