"""A case's set-up, written as a module of its own, rearranged to stand inside a test function."""

import ast
import re
from collections.abc import Iterator, Sequence

from hiro_pipeline.domain.cases import Case
from hiro_pipeline.domain.syntax import Definition, bound_name, root_name
from hiro_pipeline.gates.names import text_of

Import = ast.Import | ast.ImportFrom

_UNDONE_ON_EXIT = re.compile(r"(.*\.)?(patch(\.\w+)?|freeze_time|travel)")


def statements_of(case: Case) -> list[ast.stmt]:
    """The set-up, then the imports of what the case calls."""
    paths = [path.split(":") for path in (case.call, case.expect.judge) if path]
    imports = [f"from {module} import {name.partition('.')[0]}" for module, name in paths]
    return with_single_imports("\n".join([case.setup, *imports]))


def with_single_imports(source: str) -> list[ast.stmt]:
    return [single for statement in ast.parse(source).body for single in _one_name_each(statement)]


def bound_by(statement: Import) -> str:
    return bound_name(statement.names[0])


def as_globals(statements: Sequence[ast.stmt]) -> list[str]:
    """The declaration that keeps classes and functions at module level, where `pickle` looks for them."""
    nodes = [node for statement in statements for node in ast.walk(statement)]
    names = {statement.name for statement in statements if isinstance(statement, Definition)}
    names.update(name for node in nodes if isinstance(node, ast.Global) for name in node.names)
    return [f"global {', '.join(sorted(names))}"] if names else []


def contained(statements: Sequence[ast.stmt], checks: list[ast.stmt], imported: set[str]) -> list[ast.stmt]:
    """The set-up and the checks, with what the set-up does to the process undone for the tests after it."""
    body: list[ast.stmt] = []
    for index, statement in enumerate(statements):
        match statement:
            case ast.Expr(value=ast.Call(func=ast.Attribute(value=ast.Call() as patcher, attr="start"))) if (
                _UNDONE_ON_EXIT.fullmatch(ast.unparse(patcher.func))
            ):
                return [*body, _under(patcher, contained(statements[index + 1 :], checks, imported))]
            case ast.Assign([ast.Attribute(owner, name)], value) if root_name(owner) in imported:
                body.append(_patch("setattr", owner, ast.Constant(name), value, ast.Constant(False)))
            case ast.Assign([ast.Subscript(owner, key)], value) if root_name(owner) in imported:
                if not text_of(key):
                    # It may be a list, as in `sys.argv[1:] = …`, and `monkeypatch` takes only mappings.
                    rest = contained(statements[index + 1 :], checks, imported)
                    return [*body, _under(ast.Call(ast.Name("restoring"), [owner], []), [statement, *rest])]
                body.append(_patch("setitem", owner, key, value))
            case _:
                body.append(statement)
    return [*body, *checks]


def _one_name_each(statement: ast.stmt) -> Iterator[ast.stmt]:
    match statement:
        case ast.ImportFrom(module="__future__"):
            return
        case ast.ImportFrom(module=module, names=aliases, level=level):
            yield from (ast.ImportFrom(module, [alias], level) for alias in aliases)
        case ast.Import(names=aliases):
            yield from (ast.Import([alias]) for alias in aliases)
        case _:
            yield statement


def _under(manager: ast.expr, body: list[ast.stmt]) -> ast.stmt:
    return ast.With([ast.withitem(manager)], body, lineno=0)


def _patch(method: str, *arguments: ast.expr) -> ast.stmt:
    return ast.Expr(ast.Call(ast.Attribute(ast.Name("monkeypatch"), method), list(arguments), []))
