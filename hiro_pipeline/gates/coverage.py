"""Finding what of a patch was not tested. Nothing is run for what the contract has shown already."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial

from hiro_pipeline.gates.breakage import Breakage
from hiro_pipeline.gates.paired import idle_tests
from hiro_pipeline.gates.paired.functions import Unit, changed_units, names_for, users_of
from hiro_pipeline.gates.paired.tested import Gaps, judge_tested, unbuilt
from hiro_pipeline.gates.pairing import Pair, found_again, has
from hiro_pipeline.gates.probes import with_probes
from hiro_pipeline.git.trees import carried_files
from hiro_pipeline.records.cases import Case
from hiro_pipeline.records.layout import FileChange, Role
from hiro_pipeline.records.runs import TestResult
from hiro_pipeline.records.verdicts import GateResult
from hiro_pipeline.sandbox.folders import Tree
from hiro_pipeline.sandbox.runs import Selection


@dataclass(frozen=True)
class Coverage:
    breakage: Breakage
    cases: Sequence[Case]
    reached: Collection[str]

    def gate(self) -> GateResult:
        source, suites = self.breakage.old_source, self.breakage.compared
        tests = {test.id: test for suite in suites.values() for test in suite.baseline.tests}
        idle = {pair.test.id: pair.test for arguments in suites for pair in self._idle(arguments)}
        red = [test for arguments in suites for test in self._red_nearby(arguments)]
        concerned = {test.function for test in (*red, *self._sole_witnesses(tests.values(), idle.values()))}
        gaps = Gaps(
            tests=sum(idle_tests.size_of(test, source) for test in tests.values()),
            idle=sum(idle_tests.size_of(test, source) for test in idle.values()),
            concerned=sorted(concerned),
            unrun=list(map(str, self._unrun())),
            unbuilt=unbuilt(self._production, self._carried(), self.reached),
        )
        return judge_tested(gaps)

    def _unrun(self) -> list[Unit]:
        reached = set(self.reached)
        units = [unit for unit in self._units if unit.place not in reached]
        left = set(range(len(units)))
        for hit in self._hits(units) if units else ():
            if not (left := left.difference(hit)):
                break
        functions = {units[number].path for number in left if units[number].scope}
        return [units[n] for n in sorted(left) if units[n].scope or units[n].path not in functions]

    def _hits(self, units: Sequence[Unit]) -> Iterator[list[int]]:
        runner, tree = self.breakage.runner, self._probed(self.breakage.versions.changes, units)
        modules = {number for number, unit in enumerate(units) if not unit.scope}
        for arguments in reversed(self.breakage.compared):
            run = runner.tests(tree, Selection(arguments))
            # A module is imported once, by whichever test comes first.
            hit = [n for test in run.tests for n in test.probes if test.outcome == "passed" or n in modules]
            yield [*run.probes_at_import, *hit] if run.having("passed") else []
        results = runner.cases(tree, self.cases).results
        yield [number for result in results if result.held for number in result.observed.probes]

    def _idle(self, arguments: tuple[str, ...]) -> list[Pair]:
        """But for those that pass as the patch has them, as when it lifts a skip."""
        revived = self.breakage.revived
        return [pair for pair in self.breakage.compared[arguments].idle if pair.test.id not in revived]

    def _sole_witnesses(self, tests: Iterable[TestResult], idle: Iterable[TestResult]) -> list[TestResult]:
        """Skipped tests of code that leans on the change, where no passing test takes their place."""
        names = partial(idle_tests.names_in, source=self.breakage.old_source)
        unshown = users_of(self._production) - {place.rpartition(":")[2] for place in self.reached}
        skipped = (test for test in idle if test.outcome == "skipped" and not test.expected_to_fail)
        if not (unshown and (near := [test for test in skipped if names(test) & unshown])):
            return []
        unshown.difference_update(*(names(test) for test in tests if test.outcome == "passed"))
        return [test for test in near if names(test) & unshown]

    def _red_nearby(self, arguments: tuple[str, ...]) -> Iterator[TestResult]:
        """Outside the sandbox they may be green, and the patch may break them."""
        source = self.breakage.old_source
        pairs = [pair for pair in self._idle(arguments) if has("failed", pair.after)]
        if not (pairs and self._production):
            return
        names, again = names_for(self._production), self._watched(arguments, pairs)
        for pair in pairs:
            seen = again.get((pair.after or pair.test).id) or pair.test
            # A test whose message changes on every run has not changed because of the patch.
            is_changed = idle_tests.fails_otherwise(pair) and not idle_tests.fails_otherwise(
                Pair(pair.after, seen)
            )
            is_near = bool(seen.probes) or bool(idle_tests.names_in(pair.test, source) & names)
            if is_changed or (is_near and not idle_tests.is_a_known_bug(seen)):
                yield pair.test

    def _watched(self, arguments: tuple[str, ...], pairs: Sequence[Pair]) -> dict[str, TestResult | None]:
        """Those that got as far as running anything, run again under watch."""
        started = [pair.after for pair in pairs if pair.after and pair.after.phase != "collect"]
        if not started:
            return {}
        changes = self.breakage.versions.under_the_old_tests
        units = [
            unit
            for c in self.breakage.runner.layout.select(changes, Role.PRODUCTION)
            for unit in changed_units(c)
        ]
        files = sorted({test.id.partition("::")[0] for test in started})
        selection = Selection(arguments, files=files, only=[test.id for test in started], contract=[])
        tree = self._probed(changes, [unit for unit in units if unit.scope])
        return found_again(started, self.breakage.runner.tests(tree, selection), any_row=True)

    def _probed(self, changes: Sequence[FileChange], units: Sequence[Unit]) -> Tree:
        return self.breakage.base.changed(with_probes(changes, units))

    def _carried(self) -> dict[str, bytes]:
        root = self.breakage.base.export
        patterns = [
            p for p in self.breakage.runner.policy.target.carry if (root / p).exists() or any(root.glob(p))
        ]
        return {
            file.relative_to(root).as_posix(): file.read_bytes() for file in carried_files(root, patterns)
        }

    @cached_property
    def _production(self) -> tuple[FileChange, ...]:
        return self.breakage.runner.layout.select(self.breakage.versions.changes, Role.PRODUCTION)

    @cached_property
    def _units(self) -> list[Unit]:
        return [unit for change in self._production for unit in changed_units(change)]
