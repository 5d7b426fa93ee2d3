"""A test as a program that stands alone: fixtures, rows and helpers inlined, and assertions made values."""

import ast
import builtins
import re
from collections.abc import Iterator, Mapping, Sequence
from copy import deepcopy
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import PurePosixPath

from hiro_pipeline.gates.differences.source import code, names_bound, positional, pruned, with_imports
from hiro_pipeline.records.layout import is_an_assertion
from hiro_pipeline.records.syntax import Function, final_name, is_inert, module_of, root_name
from hiro_pipeline.sandbox.programs import Program, module_name

_Block = ast.For | ast.With | ast.AsyncWith | ast.If | ast.Try
_DEEPEST, _COMPUTED_ROWS = 4, 6
_SET_UP = ("setUpClass", "setup_class", "setUp", "setup_method", "setup", "asyncSetUp")
_EXPECTING = re.compile(r"(?i)(assert_?)?(raises|warns|logs|deprecated_call|subtest|test$)")
_SETTING_UP = re.compile(r"\b(patch(\.\w+)?|freeze_time|travel)$")
_MAKING_A_MOCK = {"patch": 1, "patch.object": 2}
"""How many arguments each has when it is not given the replacement."""
_PYTEST_FIXTURES = {
    "tmp_path": ("tmp_path = pathlib.Path(tempfile.mkdtemp())",),
    "tmpdir": ("import py", "tmpdir = py.path.local(tempfile.mkdtemp())"),
    "monkeypatch": ("import pytest", "monkeypatch = pytest.MonkeyPatch()"),
}


@dataclass(frozen=True)
class SuiteFiles:
    sources: Mapping[str, bytes]
    import_paths: Sequence[str]
    production: Mapping[str, bytes]
    """Read only for a base class of tests that the project ships."""
    _modules: dict[str, "SuiteModule"] = field(default_factory=dict)

    def module(self, path: str) -> "SuiteModule":
        if path not in self._modules:
            self._modules[path] = SuiteModule(
                self, path, self.sources.get(path, self.production.get(path, b""))
            )
        return self._modules[path]

    def imported(self, node: ast.ImportFrom, path: str) -> "SuiteModule | None":
        folders = PurePosixPath(path).parents
        for folder in folders[node.level - 1 : node.level] if node.level else folders:
            place = folder.joinpath(*(node.module or "").split("."))
            for file in (f"{place}.py", f"{place}/__init__.py"):
                if file in self.sources and file != path:
                    return self.module(file)
        return None

    def shipped(self, node: ast.ImportFrom) -> "SuiteModule | None":
        paths = (path for path in self.production if module_name(path, self.import_paths) == node.module)
        return next(map(self.module, paths), None)


@dataclass(frozen=True, eq=False)
class SuiteModule:
    files: SuiteFiles
    path: str
    source: bytes

    @cached_property
    def tree(self) -> ast.Module:
        return module_of(self.source)

    @cached_property
    def bindings(self) -> dict[str, list[ast.stmt]]:
        found: dict[str, list[ast.stmt]] = {}
        for statement in self.tree.body:
            for name in dict.fromkeys(names_bound(statement)):
                found.setdefault(name, []).append(statement)
        return found

    def find(self, name: str, depth: int = 0, *, shipped: bool = False) -> "SuiteDefinition | None":
        """Where the name is defined, if that is among the tests, or may be `shipped` with the project."""
        node = self.bindings.get(name, [None])[-1]
        if not isinstance(node, ast.ImportFrom):
            return SuiteDefinition(self, node) if node else None
        other = self.files.imported(node, self.path) or (self.files.shipped(node) if shipped else None)
        original = next(alias.name for alias in node.names if (alias.asname or alias.name) == name)
        return other.find(original, depth + 1, shipped=shipped) if other and depth < _DEEPEST else None

    def fixture(self, name: str) -> "SuiteDefinition | None":
        shared = (str(folder / "conftest.py") for folder in PurePosixPath(self.path).parents)
        modules = [self, *(self.files.module(path) for path in shared if path in self.files.sources)]
        found = (module.find(name) for module in modules)
        return next((one for one in found if one and _decorator(one.node, "fixture")), None)

    def tests(self) -> Iterator["InlinedTest"]:
        for node in self.tree.body:
            if isinstance(node, Function) and node.name.startswith("test"):
                yield InlinedTest(SuiteDefinition(self, node), self, None, {})
            elif isinstance(node, ast.ClassDef):
                members = self.members(node)
                for name, member in members.items():
                    if name.startswith("test") and isinstance(member.node, Function):
                        yield InlinedTest(member, self, node, members)

    def members(self, owner: ast.ClassDef, depth: int = 0) -> dict[str, "SuiteDefinition"]:
        found: dict[str, SuiteDefinition] = {}
        for base in reversed(owner.bases) if depth < _DEEPEST else ():
            parent = self.find(final_name(base), shipped="test" in final_name(base).lower())
            if parent and isinstance(parent.node, ast.ClassDef):
                found |= parent.module.members(parent.node, depth + 1)
        return found | {
            name: SuiteDefinition(self, node) for node in owner.body for name in names_bound(node)
        }


