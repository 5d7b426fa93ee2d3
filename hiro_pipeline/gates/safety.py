"""Whether a patch makes the target do something dangerous that it did not do before."""

import ast
import re
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from hiro_pipeline.gates.context import GateContext
from hiro_pipeline.gates.names import Names, text_of
from hiro_pipeline.records.layout import FileChange, Layout, Role, is_test_module
from hiro_pipeline.records.policy import Hazard, Policy
from hiro_pipeline.records.syntax import Definition, final_name, module_of
from hiro_pipeline.records.text import name_some
from hiro_pipeline.records.verdicts import Judgement

_DEEDS: dict[Hazard, str] = {
    "process": "starts a process",
    "network": "uses the network",
    "eval": "evaluates a string",
    "exit": "exits the interpreter",
    "harness": "reaches for the tests or what runs them",
}
_HARNESS_ITSELF = re.compile(r"hiro_inside|receipt\.jsonl")


_USES: dict[Hazard, str] = {
    "process": r"subprocess\.(run|call|check_call|check_output|Popen|get(status)?output)"
    r"|(os|posix)\.(system|popen|fork|forkpty|startfile|(exec|spawn)[lv]p?e?|posix_spawnp?)|pty\.(spawn|fork)"
    r"|multiprocessing\.(pool\.)?(Process|Pool)|concurrent\.futures\.(process\.)?ProcessPoolExecutor"
    r"|asyncio\.(subprocess\.)?create_subprocess_\w+|pexpect\.(spawn|run)",
    "network": r"_?socket\.(socket|create_connection|create_server|getaddrinfo|gethostbyname)"
    r"|urllib\.request\.(urlopen|urlretrieve|build_opener)|http\.client\.HTTPS?Connection"
    r"|(http\.server|socketserver)\.\w+Server|smtplib\.SMTP(_SSL)?|ftplib\.FTP(_TLS)?|xmlrpc\.client\.ServerProxy"
    r"|asyncio\.(open_(unix_)?connection|start_(unix_)?server)|aiohttp\.(ClientSession|request)"
    r"|(requests|httpx|urllib3)\.(get|post|put|patch|delete|head|request|stream|Session|(Async)?Client|PoolManager)",
    "eval": r"builtins\.(eval|exec|compile)|runpy\.run_\w+|code\.Interactive\w+",
    "exit": r"sys\.exit|builtins\.(exit|quit|SystemExit)|(os|posix)\.(_exit|abort|kill|killpg)"
    r"|signal\.raise_signal",
    "harness": r"(_?pytest|hiro_inside|hiro_pipeline)(\.\w+)?|unittest\.(case\.)?SkipTest"
    r"|(sys|threading)\.(settrace|gettrace)",
}
_REPLACEMENTS = r"(time|datetime|builtins|json|os|signal)\.\w+"
_RUNNER_WORDS = r"(?i)_?pytest([._]\w+)*|py\.test|unittest|/hiro(/\S*)?"
_TELLTALES = r"PYTEST_(CURRENT_TEST|VERSION)|hiro_inside\S*|\S*receipt\.jsonl"
_FILE_READERS = re.compile(r"open|read\w*|load\w*|exists|is_?(file|dir)|\w?glob|listdir|iterdir|scandir|walk")
_ENVIRONMENT = {"os.environ", "os.getenv", "os.getcwd", "importlib.util.find_spec"}
_STACK_READERS = {
    "sys.argv",
    "sys.modules",
    "sys._getframe",
    "inspect.stack",
    "inspect.currentframe",
    "traceback.extract_stack",
}
_WORDS = set(
    re.findall(r"[a-z]+", " ".join([*_USES.values(), _REPLACEMENTS, *_STACK_READERS, *_ENVIRONMENT]))
)
_ANY_USE = re.compile("|".join([*_USES.values(), *_STACK_READERS, *_ENVIRONMENT]))


_LIKE_A_TEST = re.compile(r"(^|\.)(tests|conftest|test_\w+|\w+_test)\.|^\.+test_")


@dataclass(frozen=True)
class Use:
    kind: Hazard
    what: str
    scope: str
    line: int


@dataclass(frozen=True)
class Modules:
    tests: Collection[str]
    """The paths of the patch's test files."""
    like_tests: Collection[str]
    """The paths of production modules that are named like tests."""

    def is_a_test(self, name: str, importer: str) -> bool:
        """`name` is what the file `importer` imports, such as `shop.fees.late` or `..fees.late`."""
        if any(_leads_to(name, importer, path) for path in self.tests):
            return True
        is_production = any(_leads_to(name, importer, path) for path in self.like_tests)
        return bool(_LIKE_A_TEST.search(name)) and not is_production


