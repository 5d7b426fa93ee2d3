"""Which functions a patch changes, and what the production code says that it takes."""

import ast
import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher
from functools import cached_property

from hiro_pipeline.gates.differences.source import names_bound
from hiro_pipeline.gates.statements import Statement, difference
from hiro_pipeline.records.layout import FileChange
from hiro_pipeline.records.syntax import (
    Function,
    bound_name,
    final_name,
    module_of,
    parameter_names,
    root_name,
)

_MOST_FILES = 60
_READS_ANNOTATIONS = re.compile(rb"__annotations__|get_type_hints|__origin__|get_origin|\.annotation\b")
_PIECE = re.compile(r"[A-Za-z]{3,}|[^\w\s]")


@dataclass(frozen=True)
class ChangedSide:
    """One side of the patch."""

    lines: Mapping[str, frozenset[int]]
    functions: Sequence[tuple[str, str, Function]]
    """The path, the class and the node of each function that changed, or uses a name that did."""

    @property
    def watched(self) -> dict[str, set[int]]:
        lines: dict[str, set[int]] = defaultdict(set)
        for path, _, function in self.functions:
            lines[path].update(_span(function))
        return lines

    def names_run(self, lines: Mapping[str, Collection[int]]) -> set[str]:
        """Those of the functions that ran, of their classes, in their headers, and on these lines."""
        names = set()
        for path, owner, function in self.functions:
            if ran := set(_span(function)).intersection(lines.get(path, ())):
                ran.update(range(_span(function).start, function.body[0].lineno))
                used = (node for node in ast.walk(function) if getattr(node, "lineno", 0) in ran)
                names |= {owner, function.name, *map(final_name, used)}
        return names - {""}