@dataclass(frozen=True)
class SuiteDefinition:
    module: SuiteModule
    node: ast.stmt


Row = dict[str, str]


@dataclass(frozen=True)
class InlinedTest:
    test: SuiteDefinition
    module: SuiteModule
    owner: ast.ClassDef | None
    members: Mapping[str, SuiteDefinition]

    @property
    def function(self) -> Function:
        assert isinstance(self.test.node, Function)
        return self.test.node

    @property
    def id(self) -> str:
        return "::".join([self.module.path, *([self.owner.name] if self.owner else []), self.function.name])

    @cached_property
    def tables(self) -> list[list[Row]]:
        """The rows of each `parametrize`."""
        marks = [*self.function.decorator_list, *(self.owner.decorator_list if self.owner else ())]
        calls = [mark for mark in marks if isinstance(mark, ast.Call) and len(mark.args) > 1]
        return [self._rows(*call.args[:2]) for call in calls if final_name(call.func) == "parametrize"]

    def program(self, row: Row, turn: int) -> Program:
        """`turn` picks the round of each loop, and the parameter of each fixture."""
        writer = _Writer(self, turn)
        for name in filter(self.members.__contains__, _SET_UP):
            writer.inline(self.members[name], None)
        for name, member in self.members.items():
            if "autouse" in ast.unparse(_decorator(member.node, "fixture") or ast.Pass()):
                writer.provide(name)
        for name, value in row.items():
            if lazy := re.fullmatch(r"[\w.]*(?:lf|lazy_fixture)\('(\w+)'\)", value):
                writer.provide(value := lazy[1])
            writer.add(f"{name} = {value}", self.test.module)
        writer.inline(self.test, None)
        return with_imports(pruned(tuple(writer.statements)))

    def _rows(self, names: ast.expr, values: ast.expr) -> list[Row]:
        spelt = [str(node.value) for node in ast.walk(names) if isinstance(node, ast.Constant)]
        columns = re.findall(r"\w+", " ".join(spelt))
        found = self.test.module.find(values.id) if isinstance(values, ast.Name) else None
        table = found.node.value if found and isinstance(found.node, ast.Assign) else values
        is_unpacked = len(columns) > 1 or not isinstance(names, ast.Constant)
        whole = ", ".join(columns) + "," * (is_unpacked and len(columns) == 1)
        if not isinstance(table, ast.List | ast.Tuple):
            return [{whole: _element(values, turn)} for turn in range(_COMPUTED_ROWS)]
        rows = []
        for row in table.elts:
            cells = row.elts if isinstance(row, ast.List | ast.Tuple) and is_unpacked else [row]
            if isinstance(row, ast.Call) and final_name(row.func) == "param":
                cells = row.args
            keys = columns if len(cells) == len(columns) else [whole]
            rows.append(dict(zip(keys, map(ast.unparse, cells), strict=False)))
        return rows


