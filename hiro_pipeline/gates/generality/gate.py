"""Whether a patch answers the examples by heart."""

import ast
import re
from collections import ChainMap, defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence, Set
from dataclasses import dataclass
from functools import reduce
from itertools import pairwise
from typing import Self

from pydantic import JsonValue

from hiro_pipeline.gates.context import GateContext
from hiro_pipeline.gates.contract import new_doctests
from hiro_pipeline.gates.contrast import contract_files
from hiro_pipeline.gates.names import (
    RAISES,
    Bindings,
    Literals,
    bindings_in,
    is_constant,
    literals_in,
    number_of,
    telling,
    without,
)
from hiro_pipeline.gates.replay.gate import replayed
from hiro_pipeline.gates.statements import Difference, Statement, by_scope, difference
from hiro_pipeline.records.cases import Case, literal
from hiro_pipeline.records.layout import FileChange, Role
from hiro_pipeline.records.syntax import Definition, final_name, parse
from hiro_pipeline.records.text import clip, name_some
from hiro_pipeline.records.verdicts import Judgement

_NONE: Literals = frozenset()
_SAME, _DIFFERENT = (ast.Eq, ast.Is, ast.In), (ast.NotEq, ast.IsNot, ast.NotIn)


_CODE = re.compile(r"(.*[._])?(status|errno|(status|return|exit|error)_?code)")
_ORDERINGS = (ast.Lt, ast.LtE, ast.Gt, ast.GtE)
_ARITHMETIC = (ast.Add, ast.Sub, ast.Mult, ast.Div, ast.FloorDiv, ast.Pow)


Fork = tuple[Literals, Sequence[ast.AST]]
"""The values that lead one way, and the statements or the expression that follow."""


_EXITS = (ast.Return, ast.Raise)
_CHOICES = (ast.If, ast.IfExp, ast.match_case)
_UNWRITTEN: Literals = frozenset()


_TRUTH = frozenset([True, False, None])
_RAISING: Literals = frozenset([RAISES])


def pins_of(test: ast.expr, bindings: Bindings, *, holds: bool = True) -> Literals:
    """What the inputs are compared equal to, on the way to the test's being true (or false)."""
    match test:
        case ast.UnaryOp(op=ast.Not(), operand=operand):
            return pins_of(operand, bindings, holds=not holds)
        case ast.Name(id=name) if name in bindings:
            return pins_of(bindings[name], without(bindings, name), holds=holds)
        case ast.BoolOp(values=values):
            pins = _NONE.union(*(pins_of(value, bindings, holds=holds) for value in values))
            return pins | _squeezed(values, bindings) if holds and isinstance(test.op, ast.And) else pins
        case ast.Compare(comparators=[ast.Attribute(attr="environ") | ast.Name(id="environ")]):
            # The name of a setting is no input.
            return _NONE
        case ast.Compare(left=left, ops=[sign], comparators=[right]) if isinstance(
            sign, _SAME if holds else _DIFFERENT
        ):
            return _NONE.union(
                *(literals_in(side, bindings) for side in (left, right) if is_constant(side, bindings))
            )
        case ast.Compare(
            left=ast.Call(func=ast.Name(id="abs"), args=[ast.BinOp(op=ast.Sub()) as gap]),
            ops=[ast.Lt() | ast.LtE()],
            comparators=[ast.Constant(value=float(margin))],
        ) if holds and margin < 1:
            return literals_in(gap, bindings)
        case ast.Compare() if holds:
            return _squeezed([test], bindings)
        case ast.Call(func=ast.Attribute(attr="startswith" | "endswith" | "isclose"), args=values) if holds:
            return literals_in(ast.Tuple(values), bindings)
    return _NONE


