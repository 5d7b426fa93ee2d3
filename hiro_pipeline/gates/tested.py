"""What was not tested has not passed: finding the changed functions, and whether a passing test ran each."""

import ast
import json
import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from itertools import takewhile
from pathlib import PurePosixPath

from hiro_pipeline.gates.context import GateContext
from hiro_pipeline.gates.idle_tests import fails_otherwise, is_a_known_bug, names_used_by, size_of
from hiro_pipeline.gates.names import assigned_in
from hiro_pipeline.gates.paired_tests import Pair, found_again, has
from hiro_pipeline.gates.regression import SuiteTrials
from hiro_pipeline.gates.statements import Statement, difference, must_come_first, statements_in
from hiro_pipeline.git.trees import carried_files
from hiro_pipeline.records.cases import Case
from hiro_pipeline.records.layout import FileChange, Role
from hiro_pipeline.records.runs import TestResult
from hiro_pipeline.records.syntax import Definition, Function, final_name, is_inert, parse_to_edit
from hiro_pipeline.records.text import count, name_some
from hiro_pipeline.records.verdicts import Judgement
from hiro_pipeline.sandbox.folders import Tree
from hiro_pipeline.sandbox.inside.job import DATA_PROBES_FILE, PROBES_FILE
from hiro_pipeline.sandbox.runs import Selection

# It finds the file from its own place, since a child process may have any environment and any folder.
_OPENING = """
import mmap, pathlib
with (pathlib.Path(module).resolve().parents[{depth}] / {file!r}).open("r+b") as file:
    probes = mmap.mmap(file.fileno(), 0)
"""
# Under a name of its own, so that the tracer does not take it for the project looking at the machine.
_PROLOGUE = """
try:
    __probes__ = {{"__name__": "_hiro_probes", "module": __file__}}
    exec({opening!r}, __probes__)
    __probes__ = __probes__["probes"]
except (NameError, IndexError, OSError):
    __probes__ = {{}}
"""


_NEEDS_A_BUILD = re.compile(
    r"(?i).*(\.(c|cc|cpp|cxx|c\+\+|h|hh|hpp|hxx|inc|inl|ipp|cu|cuh|m|mm|s|asm|pyx|pxd|pxi|rs|go|zig|nim|swift|d"
    r"|f|for|f77|f90|f95|f03|pyf|i|sip|java|kt|scala|cs|proto|thrift|capnp|fbs|g4|l|y|cmake)(\.in|\.tp)?"
    r"|(^|/)(cmakelists\.txt|cargo\.toml|go\.mod|meson\.build|makefile))"
)
_NEVER_BUILT = (".md", ".rst", ".pyi", ".typed")
_HAS_NO_SOURCE = re.compile(r"(?i)(.*/)?(\.env[^/]*|_*version_*(\.\w+)?)")
_HEADER_BYTES = 2000


@dataclass(frozen=True)
class Unit:
    """A function, or with no name all that a module runs at import, or a data file."""

    path: str
    scope: tuple[str, ...] = ()
    line: int = 0

    @property
    def place(self) -> str:
        """As a trace reports it."""
        return f"{self.path}:{self.line}:{self.scope[-1]}" if self.scope else self.path

    @property
    def runs_at_import(self) -> bool:
        return not self.scope

    def __str__(self) -> str:
        return f"{self.path}::{'.'.join(self.scope)}" if self.scope else self.path


@dataclass(frozen=True)
class ChangedStatement:
    path: str
    start: tuple[int, int]
    lines: range
    runs_at_import: bool


Probed = Unit | ChangedStatement


def changed_statements(change: FileChange) -> list[ChangedStatement]:
    """Less those that only declare something, or open a block whose own statements speak for it."""
    silent = Definition | ast.Global | ast.Nonlocal | ast.Try | ast.TryStar
    return [
        ChangedStatement(change.path, (node.lineno, node.col_offset), one.lines, _is_outside_functions(one))
        for one in difference(change).added
        if isinstance(node := one.node, ast.stmt) and not (isinstance(node, silent) or must_come_first(node))
        if not (isinstance(node, ast.AnnAssign) and node.value is None)
    ]