@dataclass(frozen=True)
class ChangedCode:
    changes: Sequence[FileChange]
    """Of production code."""
    sources: Mapping[str, bytes]
    """The base's production modules."""

    @cached_property
    def old(self) -> ChangedSide:
        return self._side(self.sources, 0)

    @cached_property
    def new(self) -> ChangedSide:
        return self._side({**self.sources, **{one.path: one.after or b"" for one in self.changes}}, 1)

    def lines_run(
        self, old: Mapping[str, Collection[int]], new: Mapping[str, Collection[int]]
    ) -> frozenset[str]:
        """The changed lines among those that each side ran."""
        return frozenset(
            f"{name} {path}:{line}"
            for name, side, run in (("old", self.old, old), ("new", self.new, new))
            for path, ran in run.items()
            for line in side.lines.get(path, frozenset()).intersection(ran)
        )

    @cached_property
    def names(self) -> set[str]:
        """What a caller writes to reach the changed functions."""
        functions = [*self.old.functions, *self.new.functions]
        return {owner if one.name.startswith("__") else one.name for _, owner, one in functions}

    @cached_property
    def words(self) -> set[str]:
        """The names and strings in the changed functions."""
        return {word for node in self._nodes for word in _words_of(node)}

    @cached_property
    def close_words(self) -> set[str]:
        """Those on a changed line, or next to one."""
        return {
            word
            for side in (self.old, self.new)
            for path, _, function in side.functions
            for node in ast.walk(function)
            for word in _words_of(node)
            if any(getattr(node, "lineno", 0) + step in side.lines.get(path, ()) for step in range(-2, 3))
        }

    @cached_property
    def literals(self) -> list[str | bytes | int | float]:
        """Those of the changed functions. Those on changed lines count for more, and so do their pieces."""
        found = [node.value for node in self._nodes if isinstance(node, ast.Constant)]
        for change in filter(lambda change: change.is_python, self.changes):
            edit = difference(change)
            nodes = (node for one in (*edit.added, *edit.removed) for node in one.expressions)
            edited = [node.value for node in nodes if isinstance(node, ast.Constant)]
            # A long pattern is of no use whole, but the words and signs in it are.
            pieces = (one for text in edited if isinstance(text, str) for one in _PIECE.findall(text))
            found += [*edited, *edited, *dict.fromkeys(pieces)]
        return [one for one in found if isinstance(one, str | bytes | int | float) and len(repr(one)) < 30]

    @cached_property
    def reads_annotations(self) -> bool:
        return any(map(_READS_ANNOTATIONS.search, self.sources.values()))

    @cached_property
    def signatures(self) -> dict[str, list[Function]]:
        """By the name that is called. A class has its own constructor, then those of its bases."""
        found = defaultdict(list)
        for _, module in self._nearby:
            for _, function in functions_in(module):
                found[function.name].append(function)
        for name in self.classes:
            found[name] = [one for one in self.methods(name) if one.name in ("__init__", "__new__")]
        return dict(found)

    @cached_property
    def classes(self) -> dict[str, ast.ClassDef]:
        nodes = (node for _, module in self._nearby for node in module.body)
        return {node.name: node for node in nodes if isinstance(node, ast.ClassDef)}

    def ancestry(self, name: str, depth: int = 0) -> list[str]:
        """The class and its bases, as far as they are the project's."""
        if name not in self.classes or depth > 5:
            return []
        bases = (
            final_name(base.value if isinstance(base, ast.Subscript) else base)
            for base in self.classes[name].bases
        )
        return [name, *(one for base in bases for one in self.ancestry(base, depth + 1))]

    def methods(self, name: str) -> list[Function]:
        bodies = (self.classes[one].body for one in self.ancestry(name))
        return [node for body in bodies for node in body if isinstance(node, Function)]

    @cached_property
    def changed_classes(self) -> list[str]:
        """Those that have a changed method, and then those that inherit one."""
        owners = {owner for _, owner, _ in (*self.old.functions, *self.new.functions)}
        heirs = [name for name in self.classes if not owners.isdisjoint(self.ancestry(name))]
        return sorted(heirs, key=lambda name: name not in owners)

    def given_other_parameters(self, name: str) -> list[Function]:
        """The plain public methods of this class whose parameters the patch changes, as they were."""
        now = {(owner, one.name): parameter_names(one) for _, owner, one in self.new.functions}
        return [
            one
            for _, owner, one in self.old.functions
            if owner in self.ancestry(name) and one.name[0] != "_" and not one.decorator_list
            if now.get((owner, one.name), parameter_names(one)) != parameter_names(one)
        ]

    def public_methods(self, classes: Iterable[str]) -> list[Function]:
        """With the setters of properties. What only reads one is looked at anyway."""
        methods = (one for name in classes for one in self.methods(name) if one.name[0] != "_")
        return [
            one for one in dict.fromkeys(methods) if "property" not in map(final_name, one.decorator_list)
        ]

    @cached_property
    def _nodes(self) -> list[ast.AST]:
        return [node for side in (self.old, self.new) for *_, one in side.functions for node in ast.walk(one)]

    @cached_property
    def _nearby(self) -> list[tuple[str, ast.Module]]:
        """A large project is not read whole."""
        changed = [change.path for change in self.changes]

        def distance(path: str) -> int:
            return min((len(set(path.split("/")) ^ set(other.split("/"))) for other in changed), default=0)

        return [
            (path, module_of(self.sources[path])) for path in sorted(self.sources, key=distance)[:_MOST_FILES]
        ]

    @cached_property
    def _differing(self) -> dict[str, tuple[frozenset[int], frozenset[int]]]:
        found = {}
        for change in filter(lambda change: change.is_python, self.changes):
            old, new = ((side or b"").splitlines() for side in (change.before, change.after))
            edits = [one for one in SequenceMatcher(None, old, new).get_opcodes() if one[0] != "equal"]
            found[change.path] = (
                frozenset(line + 1 for _, start, end, _, _ in edits for line in range(start, end)),
                frozenset(line + 1 for _, _, _, start, end in edits for line in range(start, end)),
            )
        return found

    @cached_property
    def _touched(self) -> tuple[set[tuple[str, str, str]], set[str]]:
        """The functions that changed on either side, and the names outside functions that did."""
        functions, names = set(), set[str]()
        for change in filter(lambda change: change.is_python, self.changes):
            names |= changed_names(change)
            for source, lines in zip(
                (change.before, change.after), self._differing[change.path], strict=True
            ):
                module = module_of(source)
                for owner, function in functions_in(module):
                    if not lines.isdisjoint(_span(function)):
                        functions.add((change.path, owner, function.name))
                for statement in _outside_functions(module.body):
                    if not lines.isdisjoint(_span(statement)):
                        names.update(names_bound(statement))
        return functions, names

    def _side(self, sources: Mapping[str, bytes], side: int) -> ChangedSide:
        touched, names = self._touched
        mention = re.compile(
            "|".join(rf"\b{re.escape(name)}\b" for name in sorted(names)).encode() or b"(?!)"
        )
        others = [path for path in sources if path not in self._differing and path.endswith(".py")]
        paths = [*self._differing, *[path for path in others if mention.search(sources[path])][:_MOST_FILES]]
        functions = [
            (path, owner, function)
            for path in paths
            for owner, function in functions_in(module_of(sources.get(path)))
            if (path, owner, function.name) in touched
            or (names and any(final_name(node) in names for node in ast.walk(function)))
        ]
        return ChangedSide({path: both[side] for path, both in self._differing.items()}, functions)


