"""How tightly expressions bind, so that an edit gets the brackets it needs and no others."""

import ast

LOOSEST, OR, AND, NOT, COMPARISON = range(5)
BIT_OR, BIT_XOR, BIT_AND, SHIFT, SUM, PRODUCT, SIGN, POWER, ATOM = range(5, 14)

_OPERATORS: dict[type[ast.AST], int] = {
    ast.Or: OR,
    ast.And: AND,
    ast.Not: NOT,
    ast.BitOr: BIT_OR,
    ast.BitXor: BIT_XOR,
    ast.BitAnd: BIT_AND,
    ast.LShift: SHIFT,
    ast.RShift: SHIFT,
    ast.Add: SUM,
    ast.Sub: SUM,
    ast.Pow: POWER,
    **dict.fromkeys((ast.Mult, ast.MatMult, ast.Div, ast.FloorDiv, ast.Mod), PRODUCT),
    **dict.fromkeys((ast.UAdd, ast.USub, ast.Invert), SIGN),
}


def binding_of(node: ast.AST) -> int:
    match node:
        case ast.BinOp(op=op) | ast.BoolOp(op=op) | ast.UnaryOp(op=op):
            return _OPERATORS[type(op)]
        case ast.Compare():
            return COMPARISON
        case ast.IfExp() | ast.Lambda() | ast.NamedExpr() | ast.Yield() | ast.YieldFrom():
            return LOOSEST
        case ast.Await():
            return POWER
    return ATOM


def binding_wanted(parent: ast.AST, child: ast.AST) -> int:
    """The loosest expression that can stand in the child's place without brackets."""
    match parent:
        case ast.BinOp(left, op):
            groups_first = (child is left) != isinstance(op, ast.Pow)
            return binding_of(parent) + (not groups_first)
        case ast.BoolOp() | ast.UnaryOp():
            return binding_of(parent)
        case ast.Compare() | ast.Starred():
            return BIT_OR
        case ast.Attribute(first) | ast.Subscript(first) | ast.Call(first) | ast.Await(first) if (
            child is first
        ):
            return ATOM
        case ast.IfExp() | ast.comprehension():
            return OR
    return LOOSEST
