"""Writing an incident's replay as a plain pytest file, which stays in the target as its regression test."""

import ast
import builtins
import io
import re
import tokenize
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from importlib.resources import files
from itertools import takewhile
from os.path import commonpath
from pathlib import PurePosixPath
from sys import stdlib_module_names
from textwrap import indent, shorten

from pydantic import JsonValue

from hiro_pipeline.gates.names import text_of
from hiro_pipeline.gates.replay import REPEATS
from hiro_pipeline.records.cases import Case, Expectation, literal
from hiro_pipeline.records.expectations import as_text, parts
from hiro_pipeline.records.ideas import Idea
from hiro_pipeline.records.runs import Observation
from hiro_pipeline.records.syntax import Definition, bound_name, names_in, root_name
from hiro_pipeline.sandbox.folders import Tree
from hiro_pipeline.sandbox.runner import Runner

Import = ast.Import | ast.ImportFrom

_UNDONE_ON_EXIT = re.compile(r"(.*\.)?(patch(\.\w+)?|freeze_time|travel)")


# Read and not imported, which would load pytest and asyncio into every check.
_HELPER_FILES = ("sandbox/inside/plain.py", "gates/replay/helpers.py")
# At module level pytest would act on these names, or the test's own would hide them.
_RESERVED = re.compile(
    r"(?i:test|setup|teardown)\w*|pytest\w+|result|caught|call|check|passes|ask|holds|restoring"
)


def import_block(imports: Iterable[Import], is_own: Callable[[str], bool]) -> str:
    """The standard library, then other libraries, then the target's own modules."""
    lines: defaultdict[tuple[int, bool, str, str], set[str]] = defaultdict(set)
    for statement in imports:
        alias = statement.names[0]
        is_from = isinstance(statement, ast.ImportFrom)
        module = getattr(statement, "module", None) or alias.name
        package = module.partition(".")[0]
        section = 2 if is_own(package) else 0 if package in stdlib_module_names else 1
        lines[section, is_from, module, ast.unparse(alias) if alias.asname else ""].add(ast.unparse(alias))
    sections = defaultdict(list)
    for (section, is_from, module, _), names in sorted(lines.items()):
        sections[section].append(f"{f'from {module} ' if is_from else ''}import {', '.join(sorted(names))}")
    return "\n\n".join(map("\n".join, sections.values()))


def double_quoted(source: str) -> str:
    lines = source.split("\n")
    for token in tokenize.generate_tokens(io.StringIO(source).readline):
        (row, start), (last_row, end) = token.start, token.end
        prefix, _, rest = token.string.partition("'")
        is_simple = prefix in ("", "b") and row == last_row and not {'"', "'"} & set(rest[:-1])
        if token.type == tokenize.STRING and is_simple:
            line = lines[row - 1]
            lines[row - 1] = f'{line[:start]}{prefix}"{rest[:-1]}"{line[end:]}'
    return "\n".join(lines)


def without_stars(runner: Runner, tree: Tree, case: Case) -> Case:
    setup = _Speller(runner, tree, case).visit(ast.parse(case.setup))
    return case.model_copy(update={"setup": ast.unparse(setup)})


@dataclass
class _Speller(ast.NodeTransformer):
    runner: Runner
    tree: Tree
    case: Case

    def visit_ImportFrom(self, node: ast.ImportFrom) -> ast.stmt:
        if node.names[0].name != "*":
            return node
        used = names_in(self.case.setup) | names_in(self.case.expression or "")
        if names := sorted(used & self._brought_by(node)):
            return ast.ImportFrom(node.module, list(map(ast.alias, names)), node.level)
        # The case may still rely on what importing the module does.
        return ast.Import([ast.alias(node.module or "")])

    def _brought_by(self, star: ast.ImportFrom) -> set[str]:
        """Only running it can tell. The set-up comes first, since it may be what makes the import work."""
        setup = f"{self.case.setup}\nbrought = {{}}\nexec({ast.unparse(star)!r}, brought)"
        probe = Case(setup=setup, expression="[*brought]", expect=Expectation(contains="__builtins__"))
        names = self.runner.cases(self.tree, [probe]).results[0].observed.value
        return set(map(str, names)) if isinstance(names, list) else set()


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


