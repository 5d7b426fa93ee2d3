"""Patches that add tests, their imports or changelog lines to one file: joining them, and parting them."""

import ast
import re
from collections import Counter
from collections.abc import Iterator
from copy import copy
from itertools import takewhile

from hiro_pipeline.records.syntax import bound_name, is_inert, module_of, parse

MARKER_SIZE = 37
_CONFLICT = re.compile(
    rb"(?ms)^<{%d}[^\n]*\n(.*?)^\|{%d}[^\n]*\n(.*?)^={%d}\r?\n(.*?)^>{%d}[^\n]*\n" % ((MARKER_SIZE,) * 4)
)
_TESTS = re.compile(r"(^|/)(test_[^/]*|[^/]*_tests?|tests?|tests?/.*)\.py$")
_CHANGELOG = re.compile(
    r"(?i)(^|/)(change|history|news|release|what_?s_?new)[^/.]*(/[^/.]*)?(\.(md|rst|txt|adoc))?$"
)


def takes_additions(path: str) -> bool:
    return bool(_TESTS.search(path) or _CHANGELOG.search(path))


def settled(path: str, marked: bytes, versions: tuple[bytes, bytes, bytes]) -> bytes | None:
    """None for a true conflict. `marked` has diff3 markers; `versions` are ours, the base and theirs."""
    parts = _CONFLICT.split(marked)
    joined = parts[0]
    for start in range(1, len(parts), 4):
        ours, base, theirs, after = parts[start : start + 4]
        if (both := _both(ours, base, theirs)) is None and (
            both := _both_imports(ours, base, theirs)
        ) is None:
            return None
        joined += both + after
    return joined if not path.endswith(".py") or _keeps_every_test(joined, *versions) else None


def _both(ours: bytes, base: bytes, theirs: bytes) -> bytes | None:
    if not base:
        return ours if b"\n" + theirs in b"\n" + ours else ours + theirs
    # As when a commit is reverted, and a later one has added beside it.
    if ours.startswith(base):
        return theirs + ours.removeprefix(base)
    if ours.endswith(b"\n" + base):
        return ours.removesuffix(base) + theirs
    return None


def _both_imports(ours: bytes, base: bytes, theirs: bytes) -> bytes | None:
    """Each side has changed the names in one `from … import`."""
    modules, names = set(), []
    for version in (ours, base, theirs):
        match parse(version):
            case ast.Module(body=[ast.ImportFrom() as statement]) if b"#" not in version:
                modules.add("." * statement.level + (statement.module or ""))
                names.append({ast.unparse(alias) for alias in statement.names})
            case _:
                return None
    our_names, base_names, their_names = names
    kept = (our_names & their_names) | ((our_names | their_names) - base_names)
    end = "\r\n" if ours.endswith(b"\r\n") else "\n"
    return (
        f"from {modules.pop()} import {', '.join(sorted(kept))}{end}".encode() if len(modules) == 1 else None
    )


def _keeps_every_test(joined: bytes, *versions: bytes) -> bool:
    """Lines that merge well can still cut a function in two, or give it a twin that hides it."""
    modules = [parse(source) for source in (joined, *versions)]
    if not all(modules):
        return False
    merged, ours, base, theirs = (Counter(_functions(module.body)) for module in modules if module)
    names = [Counter(name for name, _ in version.elements()) for version in (merged, ours, theirs)]
    if names[0] - (names[1] | names[2]):
        return False
    new_on = [dict(list(side - base)) for side in (ours, theirs)]
    # Both may have added to one function, such as a row each to its parameters.
    shared = new_on[0].keys() & new_on[1].keys() & {name for name, _ in base}
    return all(name in shared or (name, code) in merged for side in new_on for name, code in side.items())


def rebinds(before: bytes | None, after: bytes | None) -> bool:
    """Whether a test file gains a second meaning for one of its names, as a clean merge can give it."""
    old, new = (Counter(name for name, _ in {*_meanings(module_of(side).body)}) for side in (before, after))
    return any(old[name] for name in new - old)


def with_needed_imports(before: bytes, reverted: bytes) -> bytes:
    """Where two commits added one import, it went in with the first, and must not go out with it."""
    module = module_of(reverted)
    nodes = list(ast.walk(module))
    missing = {node.id for node in nodes if isinstance(node, ast.Name)}
    missing -= {bound_name(node) for node in nodes if isinstance(node, ast.alias)}
    missing -= {name for name, _ in _meanings(module.body)}
    needed = []
    for statement in module_of(before).body:
        if isinstance(statement, ast.Import | ast.ImportFrom):
            (kept := copy(statement)).names = [one for one in statement.names if bound_name(one) in missing]
            needed += [ast.unparse(kept).encode()] if kept.names else []
    opening = takewhile(
        lambda one: is_inert(one) or isinstance(one, ast.Import | ast.ImportFrom), module.body
    )
    place = max((one.end_lineno or 0 for one in opening), default=0)
    lines, end = reverted.splitlines(keepends=True), b"\r\n" if b"\r\n" in reverted else b"\n"
    return b"".join([*lines[:place], *(line + end for line in needed), *lines[place:]])


def _meanings(body: list[ast.stmt]) -> Iterator[tuple[str, str]]:
    yield from _functions(body)
    for node in body:
        if isinstance(node, ast.Assign | ast.AnnAssign):
            names = (one for one in ast.walk(node) if isinstance(one, ast.Name))
            yield from ((one.id, ast.dump(node)) for one in names if isinstance(one.ctx, ast.Store))
        elif isinstance(node, ast.ImportFrom):
            yield from ((bound_name(alias), f"{node.module}.{alias.name}") for alias in node.names)


def _functions(body: list[ast.stmt], scope: str = "") -> Iterator[tuple[str, str]]:
    for node in body:
        if isinstance(node, ast.ClassDef):
            yield f"{scope}{node.name}", ""
            yield from _functions(node.body, f"{scope}{node.name}.")
        elif isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef):
            yield f"{scope}{node.name}", ast.dump(node)
