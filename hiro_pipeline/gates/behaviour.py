"""Whether the tests that show a fix depend on what the code does, and not on what it looks like."""

import ast
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import chain, permutations
from math import inf
from pathlib import PurePosixPath
from typing import Self

from hiro_pipeline.gates.context import GateContext
from hiro_pipeline.gates.contract import new_doctests
from hiro_pipeline.gates.contrast import FailToPassTest, contract_files, red_and_green
from hiro_pipeline.gates.names import Names, bindings_in, is_constant, text_of
from hiro_pipeline.gates.replay.gate import replay_path
from hiro_pipeline.gates.statements import Statement, difference, statement_at, statements_in
from hiro_pipeline.records.layout import FileChange, Role, is_an_assertion
from hiro_pipeline.records.runs import Activity, Raised
from hiro_pipeline.records.syntax import Function, bound_name
from hiro_pipeline.records.verdicts import Judgement

_FRAME = re.compile(r"^(.+):(\d+) in \S+$", re.MULTILINE)
_MUTABLE = (ast.List, ast.Dict, ast.Set, ast.Call)


_LOOKUPS = {
    *("hasattr", "getattr", "dir", "vars", "getmembers", "getattr_static", "find_spec", "import_module"),
    *("__dict__", "__all__", "signature", "getfullargspec", "__annotations__", "get_type_hints"),
    "assertHasAttr",
}
_FILE_LOOKUPS = {"exists", "is_file", "isfile", "listdir", "iterdir", "glob"}
_TEXTS = {"getsource", "getsourcelines", "getdoc", "__doc__", "__code__", "get_instructions"}
_READERS = {"read", "read_text", "read_bytes", "readlines"}
_TO_A_NEIGHBOUR = {"parent", "parents", "dirname", "with_name", "with_suffix"}

Binders = Mapping[tuple[ast.AST, str], Sequence[Statement]]
"""By block and name, the statements that bind it."""


_EVERYTHING = {"Exception", "BaseException"}


_CATCHES_ASSERTIONS = {"AssertionError", "Exception", "BaseException"}
_OPPOSITES = {ast.Is: ast.IsNot, ast.Eq: ast.NotEq, ast.In: ast.NotIn, ast.Lt: ast.GtE, ast.Gt: ast.LtE}


@dataclass(frozen=True)
class _Patch:
    """What is read off the edits once, for all the tests."""

    edits: Sequence[FileChange]
    names: frozenset[str]
    files: frozenset[str]
    constants: frozenset[str]
    keeps_new_state: bool
    swallows_errors: bool

    @classmethod
    def of(cls, edits: Sequence[FileChange]) -> Self:
        habits = any(map(_keeps_new_state, edits)), any(map(swallows_errors, edits))
        return cls(edits, new_names(edits), new_files(edits), idle_constants(edits), *habits)


def collect(context: GateContext) -> Judgement | None:
    if (trial := context.found(red_and_green)) is None:
        return None
    tests = {test.path: test.after for test in context.once(contract_files) if test.is_python and test.after}
    edits = context.having(Role.PRODUCTION, Role.PROSE)
    return judge_behaviour(trial.finding.fail_to_pass, edits, tests, context.once(replay_path))


def judge_behaviour(
    fail_to_pass: Sequence[FailToPassTest],
    edits: Sequence[FileChange],
    tests: Mapping[str, bytes],
    replay_test: str | None,
) -> Judgement:
    """One sound test is enough. `edits` is the patch less its tests; `tests` are their Python sources."""
    if liar := equal_to_anything(fail_to_pass):
        return Judgement.failed(f"{liar} passes on a result that claims to equal anything")
    objections, patch = [], _Patch.of(edits)
    for test in fail_to_pass:
        is_replay = test.red.id.partition("::")[0] == replay_test
        objection = _unconnected(test) if is_replay else _hollow(test, patch, tests)
        if not objection:
            return Judgement.passed(f"{test.red.id} depends on what the changed code does")
        objections.append(f"{test.red.id} {objection}")
    return Judgement.failed(objections[0], "\n".join(objections))


def equal_to_anything(fail_to_pass: Sequence[FailToPassTest]) -> str | None:
    """A wildcard that the base gives out too is the target's own business."""
    for test in fail_to_pass:
        red, green = test.red.activity, test.green.activity
        if green and green.equals_anything and not (red and red.equals_anything):
            return test.green.id
    return None


