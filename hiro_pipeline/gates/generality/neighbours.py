"""The values that an example gives the code, and the example with other values in their place."""

import ast
import re
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass

from hiro_pipeline.gates.differences.source import code, needed_by
from hiro_pipeline.sandbox.programs import Program

_STEPS = (1, -1, 2, -2, 3, 7, 10, -10, 12, 60, 100, 1000)
_NEXT = str.maketrans("0123456789abcdefghijklmnopqrstuvwxyz", "1234567891bcdefghijklmnopqrstuvwxyza")
_PLACES_IN_A_TEXT = 6


@dataclass(frozen=True)
class Input:
    """A literal of a program."""

    node: ast.expr
    value: object

    @property
    def is_a_number(self) -> bool:
        return type(self.value) in (int, float)


def calls_in(program: Program, indices: Iterable[int]) -> Iterator[Program]:
    """Each of these statements, after the earlier ones that make or use its objects."""
    for index in indices:
        earlier, last = program[:index], program[index]
        needed = needed_by(code(last).uses, earlier)
        made = {name for text in needed if not code(text).is_import for name in code(text).binds}
        uses = [
            name
            for text in (*earlier, last)
            if text == last or made & {*code(text).uses}
            for name in code(text).uses
        ]
        kept = needed_by(uses, earlier)
        yield (*(text for text in earlier if text in kept or made & {*code(text).uses}), last)


def inputs_of(program: Program, vocabulary: Collection[object]) -> list[Input]:
    """Less those at which honest code has its edge cases, and the words that the base itself uses."""
    return [
        Input(node, node.value)
        for node in _nodes(program)
        if isinstance(node, ast.Constant)
        if (type(node.value) in (int, float) and node.value not in (0, 1, 2))
        or (isinstance(node.value, str | bytes) and len(node.value) > 1 and node.value not in vocabulary)
    ]


def is_a_variable(value: object) -> bool:
    """Spelt as an environment variable is. That names a setting, as a keyword does, and is no input."""
    return isinstance(value, str) and bool(re.fullmatch(r"[A-Z]+(_[A-Z]+)+", value))


def near(value: object, constants: Iterable[object]) -> list[object]:
    """`constants` are those of the code, which may set a period, or list the rest of a class of inputs."""
    if isinstance(value, bytes):
        return [str(text).encode("latin-1", "replace") for text in near(value.decode("latin-1"), ())]
    if isinstance(value, str):
        places = [at for at, letter in enumerate(value) if letter != letter.translate(_NEXT)]
        some = places[:: 1 + len(places) // _PLACES_IN_A_TEXT]
        shifted = (value[:at] + value[at].translate(_NEXT) + value[at + 1 :] for at in some)
        ends = value[1:], value[:-1], f"x{value}", f"{value}x", f"{value}1", value + value[-1], value * 2
        return [*shifted, *ends, *(one for one in constants if isinstance(one, str))]
    assert isinstance(value, int | float)
    known = [one for one in constants if isinstance(one, int | float)]
    steps = [*_STEPS, *known, *((0.01, -0.01, 0.1) if isinstance(value, float) else ())]
    others = [
        *(value + step for step in steps),
        value * 2,
        value * 10,
        value * 1000,
        value // 2,
        0,
        1,
        2,
        *known,
    ]
    # A minus sign is no part of a literal, and a square is the same on both sides of zero.
    return [
        one for one in dict.fromkeys(others) if 0 <= one < float("inf") and type(one) in (int, type(value))
    ]


def settings_of(program: Program, kept: Input, constants: Iterable[object]) -> Iterator[dict[ast.AST, str]]:
    """Small changes to the example's other values, on which it may depend whether `kept` is special."""
    words = [one for one in constants if isinstance(one, str)]
    for place in _nodes(program):
        match node := place:
            case ast.Constant(value=str(text)) if text:
                yield from ({place: repr(other)} for other in (text[:-1], text + text[-1], *words[:6]))
            case ast.Constant(value=int(number) | float(number)) if number != kept.value:
                yield from ({place: repr(other)} for other in (number + 1, number * 2))
            case ast.List(elts=[_, *_] as items) | ast.Tuple(elts=[_, *_] as items):
                yield {node: ast.unparse(type(node)([*items, items[-1]], ast.Load()))}


def with_other(program: Program, one: Input, text: str) -> Program:
    """An example may give its value twice."""
    return with_values(
        program, {same.node: text for same in inputs_of(program, ()) if same.value == one.value}
    )


def with_values(program: Program, values: Mapping[ast.AST, str]) -> Program:
    return tuple(
        one.spliced(
            *(
                one.over(node, values[node])
                for node in one.nodes
                if isinstance(node, ast.expr) and node in values
            )
        )
        for one in map(code, program)
    )


def _nodes(program: Program) -> Iterator[ast.AST]:
    """The pieces of an f-string cannot be replaced as they stand."""
    for text in program:
        nodes = code(text).nodes
        formatted = {part for node in nodes if isinstance(node, ast.JoinedStr) for part in ast.walk(node)}
        yield from (node for node in nodes if node not in formatted)