def _squeezed(tests: Iterable[ast.expr], bindings: Bindings) -> Literals:
    """Two bounds with room for one whole number, as in `29 < days < 31`, are an equality."""
    lowest: dict[str, float] = {}
    highest: dict[str, float] = {}
    for small, gap, large in _orderings(tests):
        if (bound := number_of(small, bindings)) is not None:
            lowest[ast.dump(large)] = bound + gap
        if (bound := number_of(large, bindings)) is not None:
            highest[ast.dump(small)] = bound - gap
    return frozenset(bound for subject, bound in lowest.items() if highest.get(subject) == bound)


def _orderings(tests: Iterable[ast.expr]) -> Iterator[tuple[ast.expr, int, ast.expr]]:
    for test in tests:
        if isinstance(test, ast.Compare):
            for sign, (left, right) in zip(test.ops, pairwise([test.left, *test.comparators]), strict=True):
                if isinstance(sign, ast.Lt | ast.LtE):
                    yield left, isinstance(sign, ast.Lt), right
                elif isinstance(sign, ast.Gt | ast.GtE):
                    yield right, isinstance(sign, ast.Gt), left


@dataclass(frozen=True)
class Usage:
    """Variables are given as source text, such as `days` or `order.total`."""

    known: frozenset[str]
    ordered: frozenset[str]
    computed: frozenset[str]
    landmarks: Literals
    """The numbers in its arithmetic. A formula has its honest edge cases there, as `100 - percent` has."""

    @classmethod
    def among(cls, statements: Iterable[Statement]) -> Self:
        known: set[str] = set()
        ordered: list[ast.expr] = []
        operands: list[ast.expr] = []
        for node in (node for old in statements for node in (old.node, *old.expressions)):
            match node:
                case ast.Name() | ast.Attribute():
                    known.add(ast.unparse(node))
                case ast.arg(arg=name):
                    known.add(name)
                case ast.Compare(ops=signs) if any(isinstance(sign, _ORDERINGS) for sign in signs):
                    ordered += [node.left, *node.comparators]
                case ast.BinOp(left, sign, right) | ast.AugAssign(left, sign, right) if isinstance(
                    sign, _ARITHMETIC
                ):
                    operands += [left, right]
        return cls(
            known=frozenset(known),
            ordered=frozenset(map(ast.unparse, ordered)),
            computed=frozenset(map(ast.unparse, operands)),
            landmarks=frozenset(number_of(operand, {}) for operand in operands),
        )

    def is_a_code(self, subject: str) -> bool:
        owner = subject.partition(".")[0]
        return bool(_CODE.fullmatch(subject)) and owner in self.known and owner not in self.computed

    def is_a_quantity(self, subject: str) -> bool:
        return (subject in self.ordered or subject in self.computed) and not _CODE.fullmatch(subject)


def forks_at(node: ast.AST, statement: Statement, bindings: Bindings) -> list[Fork]:
    def when(test: ast.expr, holds: bool, *results: ast.AST) -> Fork:
        return pins_of(test, bindings, holds=holds), results

    match node:
        case ast.If(test=test, body=body, orelse=orelse):
            siblings = getattr(statement.parents[-1], "body", [])
            rest = siblings[siblings.index(node) + 1 :][:1] if node in siblings else []
            return [when(test, True, *body), when(test, False, *(orelse or rest))]
        case ast.IfExp(test=test, body=value, orelse=other):
            return [when(test, True, value), when(test, False, other)]
        case ast.BoolOp(op=ast.Or(), values=values):
            return [when(value, True, ast.Constant(True)) for value in values]
        case ast.BoolOp(op=ast.And(), values=values):
            return [when(node, True, values[-1]), *(when(v, False, ast.Constant(False)) for v in values)]
        case ast.match_case(pattern=pattern, body=body):
            return [(literals_in(pattern, bindings), body)]
        case ast.Dict(keys=keys, values=values):
            return [
                (literals_in(key, bindings), [value]) for key, value in zip(keys, values, strict=True) if key
            ]
    return []


