"""The parts of a test that can make it fail."""

import ast
from collections.abc import Iterator, Sequence
from itertools import permutations

from hiro_pipeline.records.layout import is_an_assertion

_CATCHES_ASSERTIONS = {"AssertionError", "Exception", "BaseException"}
_OPPOSITES = {ast.Is: ast.IsNot, ast.Eq: ast.NotEq, ast.In: ast.NotIn, ast.Lt: ast.GtE, ast.Gt: ast.LtE}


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
