"""The score, category and invariant gates of one suite."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from hiro_pipeline.gates.paired.chance import is_beyond_chance
from hiro_pipeline.gates.paired.scores import GATES, Group, Tally, groups_of
from hiro_pipeline.gates.paired.suite_runs import SuiteRuns
from hiro_pipeline.records.expectations import is_about_data
from hiro_pipeline.records.runs import Observation
from hiro_pipeline.records.text import clip, count, name_some, one_line
from hiro_pipeline.records.verdicts import Gate, GateResult, Outcome

_SHOWN_CASES = 10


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

    def gates(self) -> list[GateResult]:
        score, categories, invariants = GATES[self.measured.suite]
        failed = [group for group in self.still_breached() if self._persists(group)]
        broken = [group for group in failed if group.gate is invariants]
        return [self._judge(score, failed), self._judge(categories, failed), self._judge_invariants(broken)]

    @cached_property
    def _groups(self) -> list[Group]:
        return groups_of(self.measured.suite, self.measured.tallies, self.category_drop)

    @cached_property
    def _tallies(self) -> list[Tally]:
        return [self.fresh.get(row, first) for row, first in enumerate(self.measured.tallies)]

    def _persists(self, group: Group) -> bool:
        samples = [self.fresh[row] for row in group.members if row in self.fresh]
        return not self.fresh or is_beyond_chance(samples, len(self.doubted))

    def _judge(self, gate: Gate, failed: Sequence[Group]) -> GateResult:
        groups = [group for group in self._groups if group.gate is gate]
        at_fault = [group for group in failed if group.gate is gate]
        worst = max(at_fault or groups, key=lambda group: group.drop(self._tallies))
        drop = worst.drop(self._tallies)
        movement = f"fell {drop:.2g}" if drop > 0 else f"rose {-drop:.2g}" if drop else "did not fall"
        subject = clip(one_line(worst.name), 100)
        if gate is GATES[self.measured.suite].categories:
            subject = "the categories" if len(groups) > 1 and not drop else f"the category {subject}"
        reason = f"{subject} {movement}; limit {worst.limit:.2g}"
        if self.fresh and (at_fault or worst.is_breached(self._tallies)):
            reason += "; confirmed by further samples" if at_fault else "; within chance on further samples"
        answer = gate.answer(Outcome.FAIL if at_fault else Outcome.PASS, reason, self._misses(at_fault))
        return answer.model_copy(update={"measured": drop, "limit": worst.limit})

    def _judge_invariants(self, broken: Sequence[Group]) -> GateResult:
        gate = GATES[self.measured.suite].invariants
        total = sum(case.invariant for case in self.measured.cases)
        if not total:
            return gate.not_configured("the suite has no invariant case")
        reason = f"{len(broken)} of {count(total, 'invariant case')} newly failed"
        if broken and self.measured.suite == "public":
            reason += f": {name_some(one_line(group.name) for group in broken)}"
        return gate.within(len(broken), 0, reason, self._misses(broken))

    def _misses(self, groups: Sequence[Group]) -> str:
        if self.measured.suite != "public":
            return ""
        rows = [row for group in groups for row in group.members if self._tallies[row].drop > 0]
        misses = ((self.measured.cases[row], self.measured.first_miss(row)) for row in rows[:_SHOWN_CASES])
        return "\n".join(f"{clip(case.as_python(), 200)} {miss.complaint}" for case, miss in misses if miss)


def why_unusable(measured: SuiteRuns) -> GateResult | None:
    """Runs that prove nothing, either way."""
    gate = GATES[measured.suite].score
    if not measured.cases:
        return gate.answer(Outcome.ERROR, "the suite is configured but holds no case")
    if fault := next((run.fault for run in measured.of("baseline") if run.fault), None):
        return gate.answer(Outcome.ERROR, f"on the base, {fault}")
    if fault := next((run.fault for run in measured.of("candidate") if run.fault), None):
        # The candidate's process has a say in these words, and it has seen the hidden inputs.
        told = fault if measured.suite == "public" else "the cases did not run to a clean end"
        return gate.answer(Outcome.INCONCLUSIVE, f"with the patch, {told}")
    results = [result for run in measured.runs for result in run.results]
    if not any(result.observed.ran for result in results):
        return gate.answer(Outcome.ERROR, "no case can be called on either side: check the suite's imports")
    # Failing public cases join the queue, so that suite may hold nothing but bugs that wait their turn.
    shows_bugs = measured.suite == "public" and any(_shows_a_bug(result.observed) for result in results)
    if not shows_bugs and not any(result.passes for result in results):
        reason = "no case held on either side, so nothing was measured: check what the cases need to run"
        return gate.answer(Outcome.ERROR, reason, results[0].complaint if measured.suite == "public" else "")
    return None


def _shows_a_bug(seen: Observation) -> bool:
    return seen.ran and (seen.raised is None or is_about_data(seen.raised))
