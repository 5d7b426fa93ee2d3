"""The code blocks of an answer, and the file that each is said to belong to."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

_OPENING = re.compile(r"( *)(`{3,}|~{3,})([^`]*)")
_PATH = re.compile(r"(?<![\w./-])(?:[\w.-]+/)*[\w-]+(?:\.[\w-]+)*\.[A-Za-z]\w{0,7}(?![\w/(])")
_HEADING = re.compile(rf"(?:#|//) *(?:file(?:name)?: *)?({_PATH.pattern}) *", re.IGNORECASE)


@dataclass(frozen=True)
class CodeBlock:
    language: str
    lines: tuple[str, ...]
    label: str
    """The words around it that may name its file: the line above, the fence's own, or a first comment."""
    end: int | None
    """How many lines the answer has up to its closing fence. None where it was never closed."""


def code_blocks(lines: list[str]) -> Iterator[CodeBlock]:
    number, above = 0, ""
    while number < len(lines):
        line, number = lines[number], number + 1
        if not (opening := _OPENING.fullmatch(line)):
            above = line if line.strip() else above
            continue
        margin, fence, info = opening.groups()
        # A fence that stands further in is part of the code, as in a docstring.
        closing = re.compile(rf" {{0,{len(margin) + 1}}}{fence}{fence[0]}*\s*")
        stop = next((at for at in range(number, len(lines)) if closing.fullmatch(lines[at])), None)
        body = [row.removeprefix(margin) for row in lines[number:stop]]
        heading = _HEADING.fullmatch(body[0]) if body else None
        label = heading[1] if heading else info if paths_in(info) else above
        language = re.split(r"[\s:]", info.strip().lower())[0]
        number, above = len(lines) if stop is None else stop + 1, ""
        yield CodeBlock(language, tuple(body[1:] if heading else body), label, stop and number)


def paths_in(label: str) -> list[str]:
    return [path.removeprefix("./") for path in _PATH.findall(label[:400])]


def trimmed(lines: list[str]) -> list[str]:
    filled = [number for number, line in enumerate(lines) if line.strip()]
    return lines[filled[0] : filled[-1] + 1] if filled else []