def _hollow(test: FailToPassTest, patch: _Patch, tests: Mapping[str, bytes]) -> str:
    activity, edits = test.green.activity or Activity(), patch.edits
    sources = [edit.path for edit in edits if edit.is_python]
    failures = _failing_checks(test, edits, tests)

    def fails_only_by(is_hollow: Callable[[Check], bool]) -> bool:
        return all(any(map(is_hollow, checks)) for checks in failures)

    if activity.reads_source or fails_only_by(lambda check: check.reads(sources)):
        return "reads the text of the changed code, which shows nothing of what it does"
    if fails_only_by(lambda check: check.introspects(patch.names, patch.files)):
        return "fails on the base only because a name, a file or some source text is missing"
    modules = {part for edit in edits for part in edit.path.removesuffix(".py").split("/")}
    if not (activity.calls_production or any(check.calls_into(modules) for check in chain(*failures))):
        return "calls no production code"
    if fails_only_by(lambda check: check.restates(patch.constants)):
        return "fails on the base only by the value of a constant that the changed code does not use"
    if not test.holds_again and patch.keeps_new_state:
        return "passes only the first time in a process, and the patch keeps new state between calls"
    if patch.swallows_errors and _only_calls(test, tests):
        return "asserts nothing, and the patch silences every exception; catch only the reported one"
    return _unconnected(test)


def _only_calls(test: FailToPassTest, tests: Mapping[str, bytes]) -> bool:
    bare = [asserts_nothing(*frame) for error in test.red.errors for frame in _frames(error, tests)]
    return bool(bare) and all(bare) and all(error.through_production for error in test.red.errors)


def _failing_checks(
    test: FailToPassTest, edits: Sequence[FileChange], tests: Mapping[str, bytes]
) -> "list[list[Check]]":
    """For each of its failures on the base, the statements of the patch's tests that led there."""
    if documented := [edit for edit in edits if test.red.id.startswith(f"{edit.path}::")]:
        return [list(map(Check.in_doctests, documented))]
    return [[Check.at(*frame) for frame in _frames(error, tests)] for error in test.red.errors]


def _frames(error: Raised, tests: Mapping[str, bytes]) -> list[tuple[bytes, int]]:
    """The source and the line of each step of its traceback that lies in these tests."""
    return [(tests[path], int(line)) for path, line in _FRAME.findall(error.traceback) if path in tests]


def _unconnected(test: FailToPassTest) -> str:
    # A fix that only deletes has no line of its own, so the lines that it removes count on the base.
    if any(side and side.touches_change for side in (test.red.activity, test.green.activity)):
        return ""
    return "runs no line that the patch changes"


def _keeps_new_state(edit: FileChange) -> bool:
    for statement in difference(edit).added:
        match statement.node:
            case ast.Global() | ast.Nonlocal() | ast.AugAssign(target=ast.Attribute()):
                return True
            case ast.Assign(targets=[ast.Attribute(value=ast.Name(id=owner))]) if owner != "self":
                return True
            case ast.Assign(value=value) | ast.AnnAssign(value=value) if not statement.scope:
                if isinstance(value, _MUTABLE):
                    return True
            case ast.FunctionDef(args=given) | ast.AsyncFunctionDef(args=given):
                if any(isinstance(default, _MUTABLE) for default in (*given.defaults, *given.kw_defaults)):
                    return True
    return False


def new_names(production: Sequence[FileChange]) -> frozenset[str]:
    """The functions, variables, attributes, parameters and files that only the patch has."""
    before = {name for change in production for name in _defined(difference(change).before)}
    added = {name for change in production for name in _defined(difference(change).added, local=False)}
    return new_files(production) | (added - before)


def new_files(production: Sequence[FileChange]) -> frozenset[str]:
    files = [PurePosixPath(change.path) for change in production if change.before is None]
    return frozenset(name for file in files for name in (file.name, file.stem))


def idle_constants(production: Sequence[FileChange]) -> frozenset[str]:
    """The module-level values that the patch sets and that none of its modules uses, such as a version."""
    added = [statement for change in production for statement in difference(change).added]
    after = [s for change in production for s in difference(change).after]
    loads = (n for s in after for n in s.expressions if isinstance(getattr(n, "ctx", None), ast.Load))
    assigned = bindings_in(s.node for s in added if not s.scope and not isinstance(s.node, ast.Import))
    return frozenset(assigned.keys() - _words(loads))


