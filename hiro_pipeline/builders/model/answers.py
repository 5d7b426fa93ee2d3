"""Reading a model's answer, and the plain-text format in which it is asked to give one."""

import ast
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field

from hiro_pipeline.builders.edits.edit import Edit, Operation
from hiro_pipeline.builders.interface import Unusable
from hiro_pipeline.builders.model.hunks import REPLACE
from hiro_pipeline.builders.model.markdown import code_blocks, trimmed
from hiro_pipeline.builders.model.unasked import UnaskedEdits
from hiro_pipeline.records.cases import Call
from hiro_pipeline.records.syntax import module_of
from hiro_pipeline.records.text import clip, one_line
from hiro_pipeline.records.verdicts import Obstacle

_ONE_LINERS = ("summary", "show", "give_up", "try")
_MOST_INPUTS = 10
_MARKER = re.compile(r"\s*(@{3,}) *([A-Za-z_]+\b|$):?(.*)")


@dataclass(frozen=True)
class Answer:
    summary: str = ""
    edits: tuple[Edit, ...] = ()
    wanted: tuple[str, ...] = ()
    """Code that the model asks to see before it edits."""
    inputs: tuple[Call, ...] = ()
    """What it wants run with and without its edits."""


@dataclass
class _Block:
    fence: str
    word: str
    argument: str
    sections: list[list[str]] = field(default_factory=lambda: [[]])


def read_answer(text: str, unasked: UnaskedEdits) -> Answer:
    """In the format that was asked for, or else in any of those that models write unasked."""
    try:
        return parse_answer(text)
    except Unusable as unusable:
        lines = _lines(text)
        marked = [(marker[2].lower(), marker[3]) for marker in map(_MARKER.match, lines) if marker]
        # Beside a broken block of ours, the other code would be only a part of the change.
        has_tried = any(word == "with" or word in list(Operation) for word, _ in marked)
        if unusable.obstacle is not Obstacle.MALFORMED_PLAN or has_tried:
            raise
        if (edits := unasked.edits_in(lines)) is None:
            raise
    if not edits:
        raise Unusable(Obstacle.EMPTY_PLAN, "The code in the answer is the code that is there already.")
    summaries = [argument for word, argument in marked if word == "summary"]
    return Answer(clip(one_line("".join(summaries[-1:])), 600), tuple(dict.fromkeys(edits)))


def parse_answer(text: str) -> Answer:
    """An answer with edits or wishes. Whatever stands outside the markers is ignored."""
    if not text.strip():
        raise Unusable(Obstacle.EMPTY_PLAN, "The answer was empty.")
    blocks = list(_blocks(text))
    said = {word: [block.argument for block in blocks if block.word == word] for word in _ONE_LINERS}
    # A model that loops gives the same block again and again.
    edits = tuple(dict.fromkeys(_edit(block) for block in blocks if block.word not in _ONE_LINERS))
    if said["give_up"] and not edits:
        raise Unusable(Obstacle.GAVE_UP, clip(one_line(said["give_up"][-1]), 600) or "No reason was given.")
    wanted = tuple(filter(None, (_bare(name[:300]) for line in said["show"] for name in line.split(","))))
    if not edits and not wanted:
        raise _malformed("The answer held no edit that could be placed in the repository.")
    inputs = tuple(call for line in list(dict.fromkeys(said["try"]))[:_MOST_INPUTS] for call in _call(line))
    return Answer(clip(one_line("".join(said["summary"][-1:])), 600), edits, wanted, inputs)


def _call(line: str) -> Iterator[Call]:
    """Statements and then an expression. A line that is not that is passed over, and spoils no edit."""
    match module_of(line[:2000].strip("` ")).body:
        case [*setup, ast.Expr(value=expression)]:
            with suppress(ValueError, RecursionError):
                yield Call(setup="\n".join(map(ast.unparse, setup)), expression=ast.unparse(expression))