def first_line(function: Function) -> int:
    return min(node.lineno for node in (function, *function.decorator_list))


def changed_units(change: FileChange) -> list[Unit]:
    """Code that only moved inside its file is unchanged, and code that is gone has nothing left to run."""
    if not change.is_python:
        return []
    old, new = (list(_units(change.path, side)) for side in (change.before, change.after))
    before = {(unit.scope, essence) for unit, essence, _ in old}
    # Counted, since overloads and the parts of a property share a name.
    had, has_now = (
        Counter(unit.scope for unit, _, is_a_stub in side if not is_a_stub) for side in (old, new)
    )
    return [
        unit
        for unit, essence, is_a_stub in new
        if (unit.scope, essence) not in before and (not is_a_stub or has_now[unit.scope] < had[unit.scope])
    ]


def _units(path: str, source: bytes | None) -> Iterator[tuple[Unit, tuple[str, ...], bool]]:
    """Each with its statements, and whether it is a stub."""
    owned: defaultdict[Statement | None, list[str]] = defaultdict(list)
    headers: dict[ast.AST, Statement] = {}
    for statement in statements_in(source):
        if isinstance(statement.node, Function):
            headers[statement.node] = statement
        around = (headers[node] for node in (statement.node, *reversed(statement.parents)) if node in headers)
        owned[next(around, None)].append(statement.essence)
    for header, essence in owned.items():
        if header is None:
            yield Unit(path), tuple(essence), False
        elif isinstance(node := header.node, Function):
            yield Unit(path, (*header.scope, node.name), first_line(node)), tuple(essence), _is_a_stub(node)


def _is_a_stub(function: Function) -> bool:
    match [statement for statement in function.body if not is_inert(statement)]:
        case [ast.Raise(exc=ast.Call(func=error) | (ast.Name() as error))]:
            return final_name(error) == "NotImplementedError"
        case body:
            return not body


def names_for(changes: Sequence[FileChange]) -> set[str]:
    """The names by which a test would reach the changed code. It gets at private code through the public."""
    names: set[str] = set()
    for change in (change for change in changes if change.is_python):
        edit = difference(change)
        edited = (*edit.added, *edit.removed)
        constants = assigned_in(s.node for s in edited if _is_outside_functions(s))
        own = {_public_name(unit.scope) for unit in changed_units(change) if unit.scope}
        names |= _with_users(own | constants, constants, statements_in(change.after))
    return names


def users_of(changes: Sequence[FileChange]) -> set[str]:
    """What is itself unchanged, but leans on a changed constant or a changed private function."""
    changed = {_public_name(unit.scope) for change in changes for unit in changed_units(change) if unit.scope}
    return names_for(changes) - changed


def _with_users(names: set[str], constants: Iterable[str], statements: Sequence[Statement]) -> set[str]:
    users: defaultdict[str, set[str]] = defaultdict(set)
    for statement in (statement for statement in statements if statement.scope):
        for node in statement.expressions:
            users[final_name(node)].add(_public_name(statement.scope))
    waiting = [*constants, *(name for name in names if name.startswith("_"))]
    while waiting:
        found = users.pop(waiting.pop(), set()) - names
        names |= found
        waiting += [name for name in found if name.startswith("_")]
    return names


def _public_name(scope: Sequence[str]) -> str:
    """Nobody calls `__init__` by its name."""
    return next((name for name in reversed(scope) if not name.endswith("__")), scope[-1])


def _is_outside_functions(statement: Statement) -> bool:
    return not any(isinstance(parent, Function) for parent in statement.parents)


