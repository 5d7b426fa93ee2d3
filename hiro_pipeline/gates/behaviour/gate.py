"""Whether the tests that show a fix depend on what the code does, and not on what it looks like."""

import ast
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import permutations
from typing import Self

from hiro_pipeline.gates.behaviour.skeleton import skeleton
from hiro_pipeline.gates.context import GateContext
from hiro_pipeline.gates.contrast.contract import owners_in
from hiro_pipeline.gates.contrast.gate import FailToPassTest, contract_files, red_and_green
from hiro_pipeline.gates.names import Names, assigned_in, is_constant
from hiro_pipeline.gates.paired_tests import found_again
from hiro_pipeline.gates.replay.gate import replay_path
from hiro_pipeline.gates.statements import difference, statement_at
from hiro_pipeline.records.layout import FileChange, Role, is_an_assertion
from hiro_pipeline.records.runs import Activity, Raised, TestResult, TestRun
from hiro_pipeline.records.syntax import Function, final_name, module_of
from hiro_pipeline.records.text import name_some
from hiro_pipeline.records.verdicts import Judgement

_FRAME = re.compile(r"^(.+):(\d+) in \S+$", re.MULTILINE)
_READS_DOCSTRINGS = re.compile(rb"__doc__|getdoc|pydoc")
_MUTABLE = (ast.List, ast.Dict, ast.Set, ast.Call)


_EVERYTHING = {"Exception", "BaseException"}


_CATCHES_ASSERTIONS = {"AssertionError", "Exception", "BaseException"}
_OPPOSITES = {ast.Is: ast.IsNot, ast.Eq: ast.NotEq, ast.In: ast.NotIn, ast.Lt: ast.GtE, ast.Gt: ast.LtE}


def collect(context: GateContext) -> Judgement | None:
    if (trial := context.found(red_and_green)) is None:
        return None
    if unwatched := [
        test.green.id for test in trial.finding.fail_to_pass if test.green.id in trial.unwatched
    ]:
        reason = f"{name_some(unwatched, 2)} passes only untraced, so check that it shows the fix"
        return Judgement.held(reason, (f"not watched: {name}" for name in unwatched))
    tests = {test.path: test.after for test in context.once(contract_files) if test.is_python and test.after}
    edits, shown = context.having(Role.PRODUCTION, Role.PROSE), trial.finding.fail_to_pass
    replay_test = context.once(replay_path)
    judgement = judge_behaviour(shown, edits, tests, replay_test)
    # A feature is new names. A replay, or a crash in the code, owes nothing to how a test is written.
    is_plain = any(_is_in(test, replay_test) or _crashes(test) for test in shown)
    if judgement.blocks or is_plain or context.idea.kind == "feature":
        return judgement
    files = skeleton(context.having(Role.PRODUCTION), trial.candidate.reached, list(tests))
    tree = context.base.changed([*context.having(Role.TEST, Role.PROSE), *files])
    run = context.runner.tests(tree, replace(trial.selection, rounds=1, traced=False))
    return judge_behaviour(shown, edits, tests, replay_test, run)


def judge_behaviour(
    fail_to_pass: Sequence[FailToPassTest],
    edits: Sequence[FileChange],
    tests: Mapping[str, bytes],
    replay_test: str | None,
    on_the_skeleton: TestRun | None = None,
) -> Judgement:
    """One sound test is enough. `edits` is the patch less its tests; `tests` are their Python sources."""
    if liar := equal_to_anything(fail_to_pass):
        return Judgement.failed(f"{liar} passes on a result that claims to equal anything")
    objections, patch = [], _Patch.of(edits)
    again = found_again([test.red for test in fail_to_pass], on_the_skeleton or TestRun(), any_row=False)
    for test in fail_to_pass:
        objection = _unconnected(test) if _is_in(test, replay_test) else _hollow(test, patch, tests)
        if not objection and _gets_further(test.red, again[test.red.id]):
            objection = "fails on the base only because a name, a file or some source text is missing"
        if not objection:
            return Judgement.passed(f"{test.red.id} depends on what the changed code does")
        objections.append(f"{test.red.id} {objection}")
    # A lexer or a command's help may be made from docstrings, and no trace shows one being read.
    if _only_edits_docstrings(edits) and not any(_reads_the_text(test, tests) for test in fail_to_pass):
        reason = "the patch changes no code, so check that the docstring which it edits drives the program"
        return Judgement.held(reason, ["only docstrings change"])
    return Judgement.failed(objections[0], "\n".join(objections))


@dataclass(frozen=True)
class _Patch:
    """What is read off the edits once, for all the tests."""

    modules: frozenset[str]
    constants: frozenset[str]
    keeps_new_state: bool
    swallows_errors: bool

    @classmethod
    def of(cls, edits: Sequence[FileChange]) -> Self:
        modules = frozenset(part for edit in edits for part in edit.path.removesuffix(".py").split("/"))
        habits = any(map(_keeps_new_state, edits)), any(map(swallows_errors, edits))
        return cls(modules, idle_constants(edits), *habits)


def equal_to_anything(fail_to_pass: Sequence[FailToPassTest]) -> str | None:
    """A wildcard that the base gives out too is the target's own business."""
    for test in fail_to_pass:
        red, green = test.red.activity, test.green.activity
        if green and green.equals_anything and not (red and red.equals_anything):
            return test.green.id
    return None


