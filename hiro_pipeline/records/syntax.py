"""Reading Python source, and the small questions that everyone asks of its syntax tree."""

import ast
import io
import tokenize
import warnings
from functools import lru_cache

Function = ast.FunctionDef | ast.AsyncFunctionDef
Definition = Function | ast.ClassDef


@lru_cache(maxsize=16)
def parse(source: str | bytes | None) -> ast.Module | None:
    """Many gates ask for the same few files, so the tree is shared and must not be changed."""
    return parse_to_edit(source)


def parse_to_edit(source: str | bytes | None) -> ast.Module | None:
    """A missing file is an empty module; one that does not parse is None."""
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.parse(source or "")
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return None


def module_of(source: str | bytes | None) -> ast.Module:
    """For those who only look for things in it: what does not parse holds nothing."""
    return parse(source) or ast.Module([], [])


def encoding_of(source: bytes) -> str:
    return tokenize.detect_encoding(io.BytesIO(source).readline)[0]


def is_inert(statement: ast.AST) -> bool:
    """A docstring, another bare constant, or `pass`."""
    is_bare_constant = isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Constant)
    return is_bare_constant or isinstance(statement, ast.Pass)


def names_in(source: str) -> set[str]:
    return {node.id for node in ast.walk(module_of(source)) if isinstance(node, ast.Name)}


def bound_name(alias: ast.alias) -> str:
    """The `os` of `import os.path`."""
    return alias.asname or alias.name.partition(".")[0]


def root_name(node: ast.AST) -> str:
    """The `shop` of `shop.rates[0].late`, or nothing."""
    while isinstance(node, ast.Attribute | ast.Subscript):
        node = node.value
    return node.id if isinstance(node, ast.Name) else ""


def final_name(node: ast.AST) -> str:
    """The `late` of `shop.rates[0].late`, or nothing."""
    match node:
        case ast.Name(id=name) | ast.Attribute(attr=name):
            return name
    return ""


def parameter_names(function: Function) -> list[str]:
    return [node.arg for node in ast.walk(function.args) if isinstance(node, ast.arg)]


def defaults_of(signature: ast.arguments) -> dict[str, ast.expr]:
    positional = zip(
        reversed([*signature.posonlyargs, *signature.args]), reversed(signature.defaults), strict=False
    )
    by_keyword = zip(signature.kwonlyargs, signature.kw_defaults, strict=True)
    return {parameter.arg: default for parameter, default in (*positional, *by_keyword) if default}
