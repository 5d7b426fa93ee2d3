"""Putting a patch through the construction gates, cheapest first."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

from hiro_pipeline.gates.behaviour import equal_to_anything, judge_behaviour
from hiro_pipeline.gates.compiling import compiles
from hiro_pipeline.gates.contrast import excerpt
from hiro_pipeline.gates.contrast_runs import ContrastRuns, RedAndGreen
from hiro_pipeline.gates.environment import ensure_contract_can_run
from hiro_pipeline.gates.examples import examples_in_doctests, examples_in_tests, examples_of_case
from hiro_pipeline.gates.failures import files_of
from hiro_pipeline.gates.formatting import formatted
from hiro_pipeline.gates.generality import judge_generality
from hiro_pipeline.gates.privacy import judge_privacy
from hiro_pipeline.gates.replay import REPEATS, judge_replay
from hiro_pipeline.gates.replay_test import replay_test, replay_test_path
from hiro_pipeline.gates.safety import judge_safety
from hiro_pipeline.gates.scope import judge_scope
from hiro_pipeline.records.ideas import Idea
from hiro_pipeline.records.layout import FileChange, Role
from hiro_pipeline.records.privacy import private_inputs
from hiro_pipeline.records.runs import Observation
from hiro_pipeline.records.syntax import parse
from hiro_pipeline.records.text import clip
from hiro_pipeline.records.verdicts import Gate, GateResult, Proof
from hiro_pipeline.sandbox.folders import Tree
from hiro_pipeline.sandbox.runner import Runner

_EXCERPT_CHARACTERS = 2000

OnScreened = Callable[[Runner, Tree, tuple[FileChange, ...]], None]
"""Told of a patch that has cleared the quick gates, before the first test is run.