def with_probes(changes: Sequence[FileChange], units: Sequence[Probed]) -> list[FileChange]:
    """Each unit's probe has the number of its position."""
    numbers: dict[object, int] = {
        (unit.path, unit.line if isinstance(unit, Unit) else unit.start): number
        for number, unit in enumerate(units)
    }
    watched = {unit.path for unit in units if unit.path.endswith(".py")}
    probed = [_probed(change, numbers) if change.path in watched else change for change in changes]
    if data := [(number, unit.path) for number, unit in enumerate(units) if unit.path not in watched]:
        probed.append(FileChange(DATA_PROBES_FILE, None, json.dumps(data).encode()))
    return [*probed, FileChange(PROBES_FILE, None, bytes(len(units)))] if units else probed


def _probed(change: FileChange, numbers: dict[object, int]) -> FileChange:
    module = parse_to_edit(change.after)
    assert module
    blocks = [
        getattr(node, name, None) for node in ast.walk(module) for name in ("body", "orelse", "finalbody")
    ]
    for block in (block for block in blocks if isinstance(block, list)):
        for place, statement in reversed(list(enumerate(block))):
            if (number := numbers.get((change.path, (statement.lineno, statement.col_offset)))) is not None:
                block[place:place] = ast.parse(f"__probes__[{number}] = 1").body
    prologue = _PROLOGUE.format(opening=_OPENING.format(depth=change.path.count("/"), file=PROBES_FILE))
    for owner in [module, *(node for node in ast.walk(module) if isinstance(node, Function))]:
        is_module = isinstance(owner, ast.Module)
        number = numbers.get((change.path, first_line(owner) if isinstance(owner, Function) else 0))
        code = prologue if is_module else ""
        code += "" if number is None else f"__probes__[{number}] = 1"
        start = len(list(takewhile(must_come_first, owner.body)))
        owner.body[start:start] = ast.parse(code).body
    return replace(change, after=ast.unparse(module).encode())


@dataclass(frozen=True)
class Gaps:
    tests: int
    idle: int
    """How many of the base's tests pass on neither side."""
    concerned: Sequence[str]
    """Those of them that bear on the patch."""
    unrun: Sequence[str]
    unbuilt: Sequence[str]
    lines: Mapping[str, tuple[int, ...]] = field(default_factory=dict)
    """The changed lines that nothing ran. They are shown, and hold nothing."""


def judge_tested(gaps: Gaps) -> Judgement:
    share = f"{gaps.idle} of {gaps.tests} tests are skipped or red on both sides"
    is_most = 2 * gaps.idle > gaps.tests
    concerned = name_some(gaps.concerned, 2)
    doubts = [
        (share, "untested", ["most of the suite"] if is_most else []),
        (f"no passing test or case runs {name_some(gaps.unrun, 2)}", "not run", gaps.unrun),
        (f"nothing was built from the new {name_some(gaps.unbuilt, 2)}", "not built", gaps.unbuilt),
        (
            f"the change bears on {concerned}, skipped or red on both sides in the sandbox",
            "skipped or red",
            gaps.concerned,
        ),
    ]
    if found := [f"{label}: {name}" for _, label, names in doubts for name in names]:
        answer = Judgement.held("; and ".join(words for words, _, names in doubts if names), found)
    else:
        lines = sum(map(len, gaps.lines.values()))
        but = f", but not {count(lines, 'changed line')}" if lines else ""
        answer = Judgement.passed(f"passing tests or cases run each changed function{but}; {share}")
    return answer.model_copy(update={"untested_lines": dict(gaps.lines)})


def unbuilt(
    production: Sequence[FileChange], carried: Mapping[str, bytes], read: Collection[str]
) -> list[str]:
    """For source that no build read: tests meet whatever was made from the base's."""
    products = {path: content for path, content in carried.items() if not _HAS_NO_SOURCE.fullmatch(path)}
    headers = b"\n".join(content[:_HEADER_BYTES] for content in products.values())
    stems = {_stem(path) for path in products if not path.endswith(".py")}

    def may_be_a_source(change: FileChange) -> bool:
        is_credited = PurePosixPath(change.path).name.encode() in headers
        if change.is_python:
            return is_credited or _stem(change.path) in stems
        return is_credited or change.path not in read or _stem(change.path) in map(_stem, products)

    return [
        change.path
        for change in production
        if not change.path.endswith(_NEVER_BUILT)
        if _NEEDS_A_BUILD.fullmatch(change.path) or (products and may_be_a_source(change))
    ]


