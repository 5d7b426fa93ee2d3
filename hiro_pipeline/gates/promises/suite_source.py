"""What the tests of one version say, as read from their source and their data files."""

import ast
import json
import re
from collections import ChainMap, Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from itertools import product
from pathlib import PurePosixPath

from hiro_pipeline.gates.promises.folding import rebound_names
from hiro_pipeline.gates.promises.walkthrough import (
    Claim,
    Frame,
    Scope,
    Value,
    Walkthrough,
    attribute,
    imported,
    made_of,
    parameters_of,
)
from hiro_pipeline.records.layout import FileChange
from hiro_pipeline.records.runs import TestResult
from hiro_pipeline.records.syntax import Function, bound_name, module_of

_SET_UP = re.compile(r"(?i)(async)?(set_?up|tear_?down)_?(module|class|method|function)?")
_GENERATORS = ("expand", "data")
"""The decorators by which the libraries parameterized and ddt make a test of each row."""
_LABELS = (
    "parametrize",
    "usefixtures",
    "hiro_contract",
    "timeout",
    "staticmethod",
    "classmethod",
    *_GENERATORS,
)
_EXCUSES = ("skip", "skipif", "skipIf", "skipUnless", "xfail", "expectedFailure", "flaky")


@dataclass(frozen=True)
class Reading:
    """One test function, with all its rows."""

    claims: frozenset[Claim] = frozenset()
    names: frozenset[str] = frozenset()
    """What it refers to outside the tests."""
    rows: int = 1
    may_be_looser: bool = False
    """For an example that was extended, and is read as it used to be."""


@dataclass(frozen=True)
class _Module:
    scope: Scope
    ambient: int
    automatic: Sequence[Value] = ()
    """Its set-up functions and autouse fixtures."""