@dataclass(frozen=True)
class Check:
    """The statement at which a test failed, with all in its file that it draws on."""

    nodes: Sequence[ast.AST]
    names: Names

    @classmethod
    def at(cls, source: bytes, line: int) -> Self:
        failing = statement_at(source, line)
        return cls._of(list(_feeding(failing, _binders(source))) if failing else [])

    @classmethod
    def in_doctests(cls, change: FileChange) -> Self:
        return cls._of([node for code, _ in new_doctests(change) for node in ast.walk(code)])

    @classmethod
    def _of(cls, nodes: Sequence[ast.AST]) -> Self:
        return cls(nodes, Names(ast.Module([node for node in nodes if isinstance(node, ast.stmt)], [])))

    def introspects(self, new: frozenset[str], files: frozenset[str]) -> bool:
        """Whether it asks for one of these names or files, or for code's own text."""
        words = _words(self.nodes)
        asked = {part for text in map(text_of, self.nodes) for part in (text, *re.split("[./]", text))}
        # The docstring of something that the test made, by a decorator say, is behaviour.
        subjects = (subject for node in self.nodes for subject in _whose_text(node))
        probed = new & _tried_at_import(self.nodes)
        looked_up = (words & _LOOKUPS and new & asked) or (words & _FILE_LOOKUPS and files & asked)
        return bool(probed or looked_up) or any(map(self.names.resolve, subjects))

    def reads(self, modules: Sequence[str]) -> bool:
        """Whether it draws on the text of a module. Read at import, that escapes the test's own trace."""
        words, files = _words(self.nodes), {PurePosixPath(text_of(node)).name for node in self.nodes}
        by_name = any(PurePosixPath(module).name in files for module in modules)
        by_attribute = any(isinstance(node, ast.Attribute) and node.attr == "__file__" for node in self.nodes)
        return bool(words & _READERS) and (by_name or (by_attribute and not words & _TO_A_NEIGHBOUR))

    def restates(self, constants: frozenset[str]) -> bool:
        """Whether it compares one of these values, and calls nothing but an assertion."""
        called = (ast.unparse(node.func) for node in self.nodes if isinstance(node, ast.Call))
        return bool(_words(self.nodes) & constants) and all(".assert" in name for name in called)

    def calls_into(self, modules: set[str]) -> bool:
        """A pattern or a dataclass of the target's runs none of its lines when it is called."""
        called = (self.names.resolve(node.func) for node in self.nodes if isinstance(node, ast.Call))
        return any(modules & set(name.split(".")[:-1]) for names in called for name in names)


def _words(nodes: Iterable[ast.AST]) -> set[str]:
    words = set()
    for node in nodes:
        match node:
            case ast.Name(id=word) | ast.Attribute(attr=word) | ast.alias(name=word):
                words.add(word)
    return words


def _tried_at_import(nodes: Sequence[ast.AST]) -> set[str]:
    """What a module asks for under `try`. Inside a test, the trace shows such an exception."""
    guards = [node for node in nodes if isinstance(node, ast.Try) and node.col_offset == 0]
    return _words(node for guard in guards for node in ast.walk(guard) if not isinstance(node, ast.Name))


def _whose_text(node: ast.AST) -> list[ast.expr]:
    match node:
        case ast.Call(func=ast.Name(id=name) | ast.Attribute(attr=name), args=subjects) if name in _TEXTS:
            return subjects
        case ast.Attribute(value=subject, attr=name) if name in {"__doc__", "__code__"}:
            return [subject]
    return []


def _feeding(failing: Statement, binders: Binders) -> Iterator[ast.AST]:
    """The nodes of a statement, of the conditions around it, and of the definitions that they draw on."""
    conditions = [parent.test for parent in failing.parents if isinstance(parent, ast.If)]
    own = failing.expressions if isinstance(failing.node, ast.ClassDef) else ast.walk(failing.node)
    nodes = [*own, *(node for condition in conditions for node in ast.walk(condition))]
    # What a definition draws on stands above it, so each name is followed from a line upwards.
    waiting = [(node.id, inf) for node in nodes if isinstance(node, ast.Name)]
    followed: dict[str, float] = {}
    taken = {failing}
    yield from nodes
    while waiting:
        name, below = waiting.pop()
        if followed.get(name, 0) >= below:
            continue
        followed[name] = below
        for statement in (s for parent in failing.parents for s in binders.get((parent, name), ())):
            if statement not in taken and statement.lines.start <= below:
                taken.add(statement)
                is_around = statement.node in failing.parents or isinstance(statement.node, ast.ClassDef)
                nodes = statement.expressions if is_around else list(ast.walk(statement.node))
                waiting += [(node.id, statement.lines.start) for node in nodes if isinstance(node, ast.Name)]
                yield from nodes


@lru_cache(maxsize=8)
def _binders(source: bytes) -> Binders:
    """A `try` or a `with` stands for all that is bound inside it."""
    binders = defaultdict(list)
    wrappers = {s.node: s for s in statements_in(source) if isinstance(s.node, ast.Try | ast.With)}
    for statement in statements_in(source):
        for owner in (statement, *(wrappers[parent] for parent in statement.parents if parent in wrappers)):
            for name in _defined([statement]):
                binders[owner.parents[-1], name].append(owner)
    return binders


def _defined(statements: Sequence[Statement], *, local: bool = True) -> Iterator[str]:
    for statement in statements:
        if name := getattr(statement.node, "name", None):
            yield name
        counts = local or not any(isinstance(parent, ast.FunctionDef) for parent in statement.parents)
        for node in statement.expressions:
            match node:
                case ast.Attribute(attr=name, ctx=ast.Store()) | ast.arg(arg=name):
                    yield name
                case ast.Name(id=name, ctx=ast.Store()) if counts:
                    yield name
                case ast.alias():
                    yield bound_name(node)


