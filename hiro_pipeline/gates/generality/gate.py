"""Whether a patch answers the examples by heart. An example is the literals of one call and of its answer."""

import ast
from collections import ChainMap, defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass

from pydantic import JsonValue

from hiro_pipeline.gates.context import GateContext
from hiro_pipeline.gates.contract import new_doctests
from hiro_pipeline.gates.contrast import contract_files
from hiro_pipeline.gates.generality.branches import Branch, new_branches
from hiro_pipeline.gates.names import RAISES, Bindings, Literals, bindings_in, literals_in, telling, without
from hiro_pipeline.gates.replay.gate import replayed
from hiro_pipeline.gates.statements import Difference, Statement, difference
from hiro_pipeline.records.cases import Case, literal
from hiro_pipeline.records.layout import FileChange, Role
from hiro_pipeline.records.syntax import Definition, parse
from hiro_pipeline.records.text import clip, name_some
from hiro_pipeline.records.verdicts import Judgement

_TRUTH = frozenset([True, False, None])
_RAISING: Literals = frozenset([RAISES])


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
