"""What the names and constant expressions in a module stand for, as far as reading it can tell."""

import ast
from collections import defaultdict
from collections.abc import Callable, Iterable

from hiro_pipeline.records.syntax import Definition

_IMPORTERS = {"builtins.__import__", "importlib.import_module", "importlib.__import__", "sys.modules.get"}
_DEEPEST_ALIAS = 4


class Names:
    """Scopes are not told apart: a name stands for whatever any part of the module binds it to."""

    def __init__(self, module: ast.Module, is_of_interest: Callable[[str], bool] = bool) -> None:
        """A variable that a thousand functions assign stands for a thousand things, so it keeps only some."""
        self._is_of_interest = is_of_interest
        self._resolved: dict[tuple[str, int], set[str]] = {}
        self._imported: defaultdict[str, set[str]] = defaultdict(set)
        self._assigned: defaultdict[str, list[ast.expr]] = defaultdict(list)
        self._bound: set[str] = set()
        self._starred = {"builtins"}
        for node in ast.walk(module):
            self._learn(node)

    def _learn(self, node: ast.AST) -> None:
        match node:
            case ast.Import(names=aliases):
                for alias in aliases:
                    package = alias.name.partition(".")[0]
                    self._imported[alias.asname or package].add(alias.name if alias.asname else package)
            case ast.ImportFrom(module=module, level=level, names=aliases):
                origin = "." * level + (module or "")
                self._starred |= {origin for alias in aliases if alias.name == "*"}
                for alias in aliases:
                    self._imported[alias.asname or alias.name].add(f"{origin}.{alias.name}")
            case (
                ast.Assign(targets=[ast.Name(id=name)], value=value)
                | ast.AnnAssign(target=ast.Name(id=name), value=ast.expr() as value)
                | ast.NamedExpr(target=ast.Name(id=name), value=value)
            ):
                self._assigned[name].append(value)
            case ast.Name(id=name, ctx=ast.Store()) | ast.arg(arg=name):
                self._bound.add(name)
            case ast.Module(body=body) | ast.FunctionDef(body=body):
                # A method does not hide the built-in of its name.
                self._bound |= {inner.name for inner in body if isinstance(inner, Definition)}

    def resolve(self, node: ast.AST, depth: int = _DEEPEST_ALIAS) -> set[str]:
        """The dotted names, such as `os.system` or `builtins.eval`, that an expression may stand for."""
        match node:
            case ast.Name(id="__builtins__"):
                return {"builtins"}
            case ast.Name(id=name) if name in self._imported or name in self._bound:
                return self._variable(name, depth)
            case ast.Name(id=name):
                return {f"{origin}.{name}" for origin in self._starred}
            case (
                ast.Attribute(value=owner, attr="__dict__") | ast.Call(func=ast.Name(id="vars"), args=[owner])
            ):
                return self.resolve(owner, depth)
            case ast.Attribute(value=owner, attr=attribute):
                return {f"{name}.{attribute}" for name in self.resolve(owner, depth)}
            case (
                ast.Subscript(value=owner, slice=key)
                | ast.Call(func=ast.Name(id="getattr"), args=[owner, key, *_])
            ) if text := text_of(key):
                return {
                    text if name == "sys.modules" else f"{name}.{text}" for name in self.resolve(owner, depth)
                }
            case ast.Call(func=function, args=[key, *_]) if text := text_of(key):
                return {text} if self.resolve(function, depth) & _IMPORTERS else set()
        return set()

    def _variable(self, name: str, depth: int) -> set[str]:
        if (name, depth) not in self._resolved:
            values = self._assigned.get(name, []) if depth else []
            aliased = {alias for value in values for alias in self.resolve(value, depth - 1)}
            kept = (alias for alias in aliased if alias in _IMPORTERS or self._is_of_interest(alias))
            self._resolved[name, depth] = self._imported.get(name, set()).union(kept)
        return self._resolved[name, depth]


def text_of(node: ast.AST) -> str:
    """The string that an expression spells, even in pieces; nothing if it is not constant."""
    match node:
        case ast.Constant(value=str(text)):
            return text
        case ast.BinOp(left, ast.Add(), right) if (end := text_of(right)) and (start := text_of(left)):
            return start + end
        case ast.Call(
            func=ast.Attribute(value=ast.Constant(value=str(glue)), attr="join"),
            args=[ast.List(elts=pieces) | ast.Tuple(elts=pieces)],
        ):
            return glue.join(map(text_of, pieces))
    return ""


def is_constant(node: ast.AST) -> bool:
    """It uses no variable. Calling a class or a function by name, as in `Decimal("1.5")`, is no variable."""
    called = {inner.func for inner in ast.walk(node) if isinstance(inner, ast.Call)}
    return all(inner in called for inner in ast.walk(node) if isinstance(inner, ast.Name))


def assigned_in(statements: Iterable[ast.AST]) -> set[str]:
    names = set()
    for statement in statements:
        match statement:
            case ast.Assign(targets=[ast.Name(id=name)]) | ast.AnnAssign(ast.Name(id=name), _, ast.expr()):
                names.add(name)
    return names
