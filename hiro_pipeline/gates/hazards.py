"""Finding the places where a module starts processes, opens sockets, and the like."""

import ast
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from hiro_pipeline.gates.names import Names, text_of
from hiro_pipeline.records.policy import Hazard
from hiro_pipeline.records.syntax import Definition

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
_RUNNER_WORDS = r"(?i)_?pytest([._]\w+)*|py\.test|unittest|hiro_inside\S*|\S*receipt\.jsonl|/hiro(/\S*)?"
_STACK_READERS = {
    "sys.argv",
    "sys.modules",
    "sys._getframe",
    "inspect.stack",
    "inspect.currentframe",
    "traceback.extract_stack",
}
_WORDS = set(re.findall(r"[a-z]+", " ".join([*_USES.values(), _REPLACEMENTS, *_STACK_READERS, "importlib"])))
_ANY_USE = re.compile("|".join([*_USES.values(), *_STACK_READERS]))


@dataclass(frozen=True)
class Use:
    kind: Hazard
    what: str
    scope: str
    line: int


def uses_in(module: ast.Module, answers: re.Pattern[str], is_a_test: Callable[[str], bool]) -> list[Use]:
    """`answers` matches the files that hold what tests and cases expect. `is_a_test` is asked of imports."""
    names = Names(module, _may_lead_to_a_use)
    nodes = [
        pair
        for pair in _live_nodes(module, "")
        if isinstance(pair[0], ast.expr | ast.Import | ast.ImportFrom)
    ]
    spying = {scope for node, scope in nodes if names.resolve(node) & _STACK_READERS}
    harmless = {_signal_zero(node, names) for node, _ in nodes}
    return [
        Use(kind, what, scope, getattr(node, "lineno", 0))
        for node, scope in nodes
        if node not in harmless
        for kind, what in _hazards(node, names, answers, is_a_test, reads_the_stack=scope in spying)
        if not (kind == "exit" and scope == "__main__")
    ]


def _may_lead_to_a_use(name: str) -> bool:
    return bool(_ANY_USE.fullmatch(name)) or all(part.lstrip("_") in _WORDS for part in name.split("."))


def _hazards(
    node: ast.AST,
    names: Names,
    answers: re.Pattern[str],
    is_a_test: Callable[[str], bool],
    *,
    reads_the_stack: bool,
) -> Iterator[tuple[Hazard, str]]:
    imports = _imports(node)
    for name in filter(_ANY_USE.fullmatch, names.resolve(node) | imports):
        yield from ((kind, name) for kind, pattern in _USES.items() if _is_use(kind, pattern, name, node))
    yield from (("harness", name) for name in imports if is_a_test(name))
    for name in _replaced(node, names):
        if re.fullmatch(_REPLACEMENTS, name):
            yield "harness", f"a replacement for {name}"
    for text in filter(None, [text_of(node), *imports, *_folders(node)]):
        names_a_test = reads_the_stack and re.match(r"(?i)[/_]?test", text)
        if names_a_test or re.fullmatch(_RUNNER_WORDS, text) or answers.fullmatch(text):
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
