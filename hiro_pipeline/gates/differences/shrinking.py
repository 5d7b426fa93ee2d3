"""Making a program as small as it can be while it still shows the same difference."""

import ast
import re
from collections.abc import Callable, Iterator, Sequence
from itertools import pairwise

from hiro_pipeline.gates.differences.source import Code, TextReplacement, code, parts_of, pruned
from hiro_pipeline.gates.differences.values import TOKEN, collection_like
from hiro_pipeline.sandbox.programs import Program

_ROUNDS, _CUTS_PER_ROUND, _TOGETHER = 4, 40, 8

Cut = tuple[int, TextReplacement | None]
"""A statement's number, and what to splice into it. None takes it out."""
StillDiffers = Callable[[Sequence[Program]], list[bool]]


def shrunk(program: Program, still_differs: StillDiffers) -> Program:
    """Each round tries every cut alone, then as many as possible of those that worked, together."""
    failed: set[tuple[str, TextReplacement | None]] = set()
    for _ in range(_ROUNDS):
        cuts = [cut for cut in _cuts(program) if (program[cut[0]], cut[1]) not in failed]
        cuts = sorted(cuts, key=lambda cut: -_saving(program, cut))[:_CUTS_PER_ROUND]
        worked = still_differs([_made(program, [cut]) for cut in cuts])
        good = [cut for cut, works in zip(cuts, worked, strict=True) if works]
        failed.update((program[at], splice) for at, splice in set(cuts) - set(good) if splice)
        if not good and len(cuts) < _CUTS_PER_ROUND:
            break
        program = _made(program, _compatible(program, good, still_differs))
    while (simpler := _inlined(program)) != program and still_differs([simpler])[0]:
        program = simpler
    return program


def _compatible(program: Program, cuts: list[Cut], still_differs: StillDiffers) -> list[Cut]:
    """The first cut that spoils those before it is left out, and the rest are tried again."""
    kept: list[Cut] = []
    for _ in range(_ROUNDS):
        worked = still_differs([_made(program, kept + cuts[: at + 1]) for at in range(len(cuts[:_TOGETHER]))])
        taken = max((at + 1 for at, works in enumerate(worked) if works), default=0)
        kept, cuts = kept + cuts[:taken], cuts[taken + (taken < len(worked)) :]
    return kept


def _saving(program: Program, cut: Cut) -> int:
    index, splice = cut
    return splice.end - splice.start - len(splice.text) if splice else 100 + len(program[index])


def _made(program: Program, cuts: Sequence[Cut]) -> Program:
    return pruned(
        tuple(
            code(text).spliced(*(splice for at, splice in cuts if at == index and splice))
            for index, text in enumerate(program)
            if (index, None) not in cuts
        )
    )


def _cuts(program: Program) -> Iterator[Cut]:
    for index, text in enumerate(program):
        statement = code(text)
        # A test may import from a private module what the package offers too.
        if private := re.fullmatch(r"(import \w+|from \w+)(?:\.\w+)*\._\w+( import .*|)", text):
            yield index, statement.over(statement.node, private[1] + private[2])
        if index < len(program) - 1 and not statement.is_definition:
            yield index, None
        in_text = {
            id(one) for node in statement.nodes if isinstance(node, ast.JoinedStr) for one in ast.walk(node)
        }
        for node in statement.nodes:
            if id(node) not in in_text:
                yield from ((index, splice) for splice in _smaller(statement, node))
    match (last := code(program[-1])).node:
        case ast.Expr(
            ast.Call(func=ast.Name(), args=[ast.Call() as inner]) | ast.Subscript(ast.Call() as inner)
        ):
            yield len(program) - 1, last.over(last.node, last.of(inner))


def _smaller(statement: Code, node: ast.AST) -> Iterator[TextReplacement]:
    match node:
        case ast.Call():
            arguments = statement.arguments(node)
            for at in range(max(len(node.args) - 1, 0), len(parts_of(node))):
                yield statement.called_with(node, arguments[:at] + arguments[at + 1 :])
        case ast.List(elts=items, ctx=ast.Load()) | ast.Tuple(elts=items, ctx=ast.Load()):
            for fewer in _fewer([statement.of(item) for item in items]):
                yield statement.over(node, collection_like(node, fewer))
        case ast.Dict(keys=keys, values=values) if all(keys):
            pairs = [f"{statement.of(k)}: {statement.of(v)}" for k, v in zip(keys, values, strict=True) if k]
            yield from (statement.over(node, collection_like(node, fewer)) for fewer in _fewer(pairs))
        case ast.Constant(value=str(text)) if len(text) > 12:
            parts = text.splitlines(keepends=True) if text.count("\n") > 2 else TOKEN.findall(text)
            yield from (statement.over(node, repr("".join(fewer))) for fewer in _fewer(parts))
        case ast.FunctionDef(body=body) | ast.ClassDef(body=body):
            for earlier, one in pairwise(body):
                yield TextReplacement(statement.over(earlier, "").end, statement.over(one, "").end, "")
            if not isinstance(body[0], ast.Pass):
                yield statement.over(body[0], "pass")


def _fewer(items: list[str]) -> Iterator[list[str]]:
    """Never none: an empty input is apt to differ for a reason of its own."""
    if len(items) > 1:
        for step in dict.fromkeys((len(items) // 2, -(-len(items) // 6))):
            yield from (items[:at] + items[at + step :] for at in range(0, len(items), step))


def _inlined(program: Program) -> Program:
    """The last name that is used only once gives way to its value."""
    for index in reversed(range(len(program) - 1)):
        match (statement := code(program[index])).node:
            case ast.Assign(targets=[ast.Name(id=name)], value=value) if len(statement.text) < 200:
                uses = [
                    (at, node)
                    for at in range(index + 1, len(program))
                    for node in code(program[at]).nodes
                    if isinstance(node, ast.Name) and node.id == name
                ]
                is_atom = isinstance(
                    value, ast.Call | ast.Name | ast.Attribute | ast.Constant | ast.List | ast.Dict
                )
                if len(uses) == 1 and (statement.is_definition or uses[0][0] == index + 1):
                    (at, node), text = uses[0], statement.of(value)
                    user = code(program[at])
                    is_bare = is_atom or (isinstance(value, ast.Tuple) and text.startswith("("))
                    edited = user.spliced(user.over(node, text if is_bare else f"({text})"))
                    return (*program[:index], *program[index + 1 : at], edited, *program[at + 1 :])
    return program