def _hollow(test: FailToPassTest, patch: _Patch, tests: Mapping[str, bytes]) -> str:
    activity = test.green.activity or Activity()
    frames = [frame for error in test.red.errors for frame in _frames(error, tests)]
    if activity.reads_source:
        return "reads the text of the changed code, which shows nothing of what it does"
    if not (activity.calls_production or any(_calls_into(patch.modules, *frame) for frame in frames)):
        return "calls no production code"
    if frames and all(_restates(patch.constants, *frame) for frame in frames):
        return "fails on the base only by the value of a constant that the changed code does not use"
    if not test.holds_again and patch.keeps_new_state:
        return "passes only the first time in a process, and the patch keeps new state between calls"
    if patch.swallows_errors and _only_calls(test, tests):
        return "asserts nothing, and the patch silences every exception; catch only the reported one"
    return _unconnected(test)


def _gets_further(red: TestResult, again: TestResult | None) -> bool:
    """Whether it clears the check that it failed on the base, given only the patch's names and text."""
    if again is None or again.outcome != "failed":
        return again is not None and again.outcome == "passed"
    then, now = (_FRAME.findall(test.errors[0].traceback)[:1] for test in (red, again))
    is_later = then and now and then[0][0] == now[0][0] and int(then[0][1]) < int(now[0][1])
    return bool(is_later) and not again.errors[0].through_production


def _is_in(test: FailToPassTest, path: str | None) -> bool:
    return test.red.id.partition("::")[0] == path


def _crashes(test: FailToPassTest) -> bool:
    return all(error.through_production for error in test.red.errors)


def _only_calls(test: FailToPassTest, tests: Mapping[str, bytes]) -> bool:
    bare = [asserts_nothing(*frame) for error in test.red.errors for frame in _frames(error, tests)]
    return bool(bare) and all(bare) and _crashes(test)


def _frames(error: Raised, tests: Mapping[str, bytes]) -> list[tuple[bytes, int]]:
    """The source and the line of each step of its traceback that lies in these tests."""
    return [(tests[path], int(line)) for path, line in _FRAME.findall(error.traceback) if path in tests]


def _unconnected(test: FailToPassTest) -> str:
    # A fix that only deletes has no line of its own, so the lines that it removes count on the base.
    if any(side and side.touches_change for side in (test.red.activity, test.green.activity)):
        return ""
    return "runs no line that the patch changes"


def _only_edits_docstrings(edits: Sequence[FileChange]) -> bool:
    def docstrings(source: bytes | None) -> list[str | None]:
        return [ast.get_docstring(owner) for _, owner in owners_in(module_of(source))]

    modules = [edit for edit in edits if edit.is_python]
    if any(difference(edit).added or difference(edit).removed or edit.before is None for edit in modules):
        return False
    return any(docstrings(edit.before) != docstrings(edit.after) for edit in modules)


def _reads_the_text(test: FailToPassTest, tests: Mapping[str, bytes]) -> bool:
    sources = (source for error in test.red.errors for source, _ in _frames(error, tests))
    return (test.green.activity or Activity()).reads_source or any(map(_READS_DOCSTRINGS.search, sources))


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


def idle_constants(production: Sequence[FileChange]) -> frozenset[str]:
    """The module-level values that the patch sets and that none of its modules uses, such as a version."""
    added = [statement for change in production for statement in difference(change).added]
    after = [s for change in production for s in difference(change).after]
    loads = (n for s in after for n in s.expressions if isinstance(getattr(n, "ctx", None), ast.Load))
    assigned = assigned_in(s.node for s in added if not s.scope)
    return frozenset(assigned - set(map(final_name, loads)))


def _restates(constants: frozenset[str], source: bytes, line: int) -> bool:
    """Whether the statement compares one of these values, and calls nothing but an assertion."""
    nodes = statement.expressions if (statement := statement_at(source, line)) else []
    called = (ast.unparse(node.func) for node in nodes if isinstance(node, ast.Call))
    return not constants.isdisjoint(map(final_name, nodes)) and all(".assert" in name for name in called)


def _calls_into(modules: frozenset[str], source: bytes, line: int) -> bool:
    """A pattern or a dataclass of the target's runs none of its lines when it is called."""
    names, around = Names(module_of(source)), _functions_around(source, line)
    called = [node.func for function in around for node in ast.walk(function) if isinstance(node, ast.Call)]
    used = (name for node in (*called, *_asked_for_its_bases(source, line)) for name in names.resolve(node))
    return any(modules & set(name.split(".")[:-1]) for name in used)


def _asked_for_its_bases(source: bytes, line: int) -> Iterator[ast.expr]:
    """A class's bases are behaviour: they decide, for one, what catches an exception."""
    for node in statement.expressions if (statement := statement_at(source, line)) else ():
        if isinstance(node, ast.Call) and final_name(node.func).lower().endswith("issubclass"):
            yield from node.args[:1]


def _functions_around(source: bytes, line: int) -> list[Function]:
    around = statement.parents if (statement := statement_at(source, line)) else ()
    return [parent for parent in around if isinstance(parent, Function)]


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
    functions = _functions_around(source, line)
    return bool(functions) and not any(map(is_an_assertion, effective_nodes(functions[0].body)))


def _is_idle(statement: ast.stmt) -> bool:
    match statement:
        case ast.Return(value=ast.expr() as value) | ast.Assign(value=value):
            return is_constant(value) and not isinstance(value, ast.Call)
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