def changed_names(change: FileChange) -> set[str]:
    """The names outside functions to which the patch gives another value. Those that are gone have none."""
    edit = difference(change)
    old, new = (list(filter(_runs_at_import, side)) for side in (edit.before, edit.after))
    known, kept = ({name for one in side for name in _own_names(one.node)} for side in (old, new))
    edited = filter(_runs_at_import, (*edit.added, *edit.removed))
    names = {name for one in edited for name in _names_set(one.node)}
    return (names - (known - kept)) | {name for name, _ in _imports(new) - _imports(old) if name in known}


def _runs_at_import(statement: Statement) -> bool:
    return not any(isinstance(parent, Function) for parent in statement.parents)


def _own_names(node: ast.AST) -> Iterable[str]:
    return names_bound(node) if isinstance(node, ast.stmt) else ()


def _imports(statements: Iterable[Statement]) -> set[tuple[str, str]]:
    return {
        (bound_name(alias), f"{getattr(node, 'level', 0)} {getattr(node, 'module', '')} {alias.name}")
        for statement in statements
        if isinstance(node := statement.node, ast.Import | ast.ImportFrom)
        for alias in node.names
    }


def _names_set(node: ast.AST) -> Iterator[str]:
    """Those that it binds, and those whose object it may alter, as `RATES.update(more)` does."""
    match node:
        case ast.ClassDef(name=name) | ast.Name(id=name, ctx=ast.Store() | ast.Del()):
            yield name
        case ast.Expr(value=ast.Call(func=ast.Attribute(value=owner) | owner)):
            yield from filter(None, [root_name(owner)])
        case ast.Subscript(value=owner, ctx=ast.Store() | ast.Del()):
            yield from filter(None, [root_name(owner)])
        case ast.Attribute(attr=name, ctx=ast.Store() | ast.Del()):
            yield name
        case _ if not isinstance(node, Function | ast.Lambda | ast.comprehension):
            for child in ast.iter_child_nodes(node):
                yield from _names_set(child)


def functions_in(node: ast.AST, owner: str = "") -> Iterator[tuple[str, Function]]:
    for child in ast.iter_child_nodes(node):
        if isinstance(child, Function):
            yield owner, child
        elif isinstance(child, ast.stmt | ast.ExceptHandler):
            yield from functions_in(child, child.name if isinstance(child, ast.ClassDef) else owner)


def _outside_functions(body: Iterable[ast.stmt]) -> Iterator[ast.stmt]:
    for statement in body:
        if isinstance(statement, ast.ClassDef):
            yield from _outside_functions(statement.body)
        elif not isinstance(statement, Function | ast.Import | ast.ImportFrom):
            yield statement


def _span(node: ast.stmt) -> range:
    first = min(one.lineno for one in (node, *getattr(node, "decorator_list", ())))
    return range(first, (node.end_lineno or first) + 1)


def _words_of(node: ast.AST) -> list[str]:
    match node:
        case ast.Name(id=word) | ast.Attribute(attr=word) | ast.arg(arg=word) | ast.Constant(value=str(word)):
            return [word.strip("_")] if word.isidentifier() else []
    return []
