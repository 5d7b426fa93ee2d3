"""A case that always held and now always fails is for a person, whatever the patch gains elsewhere."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from hiro_pipeline.gates.paired.chance import is_beyond_chance
from hiro_pipeline.gates.paired.scores import Tally
from hiro_pipeline.gates.paired.suite_runs import SuiteRuns
from hiro_pipeline.records.record import sha256
from hiro_pipeline.records.text import clip, count, name_some, one_line
from hiro_pipeline.records.verdicts import Gate, GateResult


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


def judge_kept_cases(suites: Sequence[Losses]) -> GateResult:
    if not suites:
        return Gate.KEPT_CASES.not_configured("there is no case suite")
    if not (losing := [suite for suite in suites if suite.lost]):
        return Gate.KEPT_CASES.passed("no case that always held now always fails")
    reason = f"the patch always fails what always held: {' and '.join(map(_summary, losing))}"
    findings = [finding for suite in losing for finding in _findings(suite)]
    return Gate.KEPT_CASES.held(
        reason, findings, "\n".join(line for suite in losing for line in _misses(suite))
    )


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
