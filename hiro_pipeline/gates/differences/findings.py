"""What differs between two results, which differences are alike, and which to show first. All pure."""

import ast
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from enum import Enum
from functools import cached_property

from hiro_pipeline.gates.differences.changed_code import ChangedCode
from hiro_pipeline.gates.differences.parents import Variation
from hiro_pipeline.gates.differences.source import code, pruned, with_imports
from hiro_pipeline.gates.differences.values import is_malformed
from hiro_pipeline.records.runs import HANG
from hiro_pipeline.records.syntax import final_name
from hiro_pipeline.sandbox.programs import VALUE, Program, ProgramError, ProgramResult

NEW_KEYWORD = "got an unexpected keyword argument"
_PER_PROGRAM = 6
_ALIKE = 0.1
"""A finding that is nearer than this to one that is shown adds nothing."""
_WRAPPERS = ("list", "islice", "str", "repr", "len", "tuple")
_CAPTURES = {
    "printed": ("with contextlib.redirect_stdout(io.StringIO()) as printed:", "printed.getvalue()"),
    "warned": (
        "with warnings.catch_warnings(record=True) as warned:\n    warnings.simplefilter('always')",
        "sorted({one.category.__name__ for one in warned})",
    ),
}


class Change(Enum):
    """Each with how suspicious it is in itself. What failed before, and works now, is mostly the fix."""

    HANG = "hang", 2.0
    CRASH = "crash", 2.0
    NEW_ERROR = "new error", 1.4
    TYPE = "type", 1.1
    VALUE = "value", 1.0
    NO_ERROR = "no error", 0.6
    OTHER_ERROR = "other error", 0.4
    NO_CRASH = "no crash", 0.1

    @property
    def suspicion(self) -> float:
        return self.value[1]


@dataclass(frozen=True)
class Evaluated:
    """What one side gave for one expression."""

    text: str
    error: ProgramError | None

    @classmethod
    def of(cls, result: ProgramResult, key: str) -> "Evaluated":
        return cls(result.seen[key], result.raised.get(key))

    @property
    def kind(self) -> str:
        """The class of the error, or roughly that of the value."""
        if self.error:
            return self.error.name
        if re.fullmatch(r"-?\d+", self.text):
            return "int"
        if re.fullmatch(r"-?(\d[\d.e+-]*|inf|nan)", self.text):
            return "float"
        start = re.match(r"<?[\w.]+|.?", self.text.replace('"', "'").replace("False", "True"))
        return start[0] if start else ""


def change_between(old: Evaluated, new: Evaluated) -> Change | None:
    if old.text == new.text or (old.error and (old.error.name == HANG or NEW_KEYWORD in old.text)):
        return None
    if old.error and new.error:
        # How an accident is worded, or which of two comes first, was never promised. One outside the
        # project's code is the program's own, and shows only that it got further.
        if old.error.on_purpose:
            return Change.OTHER_ERROR if new.error.place or new.error.on_purpose else None
        return Change.NO_CRASH if new.error.on_purpose and old.error.name != new.error.name else None
    if old.error:
        return Change.NO_ERROR if old.error.on_purpose else Change.NO_CRASH
    if new.error is None:
        return Change.VALUE if old.kind == new.kind else Change.TYPE
    if new.error.name == HANG:
        return Change.HANG
    return Change.CRASH if new.error.place and not new.error.on_purpose else Change.NEW_ERROR


