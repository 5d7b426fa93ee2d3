"""Laying a written test out as common linters want it, for targets that name no formatter."""

import ast
import io
import tokenize
from collections import defaultdict
from collections.abc import Callable, Iterable
from sys import stdlib_module_names

from hiro_pipeline.evidence.replay_setup import Import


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