class _Writer:
    def __init__(self, test: InlinedTest, turn: int) -> None:
        self._test, self._turn = test, turn
        self._bound: set[str] = set()
        self._caught: set[str] = set()
        """The names for what `pytest.raises` and its like catch. An error is seen where it is raised."""
        self._depth = 0
        self.statements: list[str] = []

    def add(self, text: str, module: SuiteModule) -> None:
        text = _without_the_framework(text, module.path)
        if self._caught.intersection(code(text).uses):
            return
        self._caught -= code(text).binds
        if "*" not in self._bound:
            self._bound.add("*")
            self._define("*", module)
        for name in code(text).uses:
            if name not in self._bound:
                self._bound.add(name)
                self._define(name, module)
        self._bound |= code(text).binds
        self.statements.append(text)

    def provide(self, name: str) -> None:
        if name in self._bound:
            return
        self._bound.add(name)
        if fixture := self._test.members.get(name) or self._test.module.fixture(name):
            self.inline(fixture, name)
        else:
            self.statements += _PYTEST_FIXTURES.get(name, ())

    def inline(self, member: SuiteDefinition, result: str | None) -> None:
        """A test, its set-up, or a fixture, whose value goes to `result`."""
        if not isinstance(member.node, Function):
            return
        self._enter_decorators(member.node, member.module)
        for parameter in member.node.args.args:
            self.provide(parameter.arg)
        for option in getattr(_decorator(member.node, "fixture"), "keywords", ()):
            if option.arg == "params":
                self.add(f"request_param = {_element(option.value, self._turn)}", member.module)
        self._until_it_gives(member.node.body, member.module, result)

    def _until_it_gives(self, body: Sequence[ast.stmt], module: SuiteModule, result: str | None) -> None:
        """A block that a fixture yields in stays open."""
        for statement in body:
            value = statement.value if isinstance(statement, ast.Expr) else statement
            if isinstance(value, ast.Return | ast.Yield):
                if result and value.value:
                    self.add(f"{result} = {ast.unparse(value.value)}", module)
                return
            if isinstance(statement, ast.With | ast.AsyncWith | ast.Try) and _yields(statement):
                self._enter(statement, module)
                self._until_it_gives(statement.body, module, result)
                return
            self._flatten([statement], module)

    def _enter_decorators(self, function: Function, module: SuiteModule) -> None:
        """Mocks and stopped clocks are context managers too. A mock that one makes is an argument."""
        parameters = (one.arg for one in positional(function.args))
        for call in (one for one in reversed(function.decorator_list) if isinstance(one, ast.Call)):
            if not (kind := _SETTING_UP.search(ast.unparse(call.func))):
                continue
            if "decorators" not in self._bound:
                self.add("decorators = contextlib.ExitStack()", module)
            is_made = len(call.args) == _MAKING_A_MOCK.get(kind[0]) and all(
                one.arg != "new" for one in call.keywords
            )
            target = f"{next(parameters, '_')} = " if is_made else ""
            self.add(f"{target}decorators.enter_context({ast.unparse(call)})", module)

    def _flatten(self, body: Sequence[ast.stmt], module: SuiteModule) -> None:
        for statement in body:
            if is_inert(statement) or self._inline_helper(statement, module):
                continue
            if (values := _asserted(statement)) is not None:
                for value in values:
                    self.add(value, module)
            elif isinstance(statement, _Block) and _checks(statement):
                self._open(statement, module)
            elif isinstance(statement, ast.AnnAssign) and statement.value:
                self.add(f"{ast.unparse(statement.target)} = {ast.unparse(statement.value)}", module)
            else:
                self.add(ast.unparse(statement), module)

    def _open(self, block: _Block, module: SuiteModule) -> None:
        """What is asserted inside a block comes to the top, where its value is seen."""
        if isinstance(block, ast.For):
            self.add(f"{ast.unparse(block.target)} = {_element(block.iter, self._turn)}", module)
        closing = self._enter(block, module)
        self._flatten([*block.body, *getattr(block, "orelse", ())], module)
        if closing:
            self.add(closing, module)

    def _enter(self, block: _Block, module: SuiteModule) -> str | None:
        """Gives the statement that leaves it again."""
        entered = []
        for item in getattr(block, "items", ()):
            if not _EXPECTING.match(final_name(getattr(item.context_expr, "func", item.context_expr))):
                entered.append(item)
            elif item.optional_vars:
                self._caught.update(names_bound(item.optional_vars))
        stack = f"stack{len(self.statements)}"
        kind, enter, close = (
            ("AsyncExitStack", f"await {stack}.enter_async_context", f"await {stack}.aclose")
            if isinstance(block, ast.AsyncWith)
            else ("ExitStack", f"{stack}.enter_context", f"{stack}.close")
        )
        if entered:
            self.add(f"{stack} = contextlib.{kind}()", module)
        for item in entered:
            target = f"{ast.unparse(item.optional_vars)} = " if item.optional_vars else ""
            self.add(f"{target}{enter}({ast.unparse(item.context_expr)})", module)
        return f"{close}()" if entered else None

    def _inline_helper(self, statement: ast.stmt, module: SuiteModule) -> bool:
        call = statement.value if isinstance(statement, ast.Expr) else None
        call = call.value if isinstance(call, ast.Await) else call
        if not isinstance(call, ast.Call) or self._depth >= _DEEPEST:
            return False
        name, is_method = final_name(call.func), root_name(call.func) == "self"
        helper = self._test.members.get(name) if is_method else module.find(getattr(call.func, "id", ""))
        if not (helper and isinstance(helper.node, Function) and _checks(helper.node)):
            return False
        is_spread = any(isinstance(one, ast.Starred) for one in call.args)
        if is_spread or (name.startswith("assert") and _only_compares(helper.node)):
            return False
        given = {name: ast.unparse(value) for name, value in _arguments_of(call, helper.node.args).items()}
        stored = (one for one in ast.walk(helper.node) if isinstance(getattr(one, "ctx", None), ast.Store))
        own = {one.id for one in stored if isinstance(one, ast.Name)}
        own |= {name for name, value in given.items() if value != name}
        # The helper's variables must not take the place of its caller's.
        taken = self._bound | {name for value in given.values() for name in code(value).uses}
        names = {name: f"{name}{self._depth + 1}" for name in own & taken}
        for parameter, value in given.items():
            if (target := names.get(parameter, parameter)) != value:
                self.add(f"{target} = {value}", module)
        self._depth += 1
        self._flatten([_renamed(one, names) for one in helper.node.body], helper.module)
        self._depth -= 1
        return True

    def _define(self, name: str, module: SuiteModule) -> None:
        if member := name.startswith("self_") and self._test.members.get(name.removeprefix("self_")):
            self.add(_as_a_global(member.node, name), member.module)
        for node in module.bindings.get(name, ()):
            if isinstance(node, ast.Import | ast.ImportFrom):
                self._import(node, name, module)
            elif module.path not in module.files.sources:
                # A copy of production code would be the same on both sides.
                self.statements.append(
                    f"from {module_name(module.path, module.files.import_paths)} import {name}"
                )
            elif not _decorator(node, "fixture"):
                self.add(ast.unparse(node), module)

    def _import(self, node: ast.Import | ast.ImportFrom, name: str, module: SuiteModule) -> None:
        for alias in node.names:
            if name not in names_bound(alias):
                continue
            if isinstance(node, ast.Import):
                self.statements.append(f"import {ast.unparse(alias)}")
            elif (other := module.files.imported(node, module.path)) and alias.name in other.bindings:
                # A person may paste this where the tests are of another version, or cannot be imported.
                if alias.asname:
                    self.add(f"{name} = {alias.name}", other)
                elif self._depth < 4 * _DEEPEST:
                    self._depth += 1
                    self._define(name, other)
                    self._depth -= 1
            else:
                package = module_name(module.path, module.files.import_paths).split(".")[: -node.level]
                origin = ".".join([*package, *filter(None, [node.module])])
                self.statements.append(f"from {origin} import {ast.unparse(alias)}")