@dataclass(frozen=True)
class FoundDifference:
    variation: Variation
    program: Program
    """Its last statement is the one that differs."""
    view: str
    change: Change
    old: Evaluated
    new: Evaluated
    lines: frozenset[str]
    """The changed lines that ran, on either side."""
    is_first: bool
    """Nothing earlier in its program differed, of which it could be a consequence."""

    @property
    def is_intended(self) -> bool:
        """It is a value that one of the patch's tests computes, just as that test is written."""
        return self.variation.is_asked_for and not self.variation.labels and self.view == VALUE

    @property
    def size(self) -> int:
        return sum(map(len, self.program))

    @property
    def failure_mode(self) -> tuple[object, ...]:
        """What shrinking must keep."""
        errors = (side.error and (side.error.name, side.error.place) for side in (self.old, self.new))
        return self.change, *errors

    @property
    def group(self) -> tuple[object, ...]:
        if self.change in (Change.CRASH, Change.HANG):
            return *self.failure_mode, self.variation.is_weak, self.subject
        return *self.failure_mode, self.variation.is_weak, self.subject, self.lines, self.features[2]

    @cached_property
    def subject(self) -> str:
        """The attribute or function whose value differs."""
        node = getattr(code(self.program[-1]).node, "value", None)
        while True:
            match node:
                case ast.Subscript(value=inner) | ast.Await(value=inner):
                    node = inner
                case ast.ListComp(generators=[first, *_]) | ast.GeneratorExp(generators=[first, *_]):
                    node = first.iter
                case ast.Call(func=function, args=[inner, *_]) if final_name(function) in _WRAPPERS:
                    node = inner
                case ast.Call(func=function):
                    return final_name(function)
                case _:
                    return node.attr if isinstance(node, ast.Attribute) else ""

    @cached_property
    def is_a_part(self) -> bool:
        """It shows an attribute, an item or the length of a result, which is seldom worth telling twice."""
        node = getattr(code(self.program[-1]).node, "value", None)
        is_measured = final_name(getattr(node, "func", ast.Pass())) == "len"
        return self.view != VALUE or isinstance(node, ast.Subscript) or is_measured

    @cached_property
    def marks(self) -> frozenset[tuple[str, str]]:
        return marks_of(self.old, self.new)

    @property
    def summary(self) -> tuple[object, ...]:
        """Equal for two findings that would tell a reader the same."""
        start = shared_start(self.old.text, self.new.text)
        old, new = self.old.text[start:], self.new.text[start:]
        end = shared_start(old[::-1], new[::-1])
        return old[: len(old) - end], new[: len(new) - end], self.lines, "" if start else self.subject

    @property
    def texts(self) -> list[str]:
        values = (getattr(node, "value", None) for text in self.program for node in code(text).nodes)
        return [value for value in values if isinstance(value, str)]

    @property
    def steps(self) -> Program:
        return tuple(text for text in self.program if not code(text).is_import)

    @cached_property
    def features(self) -> tuple[frozenset[object], ...]:
        """The respects in which two findings can be alike."""
        growth = len(self.new.text) - len(self.old.text)
        return (
            frozenset({self.failure_mode, (self.old.kind, self.new.kind)}),
            frozenset(self.lines),
            frozenset({(growth > 0, growth < 0, frozenset(side for side, _ in self.marks))}),
            self.marks,
            frozenset({self.subject}),
            frozenset(part for label in self.variation.labels[-1:] for part in label.split(": ", 1)),
        )


def shared_start(one: str, other: str) -> int:
    differing = (at for at, (a, b) in enumerate(zip(one, other, strict=False)) if a != b)
    return next(differing, min(len(one), len(other)))


def marks_of(old: Evaluated, new: Evaluated) -> frozenset[tuple[str, str]]:
    """The tokens that only one of the two texts has. Beside an error, the value is of no account."""
    before, after = (
        set(re.findall(r"\\x?\w|[^\w\s]|\d+|\w+", side.text)) if side.error or not other.error else set()
        for side, other in ((old, new), (new, old))
    )
    gone = (("gone", _class_of(one)) for one in before - after)
    return frozenset((*gone, *(("new", _class_of(one)) for one in after - before)))


def _class_of(token: str) -> str:
    return "0" if token.isdigit() else "a" if token.isidentifier() and len(token) < 3 else token


