"""Ranking statements by how much more the failing cases run them than the passing ones."""

import ast
import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from hiro_pipeline.builders.templates.edit_runner import CoveredLine
from hiro_pipeline.builders.templates.sites import EditSite, ParsedModule
from hiro_pipeline.records.syntax import Definition, final_name

Place = tuple[str, int]
# Weakening a check or rewording an error is how a failure gets hidden, not how it gets fixed.
_LEFT_ALONE = ast.Raise | ast.Assert | ast.Import | ast.ImportFrom | Definition


@dataclass(frozen=True)
class Suspect:
    site: EditSite
    """A statement, or a parameter's default."""
    score: float


def rank(
    folder: Path, failing: Sequence[Sequence[CoveredLine]], passing: Mapping[Place, int]
) -> list[Suspect]:
    """`failing` holds each failing case's coverage; `passing` counts the passing runs of each line."""
    failures = Counter((step.path, step.line) for steps in failing for step in steps)
    names: dict[Place, list[tuple[str, str]]] = defaultdict(list)
    for step in (step for steps in failing for step in steps):
        names[step.path, step.line] += step.names
    sources = [
        ParsedModule(path, (folder / path).read_bytes()) for path in sorted({path for path, _ in failures})
    ]
    suspects = []
    for source in sources:
        for statement in _statements(source):
            places = [place for line in _own_lines(statement) if (place := (source.path, line)) in failures]
            if places:
                score = max(_ochiai(failures[at], passing.get(at, 0), len(failing)) for at in places)
                in_scope = _by_name([pair for place in places for pair in names[place]])
                suspects.append(Suspect(EditSite(source, statement, in_scope), score))
    suspects += [found for source in sources for found in _definitions(source, suspects)]
    return sorted(suspects, key=lambda suspect: -suspect.score)


def own_expressions(node: ast.AST) -> Iterator[ast.expr]:
    """The expressions in a statement, without its annotations and the statements under it."""
    for child in ast.iter_child_nodes(node):
        if isinstance(child, ast.stmt | ast.pattern) or child is getattr(node, "annotation", None):
            continue
        is_wording = isinstance(node, ast.JoinedStr | ast.Expr) and isinstance(child, ast.Constant)
        if isinstance(child, ast.expr) and not is_wording:
            yield child
        yield from own_expressions(child)


def _ochiai(failures: int, passes: int, all_failures: int) -> float:
    return failures / math.sqrt(all_failures * (failures + passes))


def _statements(source: ParsedModule) -> list[ast.stmt]:
    nodes = ast.walk(source.module)
    return [node for node in nodes if isinstance(node, ast.stmt) and not isinstance(node, _LEFT_ALONE)]


def _own_lines(statement: ast.stmt) -> set[int]:
    return {statement.lineno, *(expression.lineno for expression in own_expressions(statement))}


def _by_name(pairs: Sequence[tuple[str, str]]) -> dict[str, frozenset[str]]:
    kinds: dict[str, frozenset[str]] = {}
    for name, kind in pairs:
        kinds[name] = kinds.get(name, frozenset()) | {kind}
    return kinds


def _definitions(source: ParsedModule, suspects: Sequence[Suspect]) -> Iterator[Suspect]:
    """Constants, tables and defaults run at import, so they are as suspect as what reads them."""
    readers: dict[str, float] = defaultdict(float)
    for suspect in suspects:
        for part in own_expressions(suspect.site.node):
            if name := final_name(part):
                readers[name] = max(readers[name], suspect.score)
    entered = {suspect.site.function: suspect.score for suspect in reversed(suspects)}
    for node in ast.walk(source.module):
        match node:
            case ast.Assign([ast.Name(name)]) | ast.AnnAssign(ast.Name(name)) if name in readers:
                if (site := EditSite(source, node, {})).function is None:
                    yield Suspect(site, readers[name])
            case ast.FunctionDef(args=given) | ast.AsyncFunctionDef(args=given) if node in entered:
                defaults = filter(None, [*given.defaults, *given.kw_defaults])
                yield from (Suspect(EditSite(source, default, {}), entered[node]) for default in defaults)
