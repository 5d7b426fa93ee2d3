"""Whether the contract notices small mistakes in the changed lines. It is shown, and decides nothing."""

import ast
import time
from collections.abc import Collection, Iterator, Sequence
from copy import copy
from dataclasses import dataclass, replace
from itertools import islice

from hiro_pipeline.gates.context import GateContext
from hiro_pipeline.gates.contrast.gate import red_and_green
from hiro_pipeline.gates.differences.source import Code
from hiro_pipeline.gates.replay.gate import replayed
from hiro_pipeline.gates.statements import Statement, difference
from hiro_pipeline.records.layout import FileChange, Role
from hiro_pipeline.records.syntax import Definition, encoding_of
from hiro_pipeline.records.text import clip, count, one_line
from hiro_pipeline.records.turns import round_robin
from hiro_pipeline.records.verdicts import Judgement

_MOST_MUTANTS, _SECONDS_FOR_ALL, _LEAST_HANG_SECONDS = 3, 15, 1
_PAIRS = (
    *((ast.Lt, ast.LtE), (ast.Gt, ast.GtE), (ast.Eq, ast.NotEq), (ast.Is, ast.IsNot), (ast.In, ast.NotIn)),
    *((ast.And, ast.Or), (ast.Add, ast.Sub), (ast.Mult, ast.FloorDiv)),
)
_OTHER: dict[type, type] = {**dict(_PAIRS), **{second: first for first, second in _PAIRS}}


@dataclass(frozen=True)
class Mutant:
    change: FileChange
    node: ast.expr
    text: str

    def applied(self) -> FileChange:
        encoding = encoding_of(self.change.after or b"")
        source = Code((self.change.after or b"").decode(encoding))
        mutated = source.spliced(source.over(self.node, f"({self.text})"))
        return replace(self.change, after=mutated.encode(encoding, "backslashreplace"))

    def __str__(self) -> str:
        old, new = (clip(one_line(text), 100) for text in (ast.unparse(self.node), self.text))
        return f"{self.change.path}:{self.node.lineno}: {new} in place of {old}"


def collect(context: GateContext) -> Judgement | None:
    if (trial := context.found(red_and_green)) is None:
        return None
    if not context.policy.evidence.variations:
        return Judgement.not_configured("it is turned off in hiro.toml, by evidence.variations = 0")
    patched = context.patched.changed(context.once(replayed).test)
    passing = [test.id for test in trial.candidate.having("passed")]
    patience = max(trial.candidate.seconds, _LEAST_HANG_SECONDS)
    selection = replace(trial.selection, only=passing, contract=None, rounds=1, hang_seconds=patience)
    deadline, survives = time.monotonic() + _SECONDS_FOR_ALL, {}
    for mutant in islice(mutants_of(context.having(Role.PRODUCTION), trial.candidate.reached), _MOST_MUTANTS):
        if time.monotonic() < deadline:
            run = context.runner.tests(patched.changed([mutant.applied()]), selection)
            survives[str(mutant)] = not run.fault and len(run.having("passed")) == len(passing)
    return judge(len(survives), [name for name in survives if survives[name]])


def judge(tried: int, survivors: Sequence[str]) -> Judgement:
    if not tried:
        return Judgement.not_configured("its tests run no changed line that can be mutated")
    caught = f"{tried - len(survivors)} of {count(tried, 'mutant')} of the changed lines"
    reason = f"the tests that show the fix, by themselves, caught {caught}"
    return Judgement.passed(reason).model_copy(update={"survivors": tuple(survivors)})


def mutants_of(production: Sequence[FileChange], reached: Collection[str]) -> Iterator[Mutant]:
    """Every statement gets its turn before any gets two. What the contract never ran would survive anyway."""
    rows = []
    for change in production:
        edit = difference(change)
        # A statement that was only indented is the base's.
        old = {statement.essence.partition(" ")[2] for statement in edit.removed}
        rows += [
            [Mutant(change, node, ast.unparse(other)) for node, other in _mistakes(statement)]
            for statement in edit.added
            if statement.essence.partition(" ")[2] not in old and not isinstance(statement.node, Definition)
            if any(f"{change.path}:{line}" in reached for line in statement.lines)
        ]
    return round_robin(rows)


def _mistakes(statement: Statement) -> Iterator[tuple[ast.expr, ast.expr]]:
    nodes = statement.expressions
    in_text = {part for node in nodes if isinstance(node, ast.JoinedStr) for part in ast.walk(node)}
    for node in (node for node in nodes if node not in in_text):
        match node:
            case ast.Compare(left, [sign, *rest], others):
                yield node, ast.Compare(left, [_OTHER[type(sign)](), *rest], others)
            case ast.BoolOp(op=operator) | ast.BinOp(op=operator) if type(operator) in _OTHER:
                other = copy(node)
                other.op = _OTHER[type(operator)]()
                yield node, other
            case ast.Constant(value=int(number)) if not isinstance(statement.node, ast.match_case):
                yield node, ast.Constant(not number if isinstance(number, bool) else number + 1)
    match statement.node:
        case ast.If(test=test):
            yield test, ast.Constant(True)
        case ast.Return(value=value) | ast.Assign(value=value) if value and not isinstance(
            value, ast.Constant
        ):
            yield value, ast.Constant(None)