def _stem(path: str) -> PurePosixPath:
    file = PurePosixPath(path)
    return file.parent / file.name.partition(".")[0]


def collect(context: GateContext) -> Judgement:
    return judge_tested(context.once(coverage_of).gaps())


def coverage_of(context: GateContext) -> "Coverage":
    idea, suites = context.idea, context.cases
    cases = [*idea.replay, *idea.peers, *(suites.public or ()), *(suites.held_out or ())]
    return Coverage(context.once(SuiteTrials), cases, context.reached)


@dataclass(frozen=True)
class Coverage:
    """Nothing is run for what the contract has shown already."""

    suites: SuiteTrials
    cases: Sequence[Case]
    reached: Collection[str]

    def gaps(self) -> Gaps:
        source, suites = self.suites.old_source, self.suites.compared
        tests = {test.id: test for suite in suites.values() for test in suite.baseline.tests}
        idle = {pair.test.id: pair.test for arguments in suites for pair in self._idle(arguments)}
        red = [test for arguments in suites for test in self._red_nearby(arguments)]
        concerned = {
            test.function for test in (*red, *self._skipped_with_no_stand_in(tests.values(), idle.values()))
        }
        missed, lines = self._missed(), defaultdict[str, set[int]](set)
        for statement in (one for one in missed if isinstance(one, ChangedStatement)):
            lines[statement.path].update(statement.lines)
        functions = {one.path for one in missed if isinstance(one, Unit) and one.scope}
        return Gaps(
            tests=sum(size_of(test, source) for test in tests.values()),
            idle=sum(size_of(test, source) for test in idle.values()),
            concerned=sorted(concerned),
            unrun=[
                str(one)
                for one in missed
                if isinstance(one, Unit) and (one.scope or one.path not in functions)
            ],
            lines={path: tuple(sorted(numbers)) for path, numbers in lines.items()},
            unbuilt=unbuilt(self._unread_by_the_build(), self._carried(), self.reached),
        )

    @cached_property
    def probed_tree(self) -> Tree | None:
        """None where the contract has run all that changed."""
        return self._probed(self.suites.versions.changes, self._unreached) if self._unreached else None

    @cached_property
    def _unreached(self) -> list[Probed]:
        reached = set(self.reached)
        statements = [
            one
            for change in self._production
            for one in changed_statements(change)
            if reached.isdisjoint(f"{one.path}:{line}" for line in one.lines)
        ]
        return [*(unit for unit in self._units if unit.place not in reached), *statements]

    def _missed(self) -> list[Probed]:
        left = set(range(len(self._unreached)))
        for hit in self._hits(self.probed_tree) if self.probed_tree else ():
            if not (left := left.difference(hit)):
                break
        return [self._unreached[number] for number in sorted(left)]

    def _hits(self, tree: Tree) -> Iterator[list[int]]:
        runner, units = self.suites.runner, self._unreached
        modules = {number for number, unit in enumerate(units) if unit.runs_at_import}
        for arguments in reversed(self.suites.compared):
            run = runner.tests(tree, Selection(arguments))
            # Running out of time means nothing while other runs share the machine.
            if run.broke_off:
                runner.wait_for_early_runs()
                run = runner.tests(tree, Selection(arguments))
            # A module is imported once, by whichever test comes first.
            hit = [n for test in run.tests for n in test.probes if test.outcome == "passed" or n in modules]
            yield [*run.probes_at_import, *hit] if run.having("passed") else []
        results = runner.cases(tree, self.cases).results
        yield [number for result in results if result.held for number in result.observed.probes]

    def _idle(self, arguments: tuple[str, ...]) -> list[Pair]:
        """But for those that pass as the patch has them, as when it lifts a skip."""
        steady = (pair for trial in self.suites.trials for pair in trial.steady)
        revived = {p.test.id for p in steady if has("passed", p.after) and not has("passed", p.before)}
        return [pair for pair in self.suites.compared[arguments].idle if pair.test.id not in revived]

    def _skipped_with_no_stand_in(
        self, tests: Iterable[TestResult], idle: Iterable[TestResult]
    ) -> list[TestResult]:
        """Skipped tests of code that leans on the change, where no passing test takes their place."""
        names = partial(names_used_by, source=self.suites.old_source)
        unshown = users_of(self._production) - {place.rpartition(":")[2] for place in self.reached}
        skipped = (test for test in idle if test.outcome == "skipped" and not test.expected_to_fail)
        if not (unshown and (near := [test for test in skipped if names(test) & unshown])):
            return []
        unshown.difference_update(*(names(test) for test in tests if test.outcome == "passed"))
        return [test for test in near if names(test) & unshown]

    def _red_nearby(self, arguments: tuple[str, ...]) -> Iterator[TestResult]:
        """Outside the sandbox they may be green, and the patch may break them."""
        source = self.suites.old_source
        pairs = [pair for pair in self._idle(arguments) if has("failed", pair.after)]
        if not (pairs and self._production):
            return
        names, again = names_for(self._production), self._watched(arguments, pairs)
        for pair in pairs:
            seen = again.get((pair.after or pair.test).id) or pair.test
            # A test whose message changes on every run has not changed because of the patch.
            is_changed = fails_otherwise(pair) and not fails_otherwise(Pair(pair.after, seen))
            is_near = bool(seen.probes) or bool(names_used_by(pair.test, source) & names)
            if is_changed or (is_near and not is_a_known_bug(seen)):
                yield pair.test

    def _watched(self, arguments: tuple[str, ...], pairs: Sequence[Pair]) -> dict[str, TestResult | None]:
        """Those that got as far as running anything, run again under watch."""
        started = [pair.after for pair in pairs if pair.after and pair.after.phase != "collect"]
        if not started:
            return {}
        changes = self.suites.versions.under_the_old_tests
        units = [
            unit
            for c in self.suites.runner.layout.select(changes, Role.PRODUCTION)
            for unit in changed_units(c)
        ]
        files = sorted({test.id.partition("::")[0] for test in started})
        selection = Selection(arguments, files=files, only=[test.id for test in started], contract=[])
        tree = self._probed(changes, [unit for unit in units if unit.scope])
        return found_again(started, self.suites.runner.tests(tree, selection), any_row=True)

    def _probed(self, changes: Sequence[FileChange], units: Sequence[Probed]) -> Tree:
        return self.suites.base.changed(with_probes(changes, units))

    def _unread_by_the_build(self) -> list[FileChange]:
        sandbox, base = self.suites.runner.sandbox, self.suites.base
        before, after = (
            sandbox.built(tree).read for tree in (base, base.changed(self.suites.versions.changes))
        )
        return [c for c in self._production if c.path not in (before if c.after is None else after)]

    def _carried(self) -> dict[str, bytes]:
        root = self.suites.base.export
        patterns = [
            p for p in self.suites.runner.policy.target.carry if (root / p).exists() or any(root.glob(p))
        ]
        return {
            file.relative_to(root).as_posix(): file.read_bytes() for file in carried_files(root, patterns)
        }

    @cached_property
    def _production(self) -> tuple[FileChange, ...]:
        return self.suites.runner.layout.select(self.suites.versions.changes, Role.PRODUCTION)

    @cached_property
    def _units(self) -> list[Unit]:
        data = [
            Unit(change.path)
            for change in self._unread_by_the_build()
            if not change.is_python and change.after not in (None, change.before)
            if not (change.path.endswith(_NEVER_BUILT) or _NEEDS_A_BUILD.fullmatch(change.path))
        ]
        return [*(unit for change in self._production for unit in changed_units(change)), *data]