def last_answer(text: str) -> str:
    """Of several drafts, each of which starts with its summary, the one that was settled on."""
    return text[max(text.rfind("@@@ summary"), 0) :]


def closed_blocks(text: str) -> str:
    """An answer that was cut short, up to the end of its last complete block."""
    lines = _lines(text)
    ends = [at for at, line in enumerate(lines, 1) if line.strip() == "@@@ end" or REPLACE.fullmatch(line)]
    ends = ends or [block.end for block in code_blocks(lines) if block.end]
    return "\n".join(lines[: max(ends, default=0)])


def repeats_a_block(text: str) -> bool:
    blocks = [block.strip() for block in text.split("\n@@@ end\n")[:-1]]
    return bool(blocks) and blocks[-1] in blocks[:-1]


def write_answer(summary: str, *edits: Edit) -> str:
    """The text that `parse_answer` reads back as these edits."""
    lines = [f"@@@ summary {summary}"]
    for edit in edits:
        fence = "@" + max(["@@", *re.findall(r"@+", f"{edit.anchor} {edit.text}")], key=len)
        anchor = [edit.anchor, f"{fence} with"] if edit.anchor else []
        lines += [f"{fence} {edit.operation} {edit.place}", *anchor, edit.text, f"{fence} end"]
    return "\n".join(lines)


def _blocks(text: str) -> Iterator[_Block]:
    """Inside a block only markers of its own length count, so that its text may hold shorter ones."""
    block: _Block | None = None
    for line in _lines(text):
        fence, word, argument = marker.groups() if (marker := _MARKER.match(line)) else ("", "", "")
        word = word.lower() or "end"
        if block and fence != block.fence:
            block.sections[-1].append(line)
        elif block and word == "with":
            block.sections.append([])
        elif fence:
            if word not in (*Operation, *_ONE_LINERS, "end"):
                raise _malformed(f"The line {clip(line.strip(), 80)!r} does not begin any of the operations.")
            yield from [block] if block else []
            block = _Block(fence, word, argument.strip()) if word in list(Operation) else None
            yield from [_Block(fence, word, argument.strip())] if word in _ONE_LINERS else []
    if block:
        raise _malformed(f"The {block.word} block was never closed by a line '{block.fence} end'.")


def _edit(block: _Block) -> Edit:
    operation = Operation(block.word)
    path, _, symbol = (part.strip() for part in _bare(block.argument).partition("::"))
    *anchors, text = (_body(section, path) for section in block.sections)
    anchor = "".join(anchors)
    takes_anchor = operation in (Operation.MODIFY, Operation.INSERT_BEFORE)
    faults = {
        "needs a path": not path,
        "has one '@@@ with' too many": len(anchors) > takes_anchor,
        "needs the old lines, then '@@@ with', then the new lines": not anchor
        and (operation is Operation.MODIFY or (takes_anchor and not symbol)),
        "needs PATH::NAME": operation is Operation.REPLACE_SYMBOL and not symbol,
    }
    if fault := next((fault for fault, is_so in faults.items() if is_so), None):
        raise _malformed(f"The block '{operation} {clip(block.argument, 200)}' {fault}.")
    return Edit(operation, path, text, anchor, symbol.replace("::", "."))


def _body(lines: list[str], path: str) -> str:
    lines = trimmed(lines)
    is_fenced = len(lines) > 1 and lines[0].startswith("```") and lines[-1].strip() == "```"
    # In other files, a fence may well be the text itself.
    return _body(lines[1:-1], "") if is_fenced and path.endswith(".py") else "\n".join(lines)


def _lines(text: str) -> list[str]:
    return re.split(r"\r\n|\r|\n", text)


def _bare(argument: str) -> str:
    return argument.strip("`'\" ").removesuffix("()")


def _malformed(message: str) -> Unusable:
    return Unusable(Obstacle.MALFORMED_PLAN, message)
