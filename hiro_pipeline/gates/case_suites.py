"""The gates that measure the public and the held-out suite on both sides."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

from hiro_pipeline.gates.paired.drops import Drops, why_unusable
from hiro_pipeline.gates.paired.kept_cases import Losses, judge_kept_cases
from hiro_pipeline.gates.paired.latency import judge_latency
from hiro_pipeline.gates.paired.scores import GATES, Tally
from hiro_pipeline.gates.paired.suite_runs import ORDER, SuiteRuns, tally
from hiro_pipeline.gates.paired.superiority import judge_superiority
from hiro_pipeline.records.cases import Case, Suites
from hiro_pipeline.records.runs import CaseRun
from hiro_pipeline.records.verdicts import Gate, GateResult, SuiteName, all_clear
from hiro_pipeline.sandbox.folders import Tree
from hiro_pipeline.sandbox.runner import Runner

_SAMPLES_BEFORE_STOPPING = 10
_SAMPLES_IF_STEADY = 3


@dataclass
class CaseSuites:
    runner: Runner
    base: Tree
    candidate: Tree
    measured: list[SuiteRuns] = field(default_factory=list, init=False)

    def gates(self, suites: Suites, *, is_experiment: bool) -> Iterator[GateResult]:
        """A lost measurement is final, so both suites are measured and reported whatever the first says."""
        answers = self._limits("public", suites.public) + self._limits("held_out", suites.held_out)
        yield from answers
        if not all_clear(answers):
            return
        yield self._latency()
        if is_experiment:
            yield judge_superiority(self.measured)
        else:
            yield Gate.SUPERIORITY.not_configured("a targeted fix need not raise a score")

    def kept_cases(self) -> GateResult:
        return judge_kept_cases([self._confirmed(Losses(suite)) for suite in self.measured])

    def _limits(self, suite: SuiteName, cases: Sequence[Case] | None) -> list[GateResult]:
        if cases is None:
            return [gate.not_configured(f"suites.{suite} is not set") for gate in GATES[suite]]
        measured = self._measure(suite, cases)
        if unusable := why_unusable(measured):
            return [unusable]
        self.measured.append(measured)
        return self._sampled_further(Drops(measured, self.runner.policy.evidence.category_drop)).gates()

    def _measure(self, suite: SuiteName, cases: Sequence[Case]) -> SuiteRuns:
        trees = [self.base if side == "baseline" else self.candidate for side in ORDER]
        return SuiteRuns(suite, cases, self.runner.cases_in_turn(trees, cases))

    def _sampled_further(self, drops: Drops) -> Drops:
        for number, fresh in enumerate(self._samples(drops.measured, drops.to_sample()), 1):
            drops = replace(drops, fresh=fresh)
            if number >= _SAMPLES_BEFORE_STOPPING and not drops.still_breached():
                break
        return drops

    def _confirmed(self, losses: Losses) -> Losses:
        """A small suite can be noisy without showing it in six runs, so a loss is always sampled again."""
        enough = _SAMPLES_BEFORE_STOPPING if losses.measured.is_noisy else _SAMPLES_IF_STEADY
        for number, fresh in enumerate(self._samples(losses.measured, losses.suspects), 1):
            losses = replace(losses, fresh=fresh)
            if number >= enough and losses.is_unanimous:
                break
        return losses

    def _samples(self, measured: SuiteRuns, rows: Sequence[int]) -> Iterator[dict[int, Tally]]:
        """The running tallies. Each sample gets a new process: in one, a cache would repeat its answer."""
        cases = [measured.cases[row] for row in rows]
        samples: list[tuple[CaseRun, CaseRun]] = []
        while rows and len(samples) < self.runner.policy.evidence.further_samples:
            samples.append(
                self.runner.side_by_side(
                    lambda: self.runner.cases(self.base, cases),
                    lambda: self.runner.cases(self.candidate, cases),
                )
            )
            on_base, with_patch = zip(*samples, strict=True)
            yield dict(zip(rows, tally(cases, on_base, with_patch), strict=True))

    def _latency(self) -> GateResult:
        """A slowdown ends an idea for good, so it has to show again in a second measurement."""
        policy = self.runner.policy.evidence
        first = judge_latency(self.measured, policy)
        if first.clear:
            return first
        second = judge_latency([self._measure(suite.suite, suite.cases) for suite in self.measured], policy)
        if not second.clear or second.measured is None:
            return first
        return second.model_copy(update={"detail": f"A first measurement did not repeat. {first.reason}"})
