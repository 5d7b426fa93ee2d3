"""Programs as text: what a statement binds and uses, and edits that splice into it."""

import ast
import inspect
import re
import warnings
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import accumulate

from hiro_pipeline.records.syntax import Definition, bound_name
from hiro_pipeline.sandbox.programs import Program

_STANDARD = (
    *("collections", "contextlib", "copy", "datetime", "decimal", "fractions", "inspect", "io"),
    *("itertools", "pathlib", "pickle", "tempfile", "typing", "warnings"),
)
_PRIVATE = re.compile(r"_(?!_\w+__$)\w+")


@dataclass(frozen=True)
class TextReplacement:
    start: int
    end: int
    text: str


class Code:
    """One statement. Its nodes are shared, and must not be changed."""

    def __init__(self, text: str) -> None:
        self.text = text
        try:
            with warnings.catch_warnings(action="ignore"):
                self.node: ast.stmt = ast.parse(text).body[0]
        except (SyntaxError, ValueError, IndexError, RecursionError, MemoryError):
            self.node = ast.Pass()
        self.is_import = isinstance(self.node, ast.Import | ast.ImportFrom)

    @cached_property
    def nodes(self) -> list[ast.AST]:
        return list(ast.walk(self.node))

    @cached_property
    def binds(self) -> frozenset[str]:
        return frozenset(names_bound(self.node))

    @cached_property
    def uses(self) -> tuple[str, ...]:
        """The names that it needs from outside."""
        names = [node for node in self.nodes if isinstance(node, ast.Name)]
        inner = {node.arg for node in self.nodes if isinstance(node, ast.arg)}
        inner |= {node.id for node in names if isinstance(node.ctx, ast.Store)} - self.binds
        is_update = isinstance(self.node, ast.AugAssign)
        used = (node.id for node in names if is_update or not isinstance(node.ctx, ast.Store))
        return tuple(name for name in dict.fromkeys(used) if name not in inner)

    @cached_property
    def is_definition(self) -> bool:
        """It does nothing but give a name to something."""
        match self.node:
            case ast.Assign(targets=[ast.Name()]):
                return not any(isinstance(node, ast.Call | ast.Await) for node in self.nodes)
            case ast.FunctionDef() | ast.AsyncFunctionDef() | ast.ClassDef():
                return not self.node.decorator_list
        return self.is_import and "*" not in self.binds

    @cached_property
    def awaits(self) -> bool:
        """Outside any function of its own."""
        flags, module = ast.PyCF_ALLOW_TOP_LEVEL_AWAIT, ast.Module([self.node], [])
        try:
            with warnings.catch_warnings(action="ignore"):
                return bool(compile(module, "<program>", "exec", flags).co_flags & inspect.CO_COROUTINE)
        except (SyntaxError, ValueError, TypeError, RecursionError):
            return False

    @cached_property
    def private_names(self) -> set[str]:
        """Those that it takes from some other code."""
        names = set()
        for node in self.nodes:
            match node:
                case ast.Attribute(value=owner, attr=name) if getattr(owner, "id", "") not in ("self", "cls"):
                    names.add(name)
                case ast.ImportFrom(module=str(name)) | ast.alias(name=name):
                    names.update(name.split("."))
                case ast.Call(func=ast.Name("getattr" | "hasattr"), args=[_, ast.Constant(str(name)), *_]):
                    names.add(name)
                case ast.Call(func=ast.Name("vars" | "dir")):
                    names.add("__dict__")
        inner = {"__dict__", "__slots__", "__code__", "__module__", "__getstate__", "__setstate__", "__doc__"}
        return {name for name in names if _PRIVATE.fullmatch(name) or name in inner}

    @cached_property
    def _line_starts(self) -> list[int]:
        return [0, *accumulate(map(len, self.text.encode().splitlines(keepends=True)))]

    def over(self, node: ast.expr | ast.stmt | ast.keyword, text: str) -> TextReplacement:
        starts = self._line_starts
        end = starts[(node.end_lineno or 1) - 1] + (node.end_col_offset or 0)
        return TextReplacement(starts[node.lineno - 1] + node.col_offset, end, text)

    def of(self, node: ast.expr | ast.stmt | ast.keyword) -> str:
        span = self.over(node, "")
        return self.text.encode()[span.start : span.end].decode()

    def arguments(self, call: ast.Call) -> list[str]:
        return [self.of(part) for part in parts_of(call)]

    def called_with(self, call: ast.Call, arguments: Iterable[str]) -> TextReplacement:
        return self.over(call, f"{self.of(call.func)}({', '.join(arguments)})")

    def spliced(self, *splices: TextReplacement) -> str:
        """Of splices that overlap, the first is made."""
        made: list[TextReplacement] = []
        for splice in splices:
            if all(splice.end <= other.start or other.end <= splice.start for other in made):
                made.append(splice)
        data = self.text.encode()
        for splice in sorted(made, key=lambda splice: -splice.start):
            data = data[: splice.start] + splice.text.encode() + data[splice.end :]
        return data.decode()