It is handed the lab of the proof itself, which therefore knows of whatever it starts there.
"""


@dataclass(frozen=True)
class Proven:
    changes: tuple[FileChange, ...]
    """What is to be frozen: the patch, formatted, and the test that the harness wrote for it."""
    proof: Proof


def prove(
    runner: Runner,
    base: Tree,
    changes: tuple[FileChange, ...],
    idea: Idea,
    *,
    built: bool,
    repair: bool = False,
    on_screened: OnScreened | None = None,
) -> Proven:
    """`built` says that a builder has just written the changes, so they may be formatted."""
    construction = _Construction(runner, base, changes, idea, repair=repair)
    gates = []
    for gate in construction.gates(built=built):
        gates.append(gate)
        if gate.blocks:
            construction.rule_out_the_environment(built=built)
            break
        if on_screened and gate.name is Gate.REPLAY:
            on_screened(runner, base, changes)
    return construction.conclude(tuple(gates))


class _Construction:
    def __init__(
        self, runner: Runner, base: Tree, changes: tuple[FileChange, ...], idea: Idea, *, repair: bool
    ) -> None:
        self._lab, self._base, self._idea, self._repair = runner, base, idea, repair
        self._replay_path = replay_test_path(runner, base, idea) if idea.replay and not repair else None
        # Whatever a patch brings under that name, from an earlier proof or as a forgery, is written anew.
        self._changes = tuple(change for change in changes if change.path != self._replay_path)
        self._written: tuple[FileChange, ...] = ()
        self._answers: list[Observation] = []
        self._trial: RedAndGreen | None = None

    def gates(self, *, built: bool) -> Iterator[GateResult]:
        runner = self._lab
        yield self._privacy()
        yield judge_scope(self._changes, runner.policy, runner.sandbox.import_paths, repair=self._repair)
        if built and not self._repair:
            self._changes = formatted(runner, self._base, self._changes)
        yield judge_safety(self._changes, runner.policy, self._base.export)
        yield compiles(runner, self._base, self._changes)
        if self._repair:
            yield Gate.CONTRAST.not_configured("a repair is proven by building the original idea again")
            return
        yield self._replay()
        if self._idea.evidence == "superiority":
            yield Gate.CONTRAST.not_configured("an experiment is proven by its scores")
        else:
            yield from self._contrast()
        yield self._generality()

    def rule_out_the_environment(self, *, built: bool) -> None:
        if self._trial:
            ensure_contract_can_run(
                self._lab, self._base, self._trial.baseline, self._trial.candidate, built=built
            )

    def conclude(self, gates: tuple[GateResult, ...]) -> Proven:
        trial, last = self._trial, gates[-1]
        lies = trial is not None and equal_to_anything(trial.finding.fail_to_pass) is not None
        is_garbled = any(
            change.is_python and not parse(change.after) for change in self._having(Role.PRODUCTION)
        )
        at_fault = last.blocks and (
            lies or is_garbled or last.name in (Gate.SAFETY, Gate.REPLAY, Gate.GENERALITY)
        )
        proof = Proof(gates=gates, edit_at_fault=at_fault)
        if trial:
            red, still_red = (excerpt(run.having("failed")) for run in (trial.baseline, trial.candidate))
            evidence = {
                "contrast": trial.finding.contrast,
                "contract": tuple(test.id for test in trial.candidate.tests if test.contract),
                "reached": tuple(sorted(trial.candidate.reached)),
                "baseline_excerpt": clip(red or trial.baseline.output, _EXCERPT_CHARACTERS),
                "candidate_excerpt": clip(still_red or trial.candidate.output, _EXCERPT_CHARACTERS),
            }
            proof = proof.model_copy(update=evidence)
        changes = self._changes if self._idea.private else self._changes + self._written
        return Proven(tuple(sorted(changes, key=lambda change: change.path)), proof)

    def _having(self, *roles: Role) -> tuple[FileChange, ...]:
        return self._lab.layout.select(self._changes, *roles)

    def _tests(self) -> tuple[FileChange, ...]:
        """The patch's tests. If it has none, the base's that show the fix stand in as new ones."""
        if (own := self._having(Role.TEST)) or not self._trial:
            return own
        paths = {path for test_shown in self._trial.finding.fail_to_pass for path in files_of(test_shown.red)}
        shown = [
            FileChange(path, None, source) for path, source in self._base.read(paths.__contains__).items()
        ]
        return self._lab.layout.select(shown, Role.TEST)

    def _privacy(self) -> GateResult:
        credentials, inputs = self._lab.sandbox.secrets.credentials, private_inputs(self._idea)
        return judge_privacy(self._changes, credentials, inputs, self._base.holding)

    def _replay(self) -> GateResult:
        if self._replay_path is None:
            return Gate.REPLAY.not_configured("the idea has no replay")
        # The patch's own tests are left out, so production code cannot read an answer from them.
        patched = self._base.changed(self._having(Role.PRODUCTION))
        run = self._lab.cases(patched, self._idea.replay, times=REPEATS)
        gate = judge_replay(self._idea.replay, run)
        if gate.clear:
            self._answers = [result.observed for result in run.results]
            source = replay_test(self._lab, patched, self._idea, self._answers)
            self._written = formatted(
                self._lab, patched, (FileChange(self._replay_path, None, source.encode()),)
            )
        return gate

    def _contrast(self) -> Iterator[GateResult]:
        changes = self._changes + self._written
        timed = zip(self._idea.replay, self._answers, strict=True)
        seconds = max((answer.seconds * (case.samples or REPEATS) for case, answer in timed), default=0)
        self._trial = ContrastRuns(
            self._lab, self._base, changes, self._idea, self._replay_path, seconds
        ).trial()
        yield self._trial.finding.gate
        tests = {test.path: test.after for test in self._tests() if test.is_python and test.after}
        yield judge_behaviour(
            self._trial.finding.fail_to_pass,
            self._having(Role.PRODUCTION, Role.PROSE),
            tests,
            self._replay_path,
        )

    def _generality(self) -> GateResult:
        examples = {example for test in self._tests() for example in examples_in_tests(test)}
        for module in self._having(Role.PRODUCTION):
            examples.update(examples_in_doctests(module))
        for case, answer in zip(self._idea.replay, self._answers, strict=True):
            examples.update(examples_of_case(case, answer.value))
        return judge_generality(self._having(Role.PRODUCTION), examples)
