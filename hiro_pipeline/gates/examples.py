"""The examples that a patch could learn by heart: each is the literals of one call and of its answer."""

import ast
from collections import ChainMap, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from pydantic import JsonValue

from hiro_pipeline.gates.docstrings import new_doctests
from hiro_pipeline.gates.literals import RAISES, Bindings, Literals, bindings_in, literals_in, without
from hiro_pipeline.gates.statements import Statement, difference
from hiro_pipeline.records.cases import Case, literal
from hiro_pipeline.records.layout import FileChange
from hiro_pipeline.records.syntax import Definition, parse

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