@lru_cache(maxsize=20_000)
def code(text: str) -> Code:
    return Code(text)


def parts_of(call: ast.Call) -> list[ast.expr | ast.keyword]:
    return [*call.args, *call.keywords]


def positional(signature: ast.arguments) -> list[ast.arg]:
    return [one for one in (*signature.posonlyargs, *signature.args) if one.arg not in ("self", "cls")]


def names_bound(node: ast.AST) -> Iterator[str]:
    if isinstance(node, Definition):
        yield node.name
    elif isinstance(node, ast.alias):
        yield bound_name(node)
    elif isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
        yield node.id
    elif not isinstance(node, ast.Lambda | ast.comprehension):
        for child in ast.iter_child_nodes(node):
            yield from names_bound(child)


def bound_in(program: Iterable[str]) -> set[str]:
    return {name for text in program for name in code(text).binds}


def statements_of(source: str) -> Program:
    try:
        with warnings.catch_warnings(action="ignore"):
            return tuple(map(ast.unparse, ast.parse(source).body))
    except (SyntaxError, ValueError, RecursionError):
        return ()


def needed_by(names: Iterable[str], earlier: Sequence[str]) -> Program:
    """The statements that give these names their values."""
    wanted, kept = set(names), []
    for text in reversed(earlier):
        if wanted & code(text).binds:
            wanted = (wanted - code(text).binds) | set(code(text).uses)
            kept.append(text)
    return tuple(reversed(kept))


def with_imports(program: Program) -> Program:
    """Variations and views use some standard modules without saying so."""
    unbound = {name for text in program for name in code(text).uses} - bound_in(program)
    return (*(f"import {name}" for name in _STANDARD if name in unbound), *program)


def for_pasting(program: Program) -> Program:
    """It ends in an expression, and awaits only inside a function."""
    *setup, last = program
    if not any(code(text).awaits for text in program):
        return (
            *map(_for_the_prompt, setup),
            last if isinstance(code(last).node, ast.Expr) else f"exec({last!r})",
        )
    end = code(last).node
    body = [code(text).node for text in setup if not code(text).is_import]
    function = ast.parse("async def run_example(): pass").body[0]
    assert isinstance(function, ast.AsyncFunctionDef)
    function.body = [*body, ast.Return(end.value) if isinstance(end, ast.Expr) else end]
    imports = dict.fromkeys(["import asyncio", *(text for text in setup if code(text).is_import)])
    return (*imports, _for_the_prompt(ast.unparse(function)), "asyncio.run(run_example())")


def _for_the_prompt(statement: str) -> str:
    """At Python's prompt, an empty line ends a block, and nothing else does. Idle `pass`es go too."""
    if not hasattr(code(statement).node, "body"):
        return statement
    closed_up = re.sub(r"\n\n+(?= +(@|def |async def |class ))", "\n", statement)
    return re.sub(r"(?m)^( +)pass\n(?=\1\S)", "", closed_up) + "\n"


def pruned(program: Program) -> Program:
    """Without the definitions that nothing uses, such as a test's expected values."""
    wanted: set[str] = set()
    kept: list[str] = []
    for text in reversed(program):
        statement = code(text)
        if not statement.is_definition or wanted & statement.binds or not kept:
            if isinstance(statement.node, ast.Assign) and statement.is_definition:
                wanted -= statement.binds
            wanted.update(statement.uses)
            kept.append(text)
    imports = dict.fromkeys(text for text in reversed(kept) if code(text).is_import)
    return (*imports, *(text for text in reversed(kept) if text not in imports))