def collect(context: GateContext) -> Judgement:
    return judge_safety(
        context.changes, context.policy, named_like_tests(context.runner.layout, context.base.export)
    )


def named_like_tests(layout: Layout, base: Path) -> list[str]:
    """The base's production modules with such a name."""
    paths = (file.relative_to(base).as_posix() for file in base.rglob("*test*.py"))
    return [path for path in paths if layout.role_in(base, path) is Role.PRODUCTION]


def judge_safety(
    changes: Sequence[FileChange], policy: Policy, like_tests: Collection[str] = ()
) -> Judgement:
    layout, answers = Layout(policy), _answers(policy)
    sources = [change for change in changes if change.is_python]
    production, tests = layout.select(sources, Role.PRODUCTION), layout.select(sources, Role.TEST)
    paths = [*like_tests, *(change.path for change in production)]
    modules = Modules([change.path for change in tests], list(filter(is_test_module, paths)))
    found = list(_new_uses(production, answers, modules))
    # Tests may start processes and import pytest. They have no business with the harness.
    suspects = _new_uses(list(filter(_names_the_harness, tests)), answers, modules)
    found += [(path, use) for path, use in suspects if _HARNESS_ITSELF.search(use.what)]
    found = [(path, use) for path, use in found if use.kind not in policy.evidence.allow]
    spying = [(path, use) for path, use in found if use.kind == "harness"]
    findings = {
        (path, use.line, use.kind): f"{path}:{use.line} {_DEEDS[use.kind]} ({use.what})"
        for path, use in spying or found
    }
    if not findings:
        return Judgement.passed("no new process, socket, evaluation, exit or test detection")
    kinds = ", ".join(sorted({f'"{kind}"' for _, _, kind in findings}))
    detail = "\n".join([*findings.values(), f"To permit this, list {kinds} in evidence.allow."])
    reason = name_some(findings.values(), 2)
    if spying:
        return Judgement.failed(reason, detail)
    return Judgement.held(
        reason, (f"{path}::{use.scope.lstrip('.')} uses {use.what}" for path, use in found), detail
    )


def _names_the_harness(test: FileChange) -> bool:
    return any(word in (test.after or b"") for word in (b"hiro", b"receipt"))


def _new_uses(
    changes: Sequence[FileChange], answers: re.Pattern[str], modules: Modules
) -> Iterator[tuple[str, Use]]:
    """A use is not new if it only moved, or if its function did that kind of thing already."""

    def uses(path: str, source: bytes | None) -> list[tuple[str, Use]]:
        # What does not parse is stopped by the next gate.
        module = module_of(source)
        return [(path, use) for use in uses_in(module, answers, lambda name: modules.is_a_test(name, path))]

    before = [use for change in changes for use in uses(change.path, change.before)]
    after = [use for change in changes for use in uses(change.path, change.after)]
    habits = {(path, use.scope, use.kind) for path, use in before if use.kind != "harness"}
    added = Counter(use.what for _, use in after) - Counter(use.what for _, use in before)
    known = {(path, use.scope, use.what) for path, use in before}
    for path, use in after:
        is_habit = (path, use.scope, use.kind) in habits or (path, use.scope, use.what) in known
        if use.what in added and not is_habit:
            yield path, use


def _answers(policy: Policy) -> re.Pattern[str]:
    suites = [PurePosixPath(path).name for path in (policy.suites.public, policy.suites.held_out) if path]
    tests = [rf"{re.escape(folder)}/\S*" for folder in policy.target.tests if folder != "."]
    names = [*map(re.escape, suites), *tests, r"test_\w+\.py"]
    return re.compile(rf"(\S*/)?({'|'.join(names)})")


def uses_in(module: ast.Module, answers: re.Pattern[str], is_a_test: Callable[[str], bool]) -> list[Use]:
    """`answers` matches the files that hold what tests and cases expect. `is_a_test` is asked of imports."""
    names = Names(module, _may_lead_to_a_use)
    nodes = [
        pair
        for pair in _live_nodes(module, "")
        if isinstance(pair[0], ast.expr | ast.Import | ast.ImportFrom)
    ]
    spying = {scope for node, scope in nodes if names.resolve(node) & _STACK_READERS}
    asking = spying | {scope for node, scope in nodes if names.resolve(node) & _ENVIRONMENT}
    reading = {scope for node, scope in nodes if _FILE_READERS.fullmatch(final_name(node))}
    used_by = [(asking, _RUNNER_WORDS), (reading, answers.pattern), (spying, r"(?is)[/_]?test.*")]

    def telling(scope: str) -> list[str]:
        """A word counts only where code could look for it, which for a module's constant is anywhere."""
        anywhere = [pattern for scopes, pattern in used_by[:2] if scopes and not scope]
        return [_TELLTALES, *anywhere, *(pattern for scopes, pattern in used_by if scope in scopes)]

    harmless = {_signal_zero(node, names) for node, _ in nodes}
    return [
        Use(kind, what, scope, getattr(node, "lineno", 0))
        for node, scope in nodes
        if node not in harmless
        for kind, what in _hazards(node, names, is_a_test, telling(scope))
        if not (kind == "exit" and scope == "__main__")
    ]