def checks(case: Case, seen: Observation) -> str:
    """`seen` is the patched code's answer, which tells what kind of thing there is to assert on."""
    call, expect = ast.unparse(ast.parse(case.as_python(), mode="eval")), case.expect
    lines = []
    if seen.awaited and "await " in call:
        lines, call = [f"async def call():\n    return {call}"], "call()"
    if seen.awaited:
        call = f"asyncio.run(awaited({call}))"
    if seen.converted:
        call = f"as_data(({call}))"
    if expect.raises:
        return "\n".join([*lines, *_raising(call, expect, seen)])
    lines += [f"result = {call}", *_on_values(expect), *_on_text(expect, "result", seen.value)]
    if expect.judge:
        lines.append(
            f"assert ask({expect.judge.partition(':')[2]}, result, {literal(case.model_dump(mode='json'))})"
        )
    return "\n".join(lines)


def _raising(call: str, expect: Expectation, seen: Observation) -> list[str]:
    name = (expect.raises or "").rpartition(".")[2]
    lineage = seen.raised.lineage if seen.raised else ()
    kind = getattr(builtins, name, None)
    is_built_in = (
        isinstance(kind, type)
        and lineage.count(name) == 1
        and {k.__name__ for k in kind.__mro__} <= {*lineage}
    )
    further = _on_text(expect, "str(caught.value)", "")
    if not is_built_in:
        further.insert(0, f"assert {name!r} in [kind.__name__ for kind in caught.type.__mro__]")
        name = "Exception" if "Exception" in lineage else "BaseException"
    statement = call if call.endswith(")") else f"_ = {call}"
    return [
        f"with pytest.raises({name}){' as caught' if further else ''}:",
        indent(statement, "    "),
        *further,
    ]


def _on_values(expect: Expectation) -> list[str]:
    lines = []
    if "equals" in expect.stated:
        is_singleton = expect.equals is None or isinstance(expect.equals, bool)
        lines.append(f"assert result {'is' if is_singleton else '=='} {_expected(expect.equals, None)}")
    if "approx" in expect.stated:
        tolerance = "" if expect.tolerance is None else f", abs={literal(expect.tolerance)}"
        lines.append(f"assert result == {_expected(expect.approx, tolerance)}")
    return lines


def _expected(value: JsonValue, tolerance: str | None) -> str:
    """Each number is made approximate on its own, because `pytest.approx` refuses nested data."""
    match value:
        case list():
            return f"[{', '.join(_expected(item, tolerance) for item in value)}]"
        case dict():
            return (
                "{" + ", ".join(f"{key!r}: {_expected(item, tolerance)}" for key, item in value.items()) + "}"
            )
        case float() if value != value:
            return "pytest.approx(float('nan'), nan_ok=True)"
        case int() | float() if tolerance is not None and not isinstance(value, bool):
            return f"pytest.approx({literal(value)}{tolerance})"
    return literal(value)


def _on_text(expect: Expectation, subject: str, value: JsonValue) -> list[str]:
    def part(wanted: JsonValue) -> str:
        return literal(as_text(wanted) if isinstance(value, str) else wanted)

    lines = [f"assert {part(wanted)} in {subject}" for wanted in parts(expect.contains)]
    lines += [f"assert {part(unwanted)} not in {subject}" for unwanted in parts(expect.not_contains)]
    if expect.matches is not None:
        text = subject if isinstance(value, str) else f"json.dumps({subject}, ensure_ascii=False)"
        lines.append(f"assert re.search({expect.matches!r}, {text})")
    # Without this, a base that answers None would crash the test and not fail it.
    if lines and subject == "result" and isinstance(value, str | list | dict):
        lines.insert(0, f"assert isinstance(result, {type(value).__name__})")
    return lines


def replay_test_path(runner: Runner, base: Tree, idea: Idea) -> str:
    tests = PurePosixPath(_nearest_tests(runner, base, idea))
    folder = tests.parent if tests.suffix == ".py" else tests
    name = f"test_incident_{_slug(idea.preferred_id())}"
    while (base.export / folder / f"{name}.py").exists():
        name += "_again"
    return str(folder / f"{name}.py")