def _decorator(node: ast.AST, name: str) -> ast.expr | None:
    decorators: list[ast.expr] = getattr(node, "decorator_list", [])
    return next((one for one in decorators if final_name(getattr(one, "func", one)) == name), None)


def _element(values: ast.expr, turn: int) -> str:
    if isinstance(values, ast.List | ast.Tuple) and values.elts:
        return ast.unparse(values.elts[turn % len(values.elts)])
    return f"list(itertools.islice({ast.unparse(values)}, {turn * turn + 1}))[-1]"


def _yields(block: ast.stmt) -> bool:
    match getattr(block, "body", [None])[-1]:
        case ast.Expr(value=ast.Yield()):
            return True
        case ast.With() | ast.AsyncWith() | ast.Try() as inner:
            return _yields(inner)
    return False


def _checks(node: ast.AST) -> bool:
    return any(map(is_an_assertion, ast.walk(node)))


def _renamed(statement: ast.stmt, names: Mapping[str, str]) -> ast.stmt:
    if not names:
        return statement
    renamed = deepcopy(statement)
    for node in ast.walk(renamed):
        if isinstance(node, ast.Name):
            node.id = names.get(node.id, node.id)
        elif isinstance(node, ast.arg):
            node.arg = names.get(node.arg, node.arg)
    return renamed


def _only_compares(helper: Function) -> bool:
    calls = (node for node in ast.walk(helper) if isinstance(node, ast.Call))
    return all(is_an_assertion(call) or hasattr(builtins, final_name(call.func)) for call in calls)


