"""Asking the gates of each stage, and putting what they found into that stage's record."""

from dataclasses import dataclass

from hiro_pipeline.gates.behaviour.gate import equal_to_anything
from hiro_pipeline.gates.canary import missed_peers, replay_and_peers
from hiro_pipeline.gates.cases.gates import case_suites
from hiro_pipeline.gates.context import GateContext
from hiro_pipeline.gates.contrast.gate import excerpt, red_and_green
from hiro_pipeline.gates.idle_tests import ensure_contract_can_run
from hiro_pipeline.gates.prefetch import start_probes, start_suites
from hiro_pipeline.gates.registry import GateStage, ask, gate_named
from hiro_pipeline.gates.regression import SuiteTrials
from hiro_pipeline.gates.replay.gate import replay_path, replayed
from hiro_pipeline.records.layout import FileChange, Role
from hiro_pipeline.records.syntax import parse
from hiro_pipeline.records.text import clip
from hiro_pipeline.records.verdicts import Checkpoint, Evaluation, GateResult, Proof

_EXCERPT_CHARACTERS = 2000


@dataclass(frozen=True)
class Proven:
    changes: tuple[FileChange, ...]
    """What is to be frozen: the patch, formatted, and the test that was written from its replay."""
    proof: Proof


def prove(context: GateContext) -> Proven:
    """Does the patch fix anything?"""
    # Whatever a patch brings under that name, from an earlier proof or as a forgery, is written anew.
    context.changes = tuple(change for change in context.changes if change.path != context.once(replay_path))
    gates = []
    for gate in ask(GateStage.CONSTRUCTION, context):
        gates.append(gate)
        # No tool may be given a path that is out of scope, and every later gate must see what is kept.
        if gate.name == "scope" and not gate.blocks and context.built and not context.repair:
            context.changes = context.runner.formatted(context.base, context.changes)
        if gate.name == "replay" and not gate.blocks:
            start_suites(context)
    if gates[-1].blocks and (trial := context.found(red_and_green)):
        ensure_contract_can_run(
            context.runner, context.base, trial.baseline, trial.candidate, built=context.built
        )
    replay = context.found(replayed)
    changes = context.whole_patch + (replay.test if replay and not context.idea.private else ())
    return Proven(tuple(sorted(changes, key=lambda change: change.path)), _proof(context, tuple(gates)))


def _proof(context: GateContext, gates: tuple[GateResult, ...]) -> Proof:
    trial, last = context.found(red_and_green), gates[-1]
    lies = trial is not None and equal_to_anything(trial.finding.fail_to_pass) is not None
    is_garbled = any(
        change.is_python and not parse(change.after) for change in context.having(Role.PRODUCTION)
    )
    at_fault = last.blocks and (lies or is_garbled or gate_named(last.name).blames_edit)
    if trial is None:
        return Proof(gates=gates, edit_at_fault=at_fault)
    red, still_red = (excerpt(run.having("failed")) for run in (trial.baseline, trial.candidate))
    return Proof(
        gates=gates,
        edit_at_fault=at_fault,
        contrast=trial.finding.contrast,
        contract=tuple(test.id for test in trial.candidate.tests if test.contract),
        reached=tuple(sorted(trial.candidate.reached)),
        baseline_excerpt=clip(red or trial.baseline.output, _EXCERPT_CHARACTERS),
        candidate_excerpt=clip(still_red or trial.candidate.output, _EXCERPT_CHARACTERS),
    )


def evaluate(context: GateContext) -> Evaluation:
    """Does the patch break anything?"""
    start_probes(context)
    gates = tuple(ask(GateStage.EVALUATION, context))
    suites = context.once(SuiteTrials)
    regression = suites.compared.get(context.policy.regression)
    counted = regression if regression and not regression.baseline.fault else None
    return Evaluation(
        gates=gates,
        excused=context.excused,
        flaky=suites.flaky,
        skipped=counted.skipped if counted else None,
        already_red=counted.already_red if counted else None,
        measurements=tuple(suite.measurement() for suite in context.once(case_suites).measured),
    )


def checkpoint(context: GateContext) -> Checkpoint:
    """Does the fix still hold?"""
    gates, runs = tuple(ask(GateStage.CANARY, context)), context.found(replay_and_peers)
    return Checkpoint(gates=gates, missed_peers=missed_peers(runs[1]) if runs else ())