def findings_in(
    variation: Variation, old: ProgramResult, new: ProgramResult, changed: ChangedCode
) -> Iterator[FoundDifference]:
    if old.refused or new.refused or old.hung or old.seen == new.seen:
        return
    lines = changed.lines_run(old.lines, new.lines)
    told: set[tuple[str, str]] = set()
    wholes: list[tuple[str, str]] = []
    for key in (key for key, text in old.seen.items() if new.seen.get(key, text) != text):
        before, after = Evaluated.of(old, key), Evaluated.of(new, key)
        number, _, view = key.partition(" ")
        change = change_between(before, after)
        # The length or the parts of a value that differs tell nothing more.
        is_implied = "isinstance(" not in view and any(
            at == number and re.search(rf"(?<![\w.]){re.escape(whole)}(?!\w)", view) for at, whole in wholes
        )
        wholes.append((number, view))
        if change and not is_implied and (before.text, after.text) not in told and len(told) < _PER_PROGRAM:
            is_first = not told
            told.add((before.text, after.text))
            program = _up_to(variation.program, int(number), view, old, new)
            if program and not (change is Change.NO_CRASH and variation.is_weak):
                yield FoundDifference(variation, program, view, change, before, after, lines, is_first)
        # Whatever follows a step that failed on one side only is a mere consequence.
        is_a_step = view == VALUE and not isinstance(code(variation.program[int(number)]).node, ast.Expr)
        if is_a_step and bool(before.error) != bool(after.error):
            return


def _up_to(program: Program, index: int, view: str, *results: ProgramResult) -> Program:
    """The statements that worked, then one that shows the view."""
    failed = {key for result in results for key in result.raised}
    setup = [text for at, text in enumerate(program[:index]) if f"{at} {VALUE}" not in failed]
    if index == len(program):
        return with_imports(pruned((*setup, view)))
    statement = code(program[index])
    if view in _CAPTURES:
        opening, expression = _CAPTURES[view]
        block = "\n    ".join([opening, *statement.text.split("\n")])
        return () if f"{index} {VALUE}" in failed else with_imports(pruned((*setup, block, expression)))
    match statement.node:
        case ast.Assign(targets=[ast.Name()], value=value) | ast.Expr(value=value):
            is_bare = view == VALUE or isinstance(value, ast.Name | ast.Call | ast.Attribute | ast.Subscript)
            last = view.replace(VALUE, statement.of(value) if is_bare else f"({statement.of(value)})")
            return with_imports(pruned((*setup, last)))
    return with_imports(pruned((*setup, statement.text)))


def distance(one: FoundDifference, other: FoundDifference) -> float:
    pairs = list(zip(one.features, other.features, strict=True))
    return sum(len(a ^ b) / len(a | b) for a, b in pairs if a or b) / len(pairs)


class Ranking:
    """Next comes the finding that is most suspicious, furthest from the fix, and least like those shown."""

    def __init__(self, findings: Sequence[FoundDifference], intended: Sequence[FoundDifference]) -> None:
        self._waiting = [(one, _worth(one, intended), 1.0) for one in findings]

    def take(self) -> FoundDifference | None:
        self._waiting = [entry for entry in self._waiting if entry[2] >= _ALIKE]
        if not self._waiting:
            return None
        best = max(self._waiting, key=lambda entry: (entry[1] * entry[2], -entry[0].size))
        self._waiting = [entry for entry in self._waiting if entry is not best]
        return best[0]

    def note(self, shown: FoundDifference) -> None:
        self._waiting = [
            (one, worth * _share(one, shown), min(novelty, distance(one, shown)) * _share(one, shown) ** 0.5)
            for one, worth, novelty in self._waiting
        ]


def _share(finding: FoundDifference, shown: FoundDifference) -> float:
    """Each time that a function or an attribute has been told of, the next is worth less."""
    if (finding.subject, finding.change) != (shown.subject, shown.change):
        return 1
    return 0.4 if finding.is_a_part else 0.7


def _worth(finding: FoundDifference, intended: Sequence[FoundDifference]) -> float:
    far = min((distance(finding, one) for one in intended), default=1.0)
    variation = finding.variation
    doubts = (0.6 if variation.is_weak else 1) * (0.8 if variation.is_asked_for else 1)
    doubts *= 1 if finding.is_first else 0.7
    doubts *= min((_share(finding, one) for one in intended), default=1)
    if any("str: " in label for label in variation.labels) and any(map(is_malformed, finding.texts)):
        doubts *= 0.6
    # One that uses private names is only shown if it can be shrunk to do without them.
    if any(code(text).private_names for text in finding.program if not text.startswith("import ")):
        doubts *= 0.3
    # An error in the program's own code only follows from a value that differs.
    if finding.new.error and finding.change is Change.NEW_ERROR and not finding.new.error.place:
        doubts *= 0.3
    return finding.change.suspicion * (0.2 + far) * doubts * 0.92 ** len(variation.labels)
