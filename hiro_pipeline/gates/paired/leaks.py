"""Whether a changed test module may leave something behind for the tests of other files."""

import ast
from collections import Counter

from hiro_pipeline.records.layout import FileChange
from hiro_pipeline.records.syntax import Definition, bound_name, module_of, root_name

_LASTING_CALLS = ("setattr", "delattr", "chdir", "putenv", "reload", "start", "seed")
_MUTATING_VERBS = (
    *("add", "append", "clear", "configure", "disable", "enable", "extend", "insert", "install", "pop"),
    *("register", "remove", "reset", "set", "setdefault", "unregister", "update"),
)
_DECLARATIONS = ast.Import | ast.ImportFrom | Definition | ast.Assign


def may_leak(change: FileChange) -> bool:
    """Taking a clean-up away leaks as surely as adding a write, so any difference counts."""
    return _reaches(change.before) != _reaches(change.after)


def _reaches(source: bytes | None) -> Counter[str]:
    """The places where a module writes to what it imports, or acts while it is being imported."""
    module = module_of(source)
    nodes = list(ast.walk(module))
    imported = {bound_name(node) for node in nodes if isinstance(node, ast.alias)}
    acts = [node for node in module.body if not isinstance(node, _DECLARATIONS) and _holds_a_call(node)]
    return Counter(map(ast.dump, [*acts, *(node for node in nodes if _writes(node, imported))]))


def _holds_a_call(statement: ast.stmt) -> bool:
    return any(isinstance(node, ast.Call) for node in ast.walk(statement))


def _writes(node: ast.AST, imported: set[str]) -> bool:
    match node:
        case ast.Attribute(ctx=ast.Store() | ast.Del()) | ast.Subscript(ctx=ast.Store() | ast.Del()):
            return root_name(node) in imported
        case ast.Call(func=ast.Attribute(attr=name) | ast.Name(id=name) as function):
            root = root_name(function)
            is_mutation = root in imported and name.partition("_")[0] in _MUTATING_VERBS
            return is_mutation or (name in _LASTING_CALLS and root != "monkeypatch")
    return False