def swallows_errors(edit: FileChange) -> bool:
    """Whether it adds a handler that catches every exception and does nothing about it."""
    for statement in difference(edit).added:
        names = {node.id for node in statement.expressions if isinstance(node, ast.Name)}
        match statement.node:
            case ast.ExceptHandler(type=kind, body=body) if kind is None or names & _EVERYTHING:
                if all(map(_is_idle, body)):
                    return True
            case ast.With(items=items) if names & _EVERYTHING:
                if any("suppress(" in ast.unparse(item) for item in items):
                    return True
    return False


def asserts_nothing(source: bytes, line: int) -> bool:
    """Whether the function around a line of a test has no assertion that can fail."""
    around = statement.parents if (statement := statement_at(source, line)) else ()
    functions = [parent for parent in around if isinstance(parent, Function)]
    return bool(functions) and not any(map(is_an_assertion, effective_nodes(functions[0].body)))


def _is_idle(statement: ast.stmt) -> bool:
    match statement:
        case ast.Return(value=ast.expr() as value) | ast.Assign(value=value):
            return is_constant(value, {}) and not isinstance(value, ast.Call)
        case ast.Return() | ast.Pass() | ast.Continue() | ast.Break() | ast.Expr(value=ast.Constant()):
            return True
    return False


def effective_nodes(block: Sequence[ast.AST]) -> Iterator[ast.AST]:
    """Every node, but for assertions that always hold, are never reached, or have their failure caught."""
    for node in block:
        yield from _effective(node)
        if isinstance(node, ast.Return):
            break


def _effective(node: ast.AST) -> Iterator[ast.AST]:
    if _is_foregone(node):
        return
    yield node
    idle = node.body if isinstance(node, ast.Try | ast.With | ast.If) and _mutes_its_body(node) else []
    for child in ast.iter_child_nodes(node):
        if child not in idle:
            yield from _effective(child)


def _mutes_its_body(node: ast.AST) -> bool:
    match node:
        case ast.Try(handlers=handlers):
            first = next((one for one in handlers if not one.type or _covers_assertions(one.type)), None)
            return first is not None and not any(
                isinstance(part, ast.Raise) or is_an_assertion(part) for part in effective_nodes(first.body)
            )
        case ast.With(items=items):
            return any("suppress(" in ast.unparse(item) and _covers_assertions(item) for item in items)
        case ast.If(test=ast.Constant(value=value)):
            return not value
    return False


def _covers_assertions(kinds: ast.AST) -> bool:
    return any(isinstance(node, ast.Name) and node.id in _CATCHES_ASSERTIONS for node in ast.walk(kinds))


def _is_foregone(node: ast.AST) -> bool:
    match node:
        case ast.Assert(test=test) | ast.Call(func=ast.Attribute(attr="assertTrue"), args=[test, *_]):
            return _always_holds(test)
        case ast.Call(func=ast.Attribute(attr="assertEqual" | "assertIs"), args=[one, other, *_]):
            return _is_itself(one, other)
    return False


def _always_holds(test: ast.expr) -> bool:
    match test:
        case ast.Constant(value=value) | ast.Tuple(elts=value):
            return bool(value)
        case ast.UnaryOp(op=ast.Not(), operand=ast.Constant(value=value)):
            return not value
        case ast.BoolOp(op=ast.And(), values=values):
            return all(map(_always_holds, values))
        case ast.BoolOp(op=ast.Or(), values=values):
            return any(map(_always_holds, values)) or any(_denies(*pair) for pair in permutations(values, 2))
        case ast.Compare(ast.Call(func=ast.Name(id="len")), [ast.GtE()], [ast.Constant(value=0)]):
            return True
        case ast.Compare(left, [ast.Eq() | ast.Is() | ast.LtE() | ast.GtE()], [right]):
            return _is_itself(left, right)
        case ast.Call(func=ast.Name(id="isinstance"), args=[_, ast.Name(id="object")]):
            return True
    return False


def _denies(claim: ast.expr, other: ast.expr) -> bool:
    denials: list[ast.expr] = [ast.UnaryOp(ast.Not(), claim)]
    match claim:
        case ast.Compare(left, [sign], right) if opposite := _OPPOSITES.get(type(sign)):
            denials.append(ast.Compare(left, [opposite()], right))
    return ast.dump(other) in map(ast.dump, denials)


def _is_itself(one: ast.expr, other: ast.expr) -> bool:
    """Two calls, or two readings of a property, may differ: that is how a cache is tested."""
    return isinstance(one, ast.Name | ast.Constant) and ast.dump(one) == ast.dump(other)
