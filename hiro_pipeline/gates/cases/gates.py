"""The gates that measure the public and the held-out suite on both sides."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import get_args

from hiro_pipeline.gates.cases.runs import (
    ORDER,
    Group,
    Measure,
    SuiteRuns,
    Tally,
    gain_interval,
    groups_of,
    is_beyond_chance,
    tally,
    weighted_drop,
)
from hiro_pipeline.gates.context import GateContext
from hiro_pipeline.records.cases import Case, Suites
from hiro_pipeline.records.expectations import is_about_data
from hiro_pipeline.records.packets import Report
from hiro_pipeline.records.policy import EvidencePolicy
from hiro_pipeline.records.record import sha256
from hiro_pipeline.records.runs import CaseRun, Observation
from hiro_pipeline.records.text import clip, count, name_some, one_line
from hiro_pipeline.records.verdicts import ROUNDING, Judgement, Outcome, SuiteName
from hiro_pipeline.sandbox.folders import Tree
from hiro_pipeline.sandbox.runner import Runner

_SHOWN_CASES = 10


_SHORTEST_MS = 0.001


_SAMPLES_BEFORE_STOPPING = 10
_SAMPLES_IF_STEADY = 3


@dataclass(frozen=True)
class Drops:
    measured: SuiteRuns
    category_drop: float
    fresh: Mapping[int, Tally] = field(default_factory=dict)
    """Further samples, by position in the suite."""

    @cached_property
    def doubted(self) -> list[Group]:
        """The limits that the six runs break, if luck could be the reason."""
        breached = [group for group in self._groups if group.is_breached(self.measured.tallies)]
        return breached if self.measured.is_noisy else []

    def to_sample(self) -> list[int]:
        """Cases that rose are sampled with those that fell, or their luck would hide part of a real drop."""
        rows = {row for group in self.doubted for row in group.members}
        return sorted(row for row in rows if self.measured.tallies[row].drop)

    def still_breached(self) -> list[Group]:
        groups = self.doubted if self.measured.is_noisy else self._groups
        return [group for group in groups if group.is_breached(self._tallies)]

    def judge(self) -> dict[Measure, Judgement]:
        failed = [group for group in self.still_breached() if self._persists(group)]
        return {
            "score": self._judge("score", failed),
            "categories": self._judge("categories", failed),
            "invariants": self._judge_invariants(
                [group for group in failed if group.measure == "invariants"]
            ),
        }

    @cached_property
    def _groups(self) -> list[Group]:
        return groups_of(self.measured.tallies, self.category_drop)

    @cached_property
    def _tallies(self) -> list[Tally]:
        return [self.fresh.get(row, first) for row, first in enumerate(self.measured.tallies)]

    def _persists(self, group: Group) -> bool:
        samples = [self.fresh[row] for row in group.members if row in self.fresh]
        return not self.fresh or is_beyond_chance(samples, len(self.doubted))

    def _judge(self, measure: Measure, failed: Sequence[Group]) -> Judgement:
        groups = [group for group in self._groups if group.measure == measure]
        at_fault = [group for group in failed if group.measure == measure]
        worst = max(at_fault or groups, key=lambda group: group.drop(self._tallies))
        drop = worst.drop(self._tallies)
        movement = f"fell {drop:.2g}" if drop > 0 else f"rose {-drop:.2g}" if drop else "did not fall"
        subject = clip(one_line(worst.name), 100)
        if measure == "categories":
            subject = "the categories" if len(groups) > 1 and not drop else f"the category {subject}"
        reason = f"{subject} {movement}; limit {worst.limit:.2g}"
        if self.fresh and (at_fault or worst.is_breached(self._tallies)):
            reason += "; confirmed by further samples" if at_fault else "; within chance on further samples"
        answer = Judgement.of(Outcome.FAIL if at_fault else Outcome.PASS, reason, self._misses(at_fault))
        return answer.model_copy(update={"measured": drop, "limit": worst.limit})

    def _judge_invariants(self, broken: Sequence[Group]) -> Judgement:
        total = sum(case.invariant for case in self.measured.cases)
        if not total:
            return Judgement.not_configured("the suite has no invariant case")
        reason = f"{len(broken)} of {count(total, 'invariant case')} newly failed"
        if broken and self.measured.suite == "public":
            reason += f": {name_some(one_line(group.name) for group in broken)}"
        return Judgement.within(len(broken), 0, reason, self._misses(broken))

    def _misses(self, groups: Sequence[Group]) -> str:
        if self.measured.suite != "public":
            return ""
        rows = [row for group in groups for row in group.members if self._tallies[row].drop > 0]
        misses = ((self.measured.cases[row], self.measured.first_miss(row)) for row in rows[:_SHOWN_CASES])
        return "\n".join(f"{clip(case.as_python(), 200)} {miss.complaint}" for case, miss in misses if miss)


def why_unusable(measured: SuiteRuns) -> Judgement | None:
    """Runs that prove nothing, either way."""
    if not measured.cases:
        return Judgement.of(Outcome.ERROR, "the suite is configured but holds no case")
    if fault := next((run.fault for run in measured.of("baseline") if run.fault), None):
        return Judgement.of(Outcome.ERROR, f"on the base, {fault}")
    if fault := next((run.fault for run in measured.of("candidate") if run.fault), None):
        # The candidate's process has a say in these words, and it has seen the hidden inputs.
        told = fault if measured.suite == "public" else "the cases did not run to a clean end"
        return Judgement.of(Outcome.INCONCLUSIVE, f"with the patch, {told}")
    results = [result for run in measured.runs for result in run.results]
    if not any(result.observed.ran for result in results):
        return Judgement.of(Outcome.ERROR, "no case can be called on either side: check the suite's imports")
    # Failing public cases join the queue, so that suite may hold nothing but bugs that wait their turn.
    shows_bugs = measured.suite == "public" and any(_shows_a_bug(result.observed) for result in results)
    if not shows_bugs and not any(result.passes for result in results):
        reason = "no case held on either side, so nothing was measured: check what the cases need to run"
        return Judgement.of(Outcome.ERROR, reason, results[0].complaint if measured.suite == "public" else "")
    return None


def _shows_a_bug(seen: Observation) -> bool:
    return seen.ran and (seen.raised is None or is_about_data(seen.raised))


@dataclass(frozen=True)
class Losses:
    measured: SuiteRuns
    fresh: Mapping[int, Tally] = field(default_factory=dict)
    """Further samples of the suspects, by position in the suite."""

    @property
    def suspects(self) -> list[int]:
        return [row for row, tally in enumerate(self.measured.tallies) if tally.drop == 1]

    @property
    def is_unanimous(self) -> bool:
        return all(tally.drop == 1 for tally in self.fresh.values())

    @cached_property
    def lost(self) -> list[int]:
        return [
            row
            for row, tally in self.fresh.items()
            if tally.drop == 1 or is_beyond_chance([tally], len(self.fresh))
        ]


def judge_kept_cases(suites: Sequence[Losses]) -> Judgement:
    if not suites:
        return Judgement.not_configured("there is no case suite")
    if not (losing := [suite for suite in suites if suite.lost]):
        return Judgement.passed("no case that always held now always fails")
    reason = f"the patch always fails what always held: {' and '.join(map(_summary, losing))}"
    findings = [finding for suite in losing for finding in _findings(suite)]
    return Judgement.held(reason, findings, "\n".join(line for suite in losing for line in _misses(suite)))


def _summary(suite: Losses) -> str:
    if suite.measured.suite != "public":
        return count(len(suite.lost), "held-out case")
    calls = (clip(one_line(suite.measured.cases[row].as_python()), 60) for row in suite.lost)
    return f"{count(len(suite.lost), 'public case')} ({name_some(calls)})"


def _findings(suite: Losses) -> list[str]:
    """The digest of one short hidden case could be guessed, so the whole suite goes into it."""
    name, cases = suite.measured.suite, suite.measured.cases
    salt = "" if name == "public" else sha256("".join(case.digest() for case in cases))
    return [f"{name} case {sha256(salt + cases[row].digest())[:16]}" for row in suite.lost]


def _misses(suite: Losses) -> list[str]:
    rows = suite.lost if suite.measured.suite == "public" else []
    misses = ((suite.measured.cases[row], suite.measured.first_miss(row)) for row in rows)
    return [f"{clip(case.as_python(), 200)} {miss.complaint}" for case, miss in misses if miss]


@dataclass(frozen=True)
class Timing:
    base_ms: float
    candidate_ms: float

    @property
    def ratio(self) -> float:
        return max(self.candidate_ms, _SHORTEST_MS) / max(self.base_ms, _SHORTEST_MS)

    def is_slower(self, policy: EvidencePolicy) -> bool:
        return (
            self.ratio > policy.latency_ratio and self.candidate_ms - self.base_ms > policy.latency_floor_ms
        )

    def __str__(self) -> str:
        return f"{self.base_ms:.2f} ms to {self.candidate_ms:.2f} ms (ratio {self.ratio:.2f})"


def judge_latency(suites: Sequence[SuiteRuns], policy: EvidencePolicy) -> Judgement:
    if not suites:
        return Judgement.not_configured("there is no suite of cases")
    timed = [suite for suite in suites if suite.timed]
    if not timed:
        return Judgement.not_configured("no case holds on both sides, so there is nothing to time")
    overall = [
        Timing(suite.p95_ms(suite.of("baseline")), suite.p95_ms(suite.of("candidate"))) for suite in timed
    ]
    timings = overall if len(timed) > 1 else overall + _pairs(timed[0])
    slower = [timing.is_slower(policy) for timing in timings]
    figures = ", ".join(f"{suite.suite} {timing}" for suite, timing in zip(timed, overall, strict=True))
    reason = f"p95: {figures}; {limit_in_words(policy)}"
    if any(slower) and not all(slower):
        reason += f"; a spike that did not repeat in {'both suites' if len(timed) > 1 else 'every pair'}"
    answer = Judgement.of(Outcome.FAIL if all(slower) else Outcome.PASS, reason)
    ratio = min(timing.ratio for timing in overall)
    return answer.model_copy(update={"measured": ratio, "limit": policy.latency_ratio})


def limit_in_words(policy: EvidencePolicy) -> str:
    return f"limit {policy.latency_ratio:.2f} above a floor of {policy.latency_floor_ms:g} ms"


def _pairs(suite: SuiteRuns) -> list[Timing]:
    neighbours = zip(suite.of("baseline"), suite.of("candidate"), strict=True)
    return [Timing(suite.p95_ms([base]), suite.p95_ms([candidate])) for base, candidate in neighbours]


def judge_superiority(suites: Sequence[SuiteRuns]) -> Judgement:
    if not suites:
        reason = "an experiment is judged by its scores: set suites.held_out or suites.public"
        return Judgement.of(Outcome.ERROR, reason)
    deciding = max(suites, key=lambda suite: suite.suite == "held_out")
    low, high = gain_interval(deciding.tallies)
    gain = 0 - weighted_drop(deciding.tallies)  # Negating would show no change as -0.000.
    reason = (
        f"the {deciding.suite} score moved by {gain:+.3f}, with a 95% interval of {low:+.3f} to {high:+.3f}; "
        "all of it must be above zero"
    )
    answer = Judgement.of(Outcome.PASS if low > ROUNDING else Outcome.FAIL, reason)
    return answer.model_copy(update={"measured": low, "limit": 0.0})


def rejudge_categories(stored: Judgement, report: Report, today: EvidencePolicy) -> Judgement:
    then, measured = report.policy.evidence, stored.measured
    # A drop that passed above its limit was put down to chance, and still is.
    if (
        measured is None
        or (stored.clear and measured > then.category_drop)
        or today.category_drop == then.category_drop
    ):
        return stored
    reason = f"the largest fall was {measured:.2f}; limit {today.category_drop:g}"
    return Judgement.within(measured, today.category_drop, reason)


def rejudge_latency(stored: Judgement, report: Report, today: EvidencePolicy) -> Judgement:
    then = report.policy.evidence
    is_same = (today.latency_ratio, today.latency_floor_ms) == (then.latency_ratio, then.latency_floor_ms)
    if stored.measured is None or is_same:
        return stored
    timings = [Timing(suite.baseline.p95_ms, suite.candidate.p95_ms) for suite in report.measurements]
    outcome = Outcome.FAIL if all(timing.is_slower(today) for timing in timings) else Outcome.PASS
    return Judgement.of(outcome, f"p95: {', '.join(map(str, timings))}; {limit_in_words(today)}")


def collect_limit(suite: SuiteName, measure: Measure, context: GateContext) -> Judgement | None:
    return context.once(case_suites).limits(suite).get(measure)


def collect_latency(context: GateContext) -> Judgement:
    """A slowdown ends an idea for good, so it has to show again in a second measurement."""
    suites, policy = context.once(case_suites), context.policy.evidence
    if (first := judge_latency(suites.measured, policy)).clear:
        return first
    second = judge_latency([suites.measure(one.suite, one.cases) for one in suites.measured], policy)
    if not second.clear or second.measured is None:
        return first
    return second.model_copy(update={"detail": f"A first measurement did not repeat. {first.reason}"})


def collect_superiority(context: GateContext) -> Judgement:
    if context.idea.evidence != "superiority":
        return Judgement.not_configured("a targeted fix need not raise a score")
    return judge_superiority(context.once(case_suites).measured)


def collect_kept_cases(context: GateContext) -> Judgement:
    return judge_kept_cases(context.once(case_suites).losses())


def case_suites(context: GateContext) -> "CaseSuites":
    return CaseSuites(context.runner, context.base, context.under_the_old_tests, context.cases)


@dataclass
class CaseSuites:
    """Each suite is measured when a gate first asks for it."""

    runner: Runner
    base: Tree
    candidate: Tree
    suites: Suites
    measured: list[SuiteRuns] = field(default_factory=list, init=False)
    _judged: dict[SuiteName, dict[Measure, Judgement]] = field(default_factory=dict, init=False)

    def limits(self, suite: SuiteName) -> dict[Measure, Judgement]:
        if suite not in self._judged:
            self._judged[suite] = self._limits(suite, getattr(self.suites, suite))
        return self._judged[suite]

    def losses(self) -> list[Losses]:
        return [self._confirmed(Losses(suite)) for suite in self.measured]

    def _limits(self, suite: SuiteName, cases: Sequence[Case] | None) -> dict[Measure, Judgement]:
        if cases is None:
            return dict.fromkeys(get_args(Measure), Judgement.not_configured(f"suites.{suite} is not set"))
        measured = self.measure(suite, cases)
        if unusable := why_unusable(measured):
            return {"score": unusable}
        self.measured.append(measured)
        return self._sampled_further(Drops(measured, self.runner.policy.evidence.category_drop)).judge()

    def measure(self, suite: SuiteName, cases: Sequence[Case]) -> SuiteRuns:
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
