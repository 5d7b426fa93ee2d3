"""Telling the edits that are likely to be right from those that merely fit the cases."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace

from hiro_pipeline.builders.templates.baseline import Baseline
from hiro_pipeline.builders.templates.edit_runner import EditRunner, Result
from hiro_pipeline.builders.templates.probes import probes_near
from hiro_pipeline.builders.templates.source import Mutation

_PROBES = 48
_PROBE_SECONDS = 0.02
_MENDED_CASE_COST = -3
_CRASH_COST = 2


@dataclass(frozen=True)
class Behaviour:
    """Edits that gave the same results on every probe, the likeliest first."""

    edits: list[Mutation]

    @property
    def weight(self) -> float:
        return sum(2**-edit.cost for edit in self.edits)


def behaviours_of(
    fitting: Sequence[Mutation], baseline: Baseline, edit_runner: EditRunner
) -> list[Behaviour]:
    """The likeliest first."""
    concerned = {known.case.call for known in baseline.failing}
    seeds = [known for known in baseline.failing + baseline.passing if known.case.call in concerned]
    seconds = _PROBE_SECONDS + baseline.failing[0].within(0)[1]
    probes = probes_near([known.case.inputs() for known in seeds], _PROBES)
    on_base, *rows = edit_runner.run([None, *fitting], [(probe, seconds) for probe in probes])
    meant = {known.case.expect.raises.rpartition(".")[2] for known in seeds if known.case.expect.raises}
    answerable = [
        not all(_crashed(result, meant) for result in column) for column in zip(on_base, *rows, strict=True)
    ]

    alike: dict[tuple[str, ...], list[Mutation]] = defaultdict(list)
    for edit, row, mended in zip(fitting, rows, _cases_mended(fitting, baseline, edit_runner), strict=True):
        crashes = sum(
            could and _crashed(result, meant) for could, result in zip(answerable, row, strict=True)
        )
        # Code that is in use is mostly right, so a fix changes few of its answers.
        changes = sum(
            not _crashed(before, meant) and _outcome(before) != _outcome(after)
            for before, after in zip(on_base, row, strict=True)
        )
        doubt = _CRASH_COST * math.log2(1 + crashes) + math.log2(1 + changes)
        cost = edit.cost + doubt + _MENDED_CASE_COST * mended
        alike[tuple(map(_outcome, row))].append(replace(edit, cost=cost))
    found = [Behaviour(sorted(edits, key=lambda edit: edit.cost)) for edits in alike.values()]
    return sorted(found, key=lambda behaviour: -behaviour.weight)


def _cases_mended(edits: Sequence[Mutation], baseline: Baseline, edit_runner: EditRunner) -> list[int]:
    rows = edit_runner.run(edits, [known.within(_PROBE_SECONDS) for known in baseline.also_failing])
    return list(map(sum, edit_runner.judge([known.case for known in baseline.also_failing], rows)))


def _crashed(result: Result, meant: set[str]) -> bool:
    raised = result.observation.raised
    return raised is not None and meant.isdisjoint(raised.lineage)


def _outcome(result: Result) -> str:
    return "raised" if result.observation.raised else repr(result.observation.value)