@dataclass(frozen=True)
class SuiteSource:
    files: Mapping[str, bytes]
    altered_data: frozenset[str] = frozenset()
    _modules: dict[str, _Module] = field(default_factory=dict, init=False)
    _classes: dict[ast.AST, _Module] = field(default_factory=dict, init=False)
    _wholes: dict[ast.AST, tuple[Value, set[str]]] = field(default_factory=dict, init=False)
    _steered: set[int] = field(default_factory=set, init=False)
    """The extended examples that decide something on import, and so may bear on any test."""
    _read: dict[str, list[Reading]] = field(default_factory=dict, init=False)

    def changed(self, changes: Sequence[FileChange]) -> "SuiteSource":
        files = {
            **self.files,
            **{c.path: c.after or b"" for c in changes if c.is_python and c.path in self.files},
        }
        files |= {c.path: c.after or b"" for c in changes if c.is_python and c.before is None}
        return SuiteSource(files, names_of_altered_data(changes, self.files))

    def readings(self, test: TestResult) -> list[Reading]:
        """Its own, or for a module or a folder those of each test in it. None for a doctest."""
        # A test that a decorator made has a name that is not in the source.
        origin = "" if "<locals>" in test.defined_at else test.defined_at
        return self._readings_at(test.function) or (self._readings_at(origin) if origin else [])

    def _readings_at(self, place: str) -> list[Reading]:
        if place not in self._read:
            path, *names = place.split("::")
            paths = [path] if names else [file for file in self.files if f"{file}/".startswith(f"{path}/")]
            try:
                self._read[place] = [r for p in paths for r in self._tests(p, self._module(p), [], names)]
            except RecursionError:
                self._read[place] = [Reading(frozenset([Claim(hash(self.files.get(path)))]))]
        return self._read[place]

    def _tests(
        self, path: str, owner: _Module, classes: list[Value], names: Sequence[str]
    ) -> Iterator[Reading]:
        for name in names[:1] or owner.scope:
            value = owner.scope.get(name)
            if value and isinstance(value.definition, ast.ClassDef):
                if value not in classes:
                    yield from self._tests(path, self._class(value), [*classes, value], names[1:])
            elif value and (names or (value.definition and name.startswith("test"))):
                yield self._reading(path, classes, value)

    def _reading(self, path: str, classes: Sequence[Value], test: Value) -> Reading:
        if not isinstance(test.definition, Function):
            return Reading(frozenset([Claim(test.key)]))
        folders = reversed(PurePosixPath(path).parents)
        around = [*(self._module(str(folder / "conftest.py")) for folder in folders), self._module(path)]
        around += map(self._class, classes)
        marks = [mark for owner in around for mark in _listed(owner.scope.get("pytestmark"))]
        marks += [mark for owner in (*classes, test) for mark in self._decorators(owner)]
        tables = [list(_rows(mark)) for mark in marks if mark.name == "parametrize"]
        names = parameters_of(test.definition)
        tables += [list(_generated_rows(mark, names)) for mark in marks if mark.name in _GENERATORS]
        walks, rows = [], 0
        for row in product(*tables):
            rows += 1
            own_marks = [mark for _, its_marks in row for mark in its_marks]
            if not any(mark.name in ("skip", "xfail") for mark in own_marks):
                given = {name: value for values, _ in row for name, value in values.items()}
                walks.append(self._walk(path, around, test, given, [*marks, *own_marks]))
        return Reading(
            claims=frozenset(claim for walk in walks for claim in walk.claims) or frozenset([Claim(1)]),
            names=frozenset(name for walk in walks for name in walk.names),
            rows=rows,
            may_be_looser=any(self._steered) or any(walk.extensions.may_loosen for walk in walks),
        )

    def _walk(
        self, path: str, around: Sequence[_Module], test: Value, given: Scope, marks: Sequence[Value]
    ) -> Walkthrough:
        walk = self._walkthrough(path)
        if around[-1] is not self._module(path):
            walk.members = ChainMap({}, around[-1].scope)
        for owner in (owner for owner in around if owner.ambient):
            walk.restrict(Value(owner.ambient))
        for mark in marks:
            _apply(mark, walk)

        def enter(function: Value) -> Value:
            assert isinstance(function.definition, Function)
            return walk.call(function, {name: fixture(name) for name in parameters_of(function.definition)})

        def fixture(name: str) -> Value:
            if name not in given:
                given[name] = made_of("fixture", name)
                found = (owner.scope.get(name) for owner in reversed(around))
                if function := next((v for v in found if v and isinstance(v.definition, Function)), None):
                    given[name] = enter(function)
            return given[name]

        for function in (function for owner in around for function in owner.automatic):
            enter(function)
        for name in (name for mark in marks if mark.name == "usefixtures" for name in mark.arguments):
            fixture(str(name.literal))
        enter(test)
        return walk

    def _decorators(self, value: Value) -> list[Value]:
        assert value.definition and value.scope is not None
        return [
            self._walkthrough("").value(node, Frame(value.scope)) for node in value.definition.decorator_list
        ]

    def _walkthrough(self, path: str) -> Walkthrough:
        return Walkthrough(self._is_altered, partial(self._imports, path), self._wholes)

    def _is_altered(self, text: str) -> bool:
        return bool(self.altered_data) and not self.altered_data.isdisjoint(text.split("/"))

    def _module(self, path: str) -> _Module:
        if path not in self._modules:
            module = module_of(self.files.get(path))
            frame, walk = Frame({}, rebound=rebound_names(module)), self._walkthrough(path)
            # Modules may import each other.
            self._modules[path] = _Module(frame.local, 0)
            walk.block(module.body, frame)
            self._steered.add(walk.extensions.steering)
            self._modules[path] = _Module(frame.local, walk.ambient, _automatic(frame.local))
        return self._modules[path]

    def _class(self, value: Value) -> _Module:
        node = value.definition
        assert isinstance(node, ast.ClassDef) and value.scope is not None
        if node not in self._classes:
            self._classes[node] = _Module({}, 0)
            frame, walk = Frame(value.scope), self._walkthrough("")
            bases = [walk.named(base, frame) for base in reversed(node.bases)]
            inherited = [self._class(base) for base in bases if isinstance(base.definition, ast.ClassDef)]
            frame.local = {name: member for base in inherited for name, member in base.scope.items()}
            walk.block(node.body, frame)
            self._steered.add(walk.extensions.steering)
            # A method sees the names of the module, and not those of its class.
            members = {
                n: replace(m, scope=value.scope) if m.scope is frame.local else m
                for n, m in frame.local.items()
            }
            automatic = [
                *(function for base in inherited for function in base.automatic),
                *_automatic(members),
            ]
            self._classes[node] = _Module(members, walk.ambient, list(dict.fromkeys(automatic)))
        return self._classes[node]

    def _imports(self, path: str, node: ast.Import | ast.ImportFrom) -> Scope:
        if isinstance(node, ast.Import):
            return {
                bound_name(a): self._imported(path, a.name if a.asname else bound_name(a)) for a in node.names
            }
        package = PurePosixPath(path).parts[: -node.level] if node.level else ()
        origin = ".".join([*package, *filter(None, [node.module])])
        module = self._imported(path, origin)
        if node.names[0].name == "*":
            return dict(module.scope or {})
        return {
            alias.asname or alias.name: inner
            if (inner := self._imported(path, f"{origin}.{alias.name}")).scope
            else attribute(module, alias.name)
            for alias in node.names
        }

    def _imported(self, importer: str, dotted: str) -> Value:
        """Any folder of the tests may be an import path, and the importer's own is the likeliest."""
        paths = self._by_name.get(dotted, [])
        path = max(
            paths, key=lambda path: PurePosixPath(path).parent == PurePosixPath(importer).parent, default=None
        )
        return replace(imported(dotted), scope=self._module(path).scope if path else None)

    @cached_property
    def _by_name(self) -> dict[str, list[str]]:
        paths = defaultdict(list)
        for path in self.files:
            parts = path.removesuffix(".py").removesuffix("/__init__").split("/")
            for start in range(len(parts)):
                paths[".".join(parts[start:])].append(path)
        return paths