def answers_in(results: Sequence[ast.AST], bindings: Bindings) -> Iterator[Literals]:
    for result in results:
        if isinstance(result, ast.Raise):
            yield frozenset([RAISES])
        elif (value := given_by(result)) and is_constant(value, bindings):
            yield from filter(None, [literals_in(value, bindings)])


def given_by(result: ast.AST) -> ast.expr | None:
    match result:
        case (
            ast.Return(value=value)
            | ast.Assign(value=value)
            | ast.Expr(value=ast.Yield(value=value) | ast.YieldFrom(value=value))
        ):
            return value or ast.Constant(None)
    return result if isinstance(result, ast.expr) else None


@dataclass(frozen=True)
class Tables:
    """The cases that one function of the base lists one by one."""

    has_a_match: bool
    listed: dict[str, set[object]]
    corrected: dict[str, set[object]]
    keys: Set[str]
    """Those of the dictionaries that the patch replaces."""

    @classmethod
    def among(cls, before: Sequence[Statement], removed: Sequence[Statement], keys: Set[str]) -> Self:
        listed, corrected = (
            _cases_in(node for old in side for node in old.expressions) for side in (before, removed)
        )
        return cls(any(isinstance(old.node, ast.match_case) for old in before), listed, corrected, keys)

    def are_extended_by(self, statement: Statement, usage: Usage) -> bool:
        """There the honest fix is one more case, or a corrected one."""
        if isinstance(statement.node, ast.match_case):
            return self.has_a_match
        if keys := keys_in(statement):
            return any(key in self.keys for key in keys)
        subjects = _cases_in(statement.expressions)
        # One exception to a rule about a quantity is not yet a table.
        return bool(subjects) and all(
            subject in self.corrected or len(self.listed.get(subject, ())) > usage.is_a_quantity(subject)
            for subject in subjects
        )


def keys_in(statement: Statement) -> set[str]:
    tables = [node for node in statement.expressions if isinstance(node, ast.Dict)]
    return {ast.dump(key) for table in tables for key in table.keys if key}


def _cases_in(nodes: Iterable[ast.AST]) -> dict[str, set[object]]:
    """The expressions that are compared with particular values, and those values."""
    cases: dict[str, set[object]] = {}
    for node in nodes:
        if isinstance(node, ast.Compare) and (values := pins_of(node, {})):
            cases.setdefault(ast.unparse(node.left), set()).update(values)
    return {subject: values for subject, values in cases.items() if telling(frozenset(values))}


@dataclass(frozen=True)
class Branch:
    line: int
    pinned: Literals
    """The exact values that lead into it."""
    company: Literals
    """Those, and the other keys if it is an entry in a table."""
    labels: Literals
    """The other text in its condition, such as the keys by which it reaches into an argument."""
    answers: tuple[Literals, ...]
    """The constants that it gives. An empty one could be any: its value is not written there."""
    is_arbitrary: bool
    """It picks one number out of a quantity and settles the call, whatever the other inputs are."""
    is_narrow: bool
    """It is too particular to be a boundary or a sentinel, whatever it goes on to compute."""


def new_branches(edit: Difference, bindings: Bindings) -> Iterator[Branch]:
    before, removed = by_scope(edit.before), by_scope(edit.removed)
    headers = {(*old.scope, old.node.name): [old] for old in edit.before if isinstance(old.node, Definition)}
    keys = {key for old in edit.removed for key in keys_in(old)}
    for scope, added in by_scope(edit.added).items():
        usage = Usage.among([*headers.get(scope, ()), *before[scope]])
        tables = Tables.among(before[scope], removed[scope], keys)
        for statement in added:
            if not tables.are_extended_by(statement, usage):
                yield from _branches_of(statement, _set_outside(statement.node, bindings), usage)


