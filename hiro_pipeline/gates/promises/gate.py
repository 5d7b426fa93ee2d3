"""An existing test is a promise. A patch may change one, but only a person can accept that."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence

from hiro_pipeline.gates.context import GateContext
from hiro_pipeline.gates.paired_tests import Pair, has
from hiro_pipeline.gates.promises.extensions import with_extensions_undone
from hiro_pipeline.gates.promises.suite_source import Reading, SuiteSource
from hiro_pipeline.gates.promises.walkthrough import Claim, Claims
from hiro_pipeline.gates.regression import SuiteTrials
from hiro_pipeline.gates.versions import lost_examples
from hiro_pipeline.records.layout import FileChange
from hiro_pipeline.records.runs import TestResult, TestRun
from hiro_pipeline.records.text import count, name_some
from hiro_pipeline.records.verdicts import Judgement

_NOTHING = Reading()
_UNREADABLE = Reading(frozenset([Claim(0)]))
"""A doctest or a generated test. All that it claims is to be there."""


def collect(context: GateContext) -> Judgement:
    suites = context.once(SuiteTrials)
    broken = suites.regression.broken
    weaker = (
        weakened(one.steady, one.old.candidate, suites.old_source, suites.versions.tests)
        for one in suites.trials
    )
    given_up = sorted(set().union(*weaker) - set(broken))
    context.excused = (*broken, *given_up)
    return judge_promises(broken, given_up)


def weakened(
    own: Sequence[Pair], unedited: TestRun, old: SuiteSource, edits: Sequence[FileChange]
) -> list[str]:
    """The passing tests of which some check no longer stands, there or wherever it has moved.

    `own` pairs the base's run with that of the patch's tests. `unedited` is the base's tests on the patch.
    """
    passing = [pair for pair in own if has("passed", pair.before)]
    kept = [pair.after for pair in own if pair.after and has("passed", pair.after)]
    before, after = _readings((pair.test for pair in passing), old), _readings(kept, old.changed(edits))
    if fallen := _fallen(before, after):
        as_they_were = _readings(kept, old.changed(with_extensions_undone(edits)))
        after |= {name: one for name, one in as_they_were.items() if not one.may_be_looser}
        fallen &= _fallen(before, after)
    documented = lost_examples(edits)
    fallen |= {name for name in before if _loses_examples(name, before[name], documented)}
    muted = [pair for pair in passing if _is_muted(pair) or pair.test.function in fallen]
    return [pair.test.id for pair in (*muted, *_lost_rows(own, unedited, before))]


def _readings(tests: Iterable[TestResult], source: SuiteSource) -> dict[str, Reading]:
    return {test.function: next(iter(source.readings(test)), _UNREADABLE) for test in tests}


def _fallen(before: Mapping[str, Reading], after: Mapping[str, Reading]) -> set[str]:
    gained = Claims.of(
        claim for name in after for claim in after[name].claims - before.get(name, _NOTHING).claims
    )

    def stands(name: str) -> bool:
        claims = after.get(name, _NOTHING).claims
        kept = Claims.of(claims)
        return all(kept.imply(claim) or gained.imply(claim) for claim in before[name].claims - claims)

    return {name for name in before if not stands(name)}


def _is_muted(pair: Pair) -> bool:
    after = pair.after
    return after is not None and (
        after.outcome == "skipped" or after.expected_to_fail > pair.test.expected_to_fail
    )


def _loses_examples(function: str, reading: Reading, documented: Mapping[str, set[str]]) -> bool:
    path, _, name = function.partition("::")
    if reading is _UNREADABLE:
        return any(f".{name}".endswith(owner) for owner in documented.get(path, ()))
    return bool(documented) and "doctest" in reading.names


def _lost_rows(own: Sequence[Pair], unedited: TestRun, readings: Mapping[str, Reading]) -> Iterator[Pair]:
    """Where rows are computed, the source cannot tell which there are, but the runs can."""
    old = [pair for pair in own if has("passed", pair.before)]
    sizes = Counter(pair.test.function for pair in own if pair.before)
    # A row that comes from the clock or from production code differs even where the test is left alone.
    steady = {(test.function, test.row) for test in unedited.tests}
    moved = [pair for pair in own if not (pair.before and pair.after and pair.before.row == pair.after.row)]
    spare = Counter(pair.after.row for pair in moved if pair.after and has("passed", pair.after))
    for pair in old:
        test = pair.test
        is_gone = pair.after is None or pair.after.row != test.row
        is_computed = readings[test.function].rows != sizes[test.function]
        if is_gone and is_computed and (test.function, test.row) in steady:
            spare[test.row] -= 1
            if spare[test.row] < 0:
                yield pair


def judge_promises(broken: Sequence[str], given_up: Sequence[str]) -> Judgement:
    findings = [
        f"{verb} {count(len(tests), 'existing test')}: {name_some(tests)}"
        for verb, tests in (("breaks and rewrites", broken), ("weakens, skips or deletes", given_up))
        if tests
    ]
    if not findings:
        return Judgement.passed("no existing test is broken, weakened, skipped or dropped")
    return Judgement.held(f"the patch {'; and '.join(findings)}", [*broken, *given_up])
