"""What the names and constant expressions in a module stand for, as far as reading it can tell."""

import ast
import math
import operator
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from hiro_pipeline.records.syntax import Definition

_IMPORTERS = {"builtins.__import__", "importlib.import_module", "importlib.__import__", "sys.modules.get"}
_DEEPEST_ALIAS = 4


Literals = frozenset[object]
Bindings = Mapping[str, ast.expr]

RAISES = BaseException
"""Stands for the answer of a call that is to raise."""

_NO_LITERAL = ast.Set([])
_ARITHMETIC: dict[type, Callable[[Any, Any], Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
}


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


def literals_in(node: ast.AST, bindings: Bindings) -> Literals:
    """Names are followed through `bindings`. An empty collection counts as the one literal `()`."""
    if (number := number_of(node, bindings)) is not None:
        return frozenset([number])
    if text := text_of(node):
        return frozenset([_plain(text)])
    match node:
        case ast.Constant(value=value):
            return frozenset([_plain(value.decode(errors="replace")) if isinstance(value, bytes) else value])
        case ast.List(elts=[]) | ast.Tuple(elts=[]) | ast.Dict(keys=[]):
            return frozenset([()])
        case ast.Name(id=name) if name in bindings:
            return literals_in(bindings[name], without(bindings, name))
    return frozenset().union(*(literals_in(child, bindings) for child in ast.iter_child_nodes(node)))


def number_of(node: ast.AST, bindings: Bindings) -> float | None:
    match node:
        case ast.Constant(value=int(number) | float(number)):
            return number
        case ast.Name(id=name) if name in bindings:
            return number_of(bindings[name], without(bindings, name))
        case ast.UnaryOp(ast.USub(), operand) if (value := number_of(operand, bindings)) is not None:
            return -value
        case ast.BinOp(left=left, op=sign, right=right) if type(sign) in _ARITHMETIC:
            operands = [number_of(left, bindings), number_of(right, bindings)]
            is_modest = all(operand is not None and abs(operand) < 1e100 for operand in operands)
            return _ARITHMETIC[type(sign)](*operands) if is_modest else None
    return None


def is_constant(node: ast.AST, bindings: Bindings) -> bool:
    """It uses no variable. Calling a class or a function by name, as in `Decimal("1.5")`, is no variable."""
    called = {inner.func for inner in ast.walk(node) if isinstance(inner, ast.Call)}
    return all(
        inner in called
        or (inner.id in bindings and is_constant(bindings[inner.id], without(bindings, inner.id)))
        for inner in ast.walk(node)
        if isinstance(inner, ast.Name)
    )


def bindings_in(statements: Iterable[ast.AST]) -> dict[str, ast.expr]:
    return dict(pair for statement in statements for pair in _bound(statement))


def without(bindings: Bindings, name: str) -> Bindings:
    """For following a name, whose value may well mention it again."""
    return _Without(bindings, name)


@dataclass(frozen=True)
class _Without(Bindings):
    """A view, since a copy would cost the whole module for each name."""

    whole: Bindings
    hidden: str

    def __getitem__(self, name: str) -> ast.expr:
        if name == self.hidden:
            raise KeyError(name)
        return self.whole[name]

    def __iter__(self) -> Iterator[str]:
        return (name for name in self.whole if name != self.hidden)

    def __len__(self) -> int:
        return len(self.whole) - (self.hidden in self.whole)


def telling(literals: Literals) -> Literals:
    """Without the values at which honest code has its edge cases: zero, one, two, nothing, a separator."""
    return frozenset(value for value in literals if not _is_trivial(value))


def _plain(text: str) -> object:
    """One form for the spellings of a value, so that `str(days) == "30"` is about 30."""
    if re.fullmatch(r"-?[0-9]{1,15}(\.[0-9]+)?", text):
        return float(text) if "." in text else int(text)
    return text.strip().lower()


def _is_trivial(value: object) -> bool:
    if isinstance(value, str):
        return len(value) <= 2 and not value.isalnum()
    if isinstance(value, int | float):
        return value in (-1, 0, 1, 2, math.inf, -math.inf) or value != value
    return value in (None, ())


def _bound(statement: ast.AST) -> Iterator[tuple[str, ast.expr]]:
    match statement:
        case ast.Assign(targets=[ast.Name(id=name)], value=value):
            yield name, value
        case ast.AnnAssign(target=ast.Name(id=name), value=ast.expr() as value):
            yield name, value
        case ast.Import(names=aliases):
            # So that `datetime.date(2024, 2, 29)` is a constant.
            yield from ((alias.asname or alias.name, _NO_LITERAL) for alias in aliases)