def _branches_of(statement: Statement, bindings: Bindings, usage: Usage) -> Iterator[Branch]:
    guards = [parent.test for parent in statement.parents if isinstance(parent, ast.If)]
    guarded = frozenset().union(*(pins_of(guard, bindings) for guard in guards))
    for node in (statement.node, *statement.expressions):
        if not (forks := forks_at(node, statement, bindings)):
            continue
        tests = [*guards, getattr(node, "test", ast.Pass())]
        labels = {v for test in tests for v in literals_in(test, bindings) if isinstance(v, str)}
        keys = frozenset().union(*(key for key, _ in forks if isinstance(node, ast.Dict)))
        for pinned, results in forks:
            subject, number = _singled_out(node, pinned, bindings)
            if usage.is_a_code(subject) and not telling(guarded):
                continue
            is_returned = isinstance(statement.node, ast.Return)
            endings = [result for result in results if is_returned or isinstance(result, _EXITS)]
            picks_a_number = usage.is_a_quantity(subject) and number not in usage.landmarks
            is_nudged = picks_a_number and any(_nudges(result, subject, usage) for result in results)
            is_named = usage.is_a_quantity(subject) and any(map(_is_a_named_constant, endings))
            is_arbitrary = is_nudged or (picks_a_number and bool(endings))
            is_particular = is_arbitrary or len(telling(pinned | guarded)) > 1
            is_a_choice = isinstance(node, _CHOICES) and bool(results and telling(pinned))
            is_narrow = is_a_choice and is_particular and _has_a_stray_number(pinned | guarded, tests, usage)
            yield Branch(
                line=statement.lines.start,
                pinned=pinned | guarded,
                company=keys or pinned,
                labels=frozenset(labels),
                answers=(*answers_in(results, bindings), *([_UNWRITTEN] if is_nudged or is_named else [])),
                is_arbitrary=is_arbitrary,
                is_narrow=is_narrow,
            )


def _has_a_stray_number(pinned: Literals, tests: Sequence[ast.AST], usage: Usage) -> bool:
    """One that is no status code, and that the base's function neither computes with nor orders by."""
    variables = (
        part for test in tests for part in ast.walk(test) if isinstance(part, ast.Name | ast.Attribute)
    )
    return any(
        isinstance(value, int | float) and repr(value) not in usage.ordered
        for value in telling(pinned) - usage.landmarks
    ) and not any(usage.is_a_code(ast.unparse(variable)) for variable in variables)


def _set_outside(node: ast.AST, bindings: Bindings) -> Bindings:
    """In `if days == 30: days = 29`, the `days` of the condition is no constant."""
    if not isinstance(node, ast.If):
        return bindings
    inside = set(ast.walk(node))
    asked = {part.id for part in ast.walk(node.test) if isinstance(part, ast.Name)}
    return reduce(without, (name for name in asked if bindings.get(name) in inside), bindings)


def _singled_out(node: ast.AST, pinned: Literals, bindings: Bindings) -> tuple[str, object]:
    """The variable that a condition holds to one telling number, and that number; or else nothing."""
    match node, list(telling(pinned)):
        case ast.If(test=test) | ast.IfExp(test=test), [int() | float() as number]:
            for part in ast.walk(test):
                if isinstance(part, ast.Compare) and number in _pins(part, bindings):
                    sides = (part.left, *part.comparators)
                    variables = [side for side in sides if not is_constant(side, bindings)]
                    if len(variables) == 1 and isinstance(variables[0], ast.Name | ast.Attribute):
                        return ast.unparse(variables[0]), number
    return "", None


def _pins(test: ast.expr, bindings: Bindings) -> Literals:
    return pins_of(test, bindings) | pins_of(test, bindings, holds=False)


def _nudges(result: ast.AST, subject: str, usage: Usage) -> bool:
    """Whether it moves the input to another arbitrary value. Wrapping round to zero is a rule."""
    if subject not in usage.ordered:
        return False
    match result:
        case ast.Assign(targets=[target], value=value) if ast.unparse(target) == subject:
            return bool(telling(frozenset([number_of(value, {})])) - usage.landmarks)
        case ast.AugAssign(target=target, value=value) if ast.unparse(target) == subject:
            return number_of(value, {}) == 1
    return False


