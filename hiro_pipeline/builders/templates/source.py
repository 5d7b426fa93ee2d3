"""A Python file, and edits that leave every other byte of it alone."""

import ast
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate
from typing import NamedTuple

from hiro_pipeline.records.layout import FileChange
from hiro_pipeline.records.syntax import encoding_of, module_of

Located = ast.expr | ast.stmt


class Splice(NamedTuple):
    """Offsets count the bytes of the text as UTF-8, as the syntax tree's columns do."""

    start: int
    end: int
    text: str


class ParsedModule:
    def __init__(self, path: str, content: bytes) -> None:
        self.path = path
        self.content = content
        self.encoding = encoding_of(content)
        self.text = content.decode(self.encoding)
        self.utf8 = self.text.encode()
        self.lines = self.utf8.splitlines(keepends=True)
        self.line_starts = [0, *accumulate(map(len, self.lines))]
        self.newline = "\r\n" if "\r\n" in self.text else "\n"
        self.module = module_of(content)

    @cached_property
    def parents(self) -> dict[ast.AST, ast.AST]:
        return {child: node for node in ast.walk(self.module) for child in ast.iter_child_nodes(node)}

    def start(self, node: Located) -> int:
        return self.line_starts[node.lineno - 1] + node.col_offset

    def end(self, node: Located) -> int:
        assert node.end_lineno is not None and node.end_col_offset is not None
        return self.line_starts[node.end_lineno - 1] + node.end_col_offset

    def between(self, start: int, end: int) -> str:
        # Before Python 3.12, columns inside a long f-string can be off, and fall inside a character.
        return self.utf8[start:end].decode(errors="replace")

    def of(self, node: Located) -> str:
        return self.between(self.start(node), self.end(node))

    def before(self, node: Located) -> str:
        """What stands on the node's line before it: for most statements, their indentation."""
        return self.between(self.line_starts[node.lineno - 1], self.start(node))


@dataclass(frozen=True)
class Mutation:
    source: ParsedModule
    splice: Splice
    line: int
    template: str
    cost: float
    """How unlikely it is to be the fix, in bits: one more makes it half as likely."""

    def change(self) -> FileChange:
        source, (start, end, text) = self.source, self.splice
        edited = (source.utf8[:start] + text.encode() + source.utf8[end:]).decode()
        return FileChange(source.path, source.content, edited.encode(source.encoding))

    def __str__(self) -> str:
        return f"{self.template} at {self.source.path}:{self.line}"