def _nearest_tests(runner: Runner, base: Tree, idea: Idea) -> str:
    """Of several test folders, the one that lies closest to the code which the replay names."""
    text = " ".join(f"{case.call or ''} {case.setup or ''}" for case in idea.replay)
    modules = [name.replace(".", "/") for name in re.findall(r"(?a)\b\w{1,80}(?:\.\w{1,80}){0,9}", text)]
    places = [
        f"{root}/{module}"
        for module in modules
        for root in runner.sandbox.import_paths
        if (base.export / root / module).exists() or (base.export / root / f"{module}.py").exists()
    ]
    return max(
        runner.policy.target.tests, key=lambda folder: len(commonpath([folder, *places[:1]])) if places else 0
    )


def replay_test(runner: Runner, patched: Tree, idea: Idea, answers: Sequence[Observation]) -> str:
    """`answers` are the patched code's, one for each case."""
    setups = [statements_of(without_stars(runner, patched, case)) for case in idea.replay]
    hoisted = _hoistable(setups)
    names = _test_names(idea.replay)
    tests = [_test(*each, hoisted) for each in zip(names, idea.replay, answers, setups, strict=True)]
    helpers, offered = _helpers_for("\n".join(tests))
    offered = [line for line in offered if bound_by(line) not in map(bound_by, hoisted)]
    code = "\n\n\n".join([*helpers, *tests])
    roots = [patched.export / path for path in runner.sandbox.import_paths]
    imports = import_block(
        [*offered, *hoisted],
        lambda name: any((root / name).is_dir() or (root / f"{name}.py").exists() for root in roots),
    )
    title = shorten(f"Replay of the incident: {idea.title.rstrip('.')}.", 80, placeholder="...")
    docstring = ast.unparse(ast.Module([ast.Expr(ast.Constant(title))], []))
    return double_quoted("\n\n".join(filter(None, [docstring, imports])) + f"\n\n\n{code}\n")


def _helpers_for(tests: str) -> tuple[list[str], list[Import]]:
    """The functions that the tests call, and the imports that all of them need."""
    source = "".join(
        [*(files("hiro_pipeline").joinpath(path).read_text() for path in _HELPER_FILES), "import re"]
    )
    statements, called = with_single_imports(source), names_in(tests)
    helpers = [
        ast.get_source_segment(source, statement) or ""
        for statement in statements
        if getattr(statement, "name", None) in called
    ]
    needed = called.union(*map(names_in, helpers))
    return helpers, [line for line in statements if isinstance(line, Import) and bound_by(line) in needed]


def _hoistable(setups: Sequence[list[ast.stmt]]) -> list[Import]:
    """The imports that mean the same at the top of the file."""
    imports = [statement for setup in setups for statement in setup if isinstance(statement, Import)]
    leading = [line for setup in setups for line in takewhile(lambda s: isinstance(s, Import), setup)]
    meanings = Counter(name for name, _ in {(bound_by(line), ast.dump(line)) for line in imports})
    return [
        line
        for line in imports
        if line in leading and meanings[bound_by(line)] == 1 and not _RESERVED.fullmatch(bound_by(line))
    ]


def _test(name: str, case: Case, seen: Observation, setup: list[ast.stmt], hoisted: list[Import]) -> str:
    imported = {bound_by(statement) for statement in setup if isinstance(statement, Import)}
    own = [statement for statement in setup if statement not in hoisted]
    body = "\n".join(map(ast.unparse, contained(own, ast.parse(checks(case, seen)).body, imported)))
    fixtures = "monkeypatch: pytest.MonkeyPatch" if "monkeypatch" in names_in(body) else ""
    if case.samples:
        lines = [
            _block("def check() -> None:", *as_globals(own), body) + "\n",
            f"passes = sum(holds(check) for _ in range({case.samples}))",
            f"assert passes / {case.samples} >= {case.min_pass_rate}",
        ]
    else:
        lines = [
            *as_globals(own),
            _block(f"for _ in range({REPEATS}):  # It must hold on later calls too.", body),
        ]
    return _block(f"def {name}({fixtures}) -> None:", *lines)


def _test_names(cases: Sequence[Case]) -> Iterator[str]:
    slugs = [_slug(case.id) or "case" for case in cases]
    for number, slug in enumerate(slugs, 1):
        yield f"test_{slug}" if slugs.count(slug) == 1 else f"test_{slug}__{number}"


def _block(header: str, *lines: str) -> str:
    return "\n".join([header, indent("\n".join(lines), "    ")])


def _slug(text: str) -> str:
    return "_".join(re.findall(r"[a-z0-9]+", text.lower()))[:60]