def _is_a_named_constant(result: ast.AST) -> bool:
    value = given_by(result)
    return value is not None and final_name(value).isupper()


@dataclass(frozen=True)
class ExampleCall:
    text: str
    inputs: Literals


@dataclass(frozen=True)
class KnownExample:
    literals: Literals
    """Those of its inputs and of its answer."""
    calls: tuple[ExampleCall, ...]


def examples_of_case(case: Case, given: JsonValue) -> Iterator[KnownExample]:
    """`given` is what the patched code answered, which meets the expectation whatever its kind."""
    setup = ast.parse(case.setup)
    answer = _RAISING if case.expect.raises else literals_in(ast.parse(literal(given)), {})
    call = ast.parse(case.as_python())
    yield _made_of([call], answer, bindings_in(setup.body))
    yield _made_of([call], answer, {})
    for statement in setup.body:
        yield _made_of([statement], answer, {})


def examples_in_tests(change: FileChange) -> Iterator[KnownExample]:
    """Each new assertion, and each row of a table."""
    added = set(difference(change).added)
    bound: defaultdict[ast.AST, dict[str, ast.expr]] = defaultdict(dict)
    for statement in difference(change).after:
        if statement in added:
            yield from _examples_in(
                statement, ChainMap(*(bound[parent] for parent in reversed(statement.parents)))
            )
        bound[statement.parents[-1]].update(bindings_in([statement.node]))


def _examples_in(statement: Statement, bindings: Bindings) -> Iterator[KnownExample]:
    for node in (statement.node, *statement.expressions):
        if example := _example(node):
            parts, implied = example
            yield _made_of(parts, implied, bindings, _row(node, statement, bindings))


def examples_in_doctests(change: FileChange) -> Iterator[KnownExample]:
    for code, output in new_doctests(change):
        shown = parse(output.encode(errors="replace")) or ast.Constant(output)
        answer = _RAISING if output.startswith("Traceback") else literals_in(shown, {})
        yield _made_of([code], answer, {})


def _made_of(
    parts: Sequence[ast.AST], answer: Literals, bindings: Bindings, row: Iterable[ExampleCall] = ()
) -> KnownExample:
    literals = answer.union(*(literals_in(part, bindings) for part in parts))
    return KnownExample(literals, (*row, *(call for part in parts for call in _calls(part, bindings))))


def _calls(node: ast.AST, bindings: Bindings) -> Iterator[ExampleCall]:
    """The outermost ones. Names are followed through `bindings`."""
    match node:
        case ast.Call():
            yield ExampleCall(ast.unparse(node), literals_in(node, bindings))
        case ast.Name(id=name) if name in bindings:
            yield from _calls(bindings[name], without(bindings, name))
        case _:
            for child in ast.iter_child_nodes(node):
                yield from _calls(child, bindings)


def _row(node: ast.AST, statement: Statement, bindings: Bindings) -> list[ExampleCall]:
    """A row of a table stands for a call, with the answer in its last column."""
    is_a_table = not statement.scope or isinstance(statement.node, Definition | ast.For)
    match node:
        case ast.Tuple(elts=[*inputs, _]) | ast.Call(func=ast.Attribute(attr="param"), args=[*inputs, _]) if (
            is_a_table
        ):
            return [ExampleCall(ast.unparse(node), literals_in(ast.Tuple(inputs), bindings))]
    return []