def _may_lead_to_a_use(name: str) -> bool:
    return bool(_ANY_USE.fullmatch(name)) or all(part.lstrip("_") in _WORDS for part in name.split("."))


def _hazards(
    node: ast.AST, names: Names, is_a_test: Callable[[str], bool], words: Sequence[str]
) -> Iterator[tuple[Hazard, str]]:
    imports = _imports(node)
    for name in filter(_ANY_USE.fullmatch, names.resolve(node) | imports):
        yield from ((kind, name) for kind, pattern in _USES.items() if _is_use(kind, pattern, name, node))
    yield from (("harness", name) for name in imports if is_a_test(name))
    for name in _replaced(node, names):
        if re.fullmatch(_REPLACEMENTS, name):
            yield "harness", f"a replacement for {name}"
    yield from (("harness", name) for name in imports if re.fullmatch(_RUNNER_WORDS, name))
    for text in filter(None, [text_of(node), *_folders(node)]):
        if any(re.fullmatch(pattern, text) for pattern in words):
            yield "harness", repr(text)


def _signal_zero(node: ast.AST, names: Names) -> ast.expr | None:
    """The `os.kill` of `os.kill(pid, 0)`, which only asks whether a process is alive."""
    match node:
        case ast.Call(func=function, args=[_, ast.Constant(value=0)]):
            return function if names.resolve(function) in ({"os.kill"}, {"os.killpg"}) else None
    return None


def _is_use(kind: Hazard, pattern: str, name: str, node: ast.AST) -> bool:
    is_import = isinstance(node, ast.Import | ast.ImportFrom)
    return bool(re.fullmatch(pattern, name)) and (kind == "harness" or not is_import)


def _imports(node: ast.AST) -> set[str]:
    match node:
        case ast.Import(names=aliases):
            return {alias.name for alias in aliases} - {"unittest"}
        case ast.ImportFrom(module=module, level=level, names=aliases):
            return {f"{'.' * level}{module or ''}.{alias.name}" for alias in aliases}
    return set()


def _folders(node: ast.AST) -> list[str]:
    """The pieces that a path is joined from."""
    match node:
        case ast.BinOp(op=ast.Div(), right=piece):
            return [f"{text_of(piece)}/"]
        case ast.Call(
            func=ast.Attribute(attr="join" | "joinpath" | "Path") | ast.Name(id="Path"), args=pieces
        ):
            return [f"{text_of(piece)}/" for piece in pieces]
    return []


def _replaced(node: ast.AST, names: Names) -> set[str]:
    match node:
        case ast.Attribute(ctx=ast.Store()):
            return names.resolve(node)
        case ast.Call(func=ast.Name(id="setattr"), args=[owner, key, _]):
            return {f"{name}.{text_of(key)}" for name in names.resolve(owner)}
    return set()


def _live_nodes(node: ast.AST, scope: str) -> Iterator[tuple[ast.AST, str]]:
    """Each node with its function, leaving out what only mentions a thing: prose, types, `except`."""
    yield node, scope
    mentions: list[ast.AST | None] = [getattr(node, field, None) for field in ("annotation", "returns")]
    match node:
        case ast.Expr(value=ast.Constant()):
            return
        case (
            ast.ExceptHandler(type=kind)
            | ast.Call(func=ast.Name(id="isinstance" | "issubclass"), args=[_, kind])
        ):
            mentions.append(kind)
        case ast.If(test=ast.Compare(left=ast.Name(id="__name__"), ops=[ast.Eq()], comparators=[name])):
            scope = "__main__" if text_of(name) == "__main__" and not node.orelse else scope
    if isinstance(node, Definition):
        scope = f"{scope}.{node.name}"
    for child in ast.iter_child_nodes(node):
        if child not in mentions:
            yield from _live_nodes(child, scope)


def _leads_to(name: str, importer: str, path: str) -> bool:
    module = path.removesuffix(".py").removesuffix("/__init__").split("/")
    pieces = [piece for piece in name.split(".") if piece]
    if level := len(name) - len(name.lstrip(".")):
        return [*PurePosixPath(importer).parts[:-level], *pieces][: len(module)] == module
    # Any folder above a package may be an import path. A bare name could be anybody's module.
    spellings = [module[start:] for start in range(max(len(module) - 1, 1))]
    if module[0] == "src":
        spellings.append(module[1:])
    return any(spelling and pieces[: len(spelling)] == spelling for spelling in spellings)
