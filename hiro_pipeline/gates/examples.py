"""The examples that a patch could learn by heart: each is the literals of one call and of its answer."""

import ast
from collections.abc import Iterator, Sequence

from pydantic import JsonValue

from hiro_pipeline.domain.cases import Case, literal
from hiro_pipeline.domain.changes import FileChange
from hiro_pipeline.gates.docstrings import new_doctests
from hiro_pipeline.gates.literals import RAISES, Literals, bindings_in, literals_in
from hiro_pipeline.gates.meaning import parse
from hiro_pipeline.gates.statements import difference

_TRUTH = frozenset([True, False, None])
_RAISING: Literals = frozenset([RAISES])


def examples_of_case(case: Case, given: JsonValue) -> Iterator[Literals]:
    """`given` is what the patched code answered, which meets the expectation whatever its kind."""
    setup = ast.parse(case.setup)
    answer = _RAISING if case.expect.raises else literals_in(ast.parse(literal(given)), {})
    call = ast.parse(case.as_python())
    yield answer | literals_in(call, bindings_in(setup.body))
    yield answer | literals_in(call, {})
    for statement in setup.body:
        yield answer | literals_in(statement, {})


def examples_in_tests(change: FileChange) -> Iterator[Literals]:
    """Each new assertion, and each row of a table."""
    for statement in difference(change).added:
        earlier = (node for parent in statement.parents for node in getattr(parent, "body", ()))
        bindings = bindings_in(node for node in earlier if node.lineno < statement.lines.start)
        for node in (statement.node, *statement.expressions):
            if example := _example(node):
                parts, implied = example
                yield implied.union(*(literals_in(part, bindings) for part in parts))


def examples_in_doctests(change: FileChange) -> Iterator[Literals]:
    for code, output in new_doctests(change):
        shown = parse(output.encode(errors="replace")) or ast.Constant(output)
        answer = _RAISING if output.startswith("Traceback") else literals_in(shown, {})
        yield answer | literals_in(code, {})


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