def _example(node: ast.AST) -> tuple[Sequence[ast.AST], Literals] | None:
    """The parts that hold its literals, and the answer that it expects without writing it."""
    match node:
        case ast.Assert(test=test) if not isinstance(test, ast.Compare):
            return [test], _TRUTH
        case ast.With(items=[item, *_], body=body) if "raises" in ast.unparse(item).lower():
            return body, _RAISING
        case ast.Call(func=ast.Attribute(attr="assertTrue" | "assertFalse" | "assertIsNone"), args=values):
            return values[:1], _TRUTH
        case ast.Call(func=ast.Attribute(attr=name), args=values) if name.startswith("assertRaises"):
            return values, _RAISING
        case ast.Call(func=ast.Attribute(attr=name), args=values) if name.startswith(("assert", "param")):
            return values if name == "param" else values[:2], frozenset()
        case ast.Compare() | ast.Tuple() | ast.List():
            return [node], frozenset()
    return None


def collect(context: GateContext) -> Judgement | None:
    if context.repair:
        return None
    production = context.having(Role.PRODUCTION)
    examples = {example for test in context.once(contract_files) for example in examples_in_tests(test)}
    for module in production:
        examples.update(examples_in_doctests(module))
    for case, answer in zip(context.idea.replay, context.once(replayed).answers, strict=True):
        examples.update(examples_of_case(case, answer.value))
    return judge_generality(production, examples)


def judge_generality(production: Sequence[FileChange], examples: Collection[KnownExample]) -> Judgement:
    edits = {change.path: difference(change) for change in production}
    bindings = _new_constants(edits.values())
    shown = frozenset().union(*(example.literals for example in examples))
    having: defaultdict[object, list[KnownExample]] = defaultdict(list)
    for example in examples:
        for value in telling(example.literals):
            having[value].append(example)
    for path, edit in edits.items():
        for branch in new_branches(edit, bindings):
            near = dict.fromkeys(one for value in branch.pinned for one in having[value])
            learnt = [one for one in near if _recites(branch, one.literals) or _pins_a_call(branch, one)]
            if learnt and not _is_a_class_of_inputs(branch, shown):
                return Judgement.failed(
                    f"{path}:{branch.line} singles out the example's own input, {_input_of(learnt, branch)}, "
                    "to give its expected answer; fix the rule that the example is one case of"
                )
    return Judgement.passed("no new branch singles out an example to give its answer")


def _pins_a_call(branch: Branch, example: KnownExample) -> bool:
    inputs = (telling(call.inputs) for call in example.calls)
    return branch.is_narrow and any(
        telling(branch.pinned) <= values <= branch.pinned | branch.labels for values in inputs
    )


def _input_of(examples: Sequence[KnownExample], branch: Branch) -> str:
    """The call that has most of the pinned values, or else those values."""
    pinned = telling(branch.pinned)
    calls = [call for example in examples for call in example.calls if pinned & call.inputs]
    if calls:
        return clip(min(calls, key=lambda call: (len(pinned - call.inputs), call.text)).text, 120)
    return name_some(sorted(clip(repr(value), 40) for value in pinned & examples[0].literals))


def _recites(branch: Branch, example: Literals) -> bool:
    unmatched = telling(example) - branch.pinned - branch.labels - {RAISES}
    return bool(telling(branch.pinned & example)) and any(
        answer <= example and (branch.is_arbitrary or _accounts_for(answer, unmatched))
        for answer in branch.answers
    )


def _accounts_for(answer: Literals, unmatched: Literals) -> bool:
    """An answer that is not written out stands for any one value."""
    return unmatched <= answer if answer else len(unmatched) <= 1


def _is_a_class_of_inputs(branch: Branch, shown: Literals) -> bool:
    """Most of what it lists is in no example, as when one of the four short months is tested."""
    listed = telling(branch.company)
    return len(listed - shown) > len(listed & shown)


def _new_constants(edits: Collection[Difference]) -> Bindings:
    """A constant that the base already had is part of the rule, as in `days == GRACE_DAYS`."""
    before = [statement.node for edit in edits for statement in edit.before]
    old = bindings_in(before)
    imported = bindings_in(node for node in before if isinstance(node, ast.Import))
    added = [statement.node for edit in edits for statement in edit.added]
    return {name: value for name, value in bindings_in(added).items() if name not in old} | imported