def _automatic(scope: Scope) -> list[Value]:
    return [
        value
        for name, value in scope.items()
        if isinstance(node := value.definition, Function)
        if _SET_UP.fullmatch(name) or any("autouse=True" in ast.unparse(part) for part in node.decorator_list)
    ]


def _listed(marks: Value | None) -> Sequence[Value]:
    return () if marks is None else [marks] if marks.items is None else marks.items


def _apply(mark: Value, walk: Walkthrough) -> None:
    """An excuse may go but not come. Any other decorator with a say in the test may do neither."""
    is_a_label = mark.name in _LABELS or mark.key == attribute(imported("pytest.mark"), mark.name).key
    if mark.name in _EXCUSES or not is_a_label:
        if mark.name not in _EXCUSES:
            walk.claim(mark, Frame({}))
        walk.restrict(mark)


def _rows(mark: Value) -> Iterator[tuple[Scope, Sequence[Value]]]:
    """The values and the marks of each row. A table that is computed reads as one row of unknowns."""
    given = dict(zip(("argnames", "argvalues"), mark.arguments, strict=False)) | dict(mark.keywords)
    header, table = given.get("argnames"), given.get("argvalues")
    written = header.literal if header else ""
    names = re.findall(r"\w+", " ".join(map(str, written)) if isinstance(written, list) else str(written))
    if not (table and table.items) or "indirect" in mark.keywords:
        yield (
            {name: made_of("column", n) for n, name in enumerate(names) if "indirect" not in mark.keywords},
            (),
        )
        return
    # pytest takes a row for the value itself only where one name is given as text, with no comma.
    is_bare = len(names) == 1 and isinstance(written, str) and "," not in written
    for row in table.items:
        cells = row.arguments if row.name == "param" else (row,) if is_bare else row.items
        values = cells or [made_of(row, column) for column in range(len(names))]
        yield dict(zip(names, values, strict=False)), _listed(row.keywords.get("marks"))


def _generated_rows(mark: Value, names: Sequence[str]) -> Iterator[tuple[Scope, Sequence[Value]]]:
    """`data` takes the rows as its arguments, and `expand` takes a table."""
    table = mark.arguments[0].items if mark.name == "expand" and mark.arguments else None
    for row in table or mark.arguments or [mark]:
        yield {name: made_of(row, column) for column, name in enumerate(names)}, ()


def names_of_altered_data(changes: Sequence[FileChange], sources: Mapping[str, bytes]) -> frozenset[str]:
    """The words by which tests name those files. One that none spells out is found through its folder."""
    names: set[str] = set()
    for change in changes:
        if (
            change.is_python
            or change.before is None
            or _entries(change.before) <= _entries(change.after or b"")
        ):
            continue
        file = PurePosixPath(change.path)
        if any(file.name.encode() in source for source in sources.values()):
            names.add(file.name)
        else:
            names |= {file.stem, file.suffix, f"*{file.suffix}", file.parent.name}
    return frozenset(names - {""})


def _entries(content: bytes) -> Counter[str]:
    """Its rows, whatever their order and layout."""
    try:
        return Counter(_json_rows(json.loads(content), ""))
    except (ValueError, RecursionError):
        return Counter(filter(None, (line.rstrip(" \t,") for line in content.decode("latin-1").splitlines())))


def _json_rows(data: object, place: str) -> Iterator[str]:
    if isinstance(data, dict):
        for key, value in data.items():
            yield from _json_rows(value, f"{place}/{key}")
    else:
        rows = data if isinstance(data, list) else [data]
        yield from (f"{place} {json.dumps(row, sort_keys=True)}" for row in rows)
