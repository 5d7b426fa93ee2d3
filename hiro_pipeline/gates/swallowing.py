"""Recognising a crash that is silenced and not fixed."""

import ast

from hiro_pipeline.gates.assertions import effective_nodes
from hiro_pipeline.gates.literals import is_constant
from hiro_pipeline.gates.statements import difference, statement_at
from hiro_pipeline.records.layout import FileChange, is_an_assertion
from hiro_pipeline.records.syntax import Function

_EVERYTHING = {"Exception", "BaseException"}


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