def _arguments_of(call: ast.Call, signature: ast.arguments) -> dict[str, ast.expr]:
    """What each parameter is given."""
    names = [one.arg for one in positional(signature)]
    given = dict(zip(reversed(names), reversed(signature.defaults), strict=False))
    given |= {one.arg: d for one, d in zip(signature.kwonlyargs, signature.kw_defaults, strict=True) if d}
    given |= dict(zip(names, call.args, strict=False))
    known = {*names, *(one.arg for one in signature.kwonlyargs)}
    given |= {one.arg: one.value for one in call.keywords if one.arg and one.arg in known}
    if signature.vararg:
        given[signature.vararg.arg] = ast.Tuple(call.args[len(names) :], ast.Load())
    if signature.kwarg:
        rest = [one for one in call.keywords if one.arg not in known]
        given[signature.kwarg.arg] = ast.Call(ast.Name("dict"), [], rest)
    return given


def _asserted(statement: ast.AST) -> list[str] | None:
    """The values that an assertion is about. None for any other statement."""
    match statement:
        case ast.Assert(test=test):
            return list(_operands(test))
        case ast.Expr(value=ast.Call(func=function, args=arguments, keywords=keywords)):
            name = final_name(function)
            if re.match(r"(?i)(assert_?)?(raises|warns)", name):
                called = arguments[2 if "regex" in name.lower() else 1 :]
                return [ast.unparse(ast.Call(called[0], called[1:], keywords))] if called else []
            if name.startswith("assert") or (root_name(function) in ("self", "pytest") and name in _VERDICTS):
                return [value for argument in arguments for value in _operands(argument)]
    return None


_VERDICTS = ("fail", "skip", "skipTest", "xfail", "addCleanup")


def _operands(test: ast.expr) -> Iterator[str]:
    match test:
        case ast.BoolOp(values=values):
            parts = values
        case ast.UnaryOp(op=ast.Not(), operand=operand):
            parts = [operand]
        case ast.Compare(left=left, comparators=others):
            parts = [left, *others]
            # The comparison may itself be the target's code.
            if all(isinstance(part, ast.Name | ast.Call) for part in parts) and not any(
                map(_is_expected, parts)
            ):
                yield ast.unparse(test)
        case _:
            if not _is_expected(test):
                yield ast.unparse(test)
            return
    for part in parts:
        yield from _operands(part)


def _is_expected(node: ast.expr) -> bool:
    """A constant, or a name that says so."""
    names = [
        one.id if isinstance(one, ast.Name) else "" for one in ast.walk(node) if isinstance(one, ast.Name)
    ]
    if isinstance(node, ast.Call) and final_name(node.func) == "approx":
        return True
    return all(re.match(r"(?i)expect|want|exp$", name) for name in names)


def _without_the_framework(text: str, path: str) -> str:
    """`self.x` becomes the name `self_x`, and assertions left in nested code only compute their values."""
    if not re.search(r"assert|self\.|cls\.|request\.param|__file__", text):
        return text
    statement = code(text)
    checks = [(node, _asserted(node)) for node in statement.nodes if isinstance(node, ast.stmt)]
    splices = [
        statement.over(node, "; ".join(found) or "pass") for node, found in checks if found is not None
    ]
    statement = code(statement.spliced(*splices))
    methods = (one for one in statement.nodes if isinstance(one, Function) and _takes_self(one))
    their_own = {node for method in methods for node in ast.walk(method)}
    splices = []
    for node in statement.nodes:
        match node:
            case ast.Attribute(ast.Name("self" | "cls"), name) if node not in their_own:
                splices.append(statement.over(node, f"self_{name}"))
            case ast.Attribute(ast.Name("request"), "param"):
                splices.append(statement.over(node, "request_param"))
            case ast.Name("__file__"):
                splices.append(statement.over(node, repr(path)))
    return statement.spliced(*splices)


def _takes_self(function: Function) -> bool:
    return any(one.arg in ("self", "cls") for one in (*function.args.posonlyargs, *function.args.args))


def _as_a_global(member: ast.stmt, name: str) -> str:
    text = ast.unparse(member)
    if isinstance(member, ast.Assign | ast.AnnAssign) and member.value:
        return f"{name} = {ast.unparse(member.value)}"
    text = re.sub(r"(?m)^@(staticmethod|classmethod)\n", "", text)
    return re.sub(r"(def|class) \w+(?:(\()(?:self|cls)\b,? ?)?", rf"\1 {name}\2", text, count=1)
