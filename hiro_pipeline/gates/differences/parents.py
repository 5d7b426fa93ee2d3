"""A program that has been run: the places where it can be varied, and the edits that vary it there."""

import ast
import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from textwrap import indent

from hiro_pipeline.gates.differences.changed_code import ChangedCode
from hiro_pipeline.gates.differences.source import TextReplacement, bound_in, code, needed_by
from hiro_pipeline.gates.differences.values import VariedValue
from hiro_pipeline.records.syntax import Function, defaults_of, final_name, root_name
from hiro_pipeline.sandbox.programs import Program, ProgramResult

_LITERALS = ast.Constant | ast.List | ast.Tuple | ast.Set | ast.Dict
_NOT_THE_TARGET = {"list", "tuple", "len", "str", "repr", "isinstance", "islice", "mkdtemp", "print", "type"}
NO_CALL = ast.Call(ast.Name(""), [], [])
FOLLOWING = 7
"""How many statements are kept after one that is varied."""


@dataclass(frozen=True)
class Variation:
    program: Program
    labels: tuple[str, ...] = ()
    """What was changed, step by step, since the seed."""
    is_weak: bool = False
    """It has an input of a type that the code never claimed to take."""
    is_asked_for: bool = False
    """Its seed shows the fix."""


@dataclass(frozen=True)
class Loan:
    """An expression from another test."""

    text: str
    program: Program
    index: int


@dataclass(frozen=True)
class Parent:
    """A program that has been run, and the places where it can be varied."""

    variation: Variation
    result: ProgramResult
    changed: ChangedCode

    @property
    def program(self) -> Program:
        return self.variation.program

    @cached_property
    def lines(self) -> frozenset[str]:
        """The changed lines that it runs with the patch."""
        return self.changed.lines_run({}, self.result.lines)

    @cached_property
    def calls(self) -> list[tuple[int, ast.Call]]:
        """The nearer to the change, the more often it is listed."""
        return [
            (index, node)
            for index, text in enumerate(self.program)
            for node in code(text).nodes
            if isinstance(node, ast.Call) and (name := final_name(node.func)) not in _NOT_THE_TARGET
            for _ in range(1 + 2 * (index in self.result.reaching) + 6 * (name in self.changed.names))
        ]

    @cached_property
    def literals(self) -> list[tuple[int, ast.expr]]:
        found: list[tuple[int, ast.expr]] = []
        for index, text in enumerate(self.program):
            nodes = code(text).nodes
            in_text = {
                id(part) for node in nodes if isinstance(node, ast.JoinedStr) for part in ast.walk(node)
            }
            own = [node for node in nodes if isinstance(node, _LITERALS) and id(node) not in in_text]
            own = [node for node in own if not isinstance(getattr(node, "ctx", None), ast.Store)]
            # A long table is one input, and must not crowd out the others.
            found += [(index, node) for node in own[:4] * 2 + own[4 :: 1 + len(own) // 12]]
        return found

    @cached_property
    def arriving(self) -> list[tuple[int, ast.Constant, str]]:
        """The texts of which a changed function came to hold all or a piece, each with that piece."""
        pieces = sorted((text for text in self.result.texts if re.search(r"\w", text)), key=len)
        return [
            (index, node, piece)
            for index, node in dict.fromkeys(self.literals)
            if isinstance(node, ast.Constant) and isinstance(node.value, str)
            for piece in [one for one in pieces if re.search(rf"(?<!\w){re.escape(one)}(?!\w)", node.value)][
                :2
            ]
        ]

    @cached_property
    def mentioned(self) -> list[tuple[int, str, ast.expr]]:
        """The values that are given under a keyword, key or attribute which the change mentions."""
        return [
            (index, name, value)
            for index, text in enumerate(self.program)
            for node in code(text).nodes
            for name, value in _named_values(node)
            if name in self.changed.close_words
        ]

    @cached_property
    def classes(self) -> list[tuple[int, ast.Call, ast.expr]]:
        """The calls of the project's classes and class methods, each with the class as it is spelt."""
        return [
            (index, call, node)
            for index, call in dict.fromkeys(self.calls)
            for node in (call.func, getattr(call.func, "value", NO_CALL))
            if final_name(node) in self.changed.classes
        ]

    @cached_property
    def annotations(self) -> list[tuple[int, ast.expr]]:
        """Those of fields and parameters, where the project reads any."""
        return [
            (index, node.annotation)
            for index, text in enumerate(self.program if self.changed.reads_annotations else ())
            for node in code(text).nodes
            if isinstance(node, ast.AnnAssign | ast.arg) and node.annotation
        ]

    def with_annotation(self, index: int, node: ast.expr, value: VariedValue) -> Variation:
        statement = code(self.program[index]).spliced(code(self.program[index]).over(node, value.text))
        program = (*self.program[:index], statement, *self.program[index + 1 :])
        return self.child(program, f"annotation: {value.label}", is_weak=value.is_weak)

    def with_two_results(self, index: int, call: ast.Call) -> Variation:
        """They may have come to share a list."""
        text = code(self.program[index]).of(call)
        program = (*self.program[:index], f"first = {text}", f"second = {text}")
        return self.child(program, f"{final_name(call.func)}: twice", is_weak=False)

    def with_a_subclass(self, index: int, node: ast.expr, overridden: Function | None = None) -> Variation:
        statement, name = code(self.program[index]), final_name(node)
        body = indent(_override_of(overridden) if overridden else "pass", "    ")
        definition = f"class My{name}({statement.of(node)}):\n{body}"
        edited = statement.spliced(statement.over(node, f"My{name}"))
        program = (
            *self.program[:index],
            definition,
            edited,
            *self.program[index + 1 : index + 1 + FOLLOWING],
        )
        label = f"{name}: a subclass{f' with {overridden.name}' if overridden else ''}"
        return self.child(program, label, is_weak=overridden is not None)

    def resolved(self, index: int, node: ast.expr) -> ast.expr:
        """What a name was assigned."""
        for text in reversed(self.program[:index]) if isinstance(node, ast.Name) else ():
            if isinstance(earlier := code(text).node, ast.Assign) and code(text).binds == {final_name(node)}:
                return earlier.value
        return node

    def root_of(self, path: str) -> str:
        return root_name(getattr(code(path).node, "value", NO_CALL))

    def places_after(self, path: str) -> list[int]:
        """Where an object can be used: once it is made, once it is last assigned, and at the end."""
        made = [at + 1 for at, text in enumerate(self.program) if self.root_of(path) in code(text).binds]
        return [*made[:1], *made[-1:], len(self.program)]

    def edited(
        self, index: int, splice: TextReplacement, value: VariedValue, what: str, loan: Loan | None = None
    ) -> Variation:
        earlier, statement = self.program[:index], code(self.program[index])
        # A long test mostly goes on to other inputs, which have been run already.
        later = self.program[index + 1 : None if statement.is_definition else index + 1 + FOLLOWING]
        edited = (*earlier, *borrowed([loan], earlier), statement.spliced(splice), *later)
        return self.child(edited, f"{what}: {value.label}", is_weak=value.is_weak)

    def child(self, program: Program, label: str, *, is_weak: bool) -> Variation:
        old = self.variation
        return Variation(program, (*old.labels, label), old.is_weak or is_weak, old.is_asked_for)


def _override_of(method: Function) -> str:
    """It takes what the base's method takes, and hands that on. Only a default that is a literal is kept."""
    given = method.args
    ordered = [*given.posonlyargs, *given.args][1:]
    defaults = defaults_of(given)

    def parameter(one: ast.arg) -> str:
        if (default := defaults.get(one.arg)) is None:
            return one.arg
        needs_a_name = any(isinstance(node, ast.Name) for node in ast.walk(default))
        return f"{one.arg}={None if needs_a_name else ast.unparse(default)}"

    rest = [f"*{given.vararg.arg}"] if given.vararg else []
    more = [f"**{given.kwarg.arg}"] if given.kwarg else []
    star = rest or ["*"] * bool(given.kwonlyargs)
    taken = ["self", *map(parameter, ordered), *star, *map(parameter, given.kwonlyargs), *more]
    passed = [
        *(one.arg for one in ordered),
        *rest,
        *(f"{one.arg}={one.arg}" for one in given.kwonlyargs),
        *more,
    ]
    return f"def {method.name}({', '.join(taken)}):\n    return super().{method.name}({', '.join(passed)})"


def _named_values(node: ast.AST) -> list[tuple[str, ast.expr]]:
    match node:
        case ast.keyword(arg=str(name), value=value):
            return [(name, value)]
        case ast.Assign([ast.Attribute(attr=name) | ast.Subscript(slice=ast.Constant(str(name)))], value):
            return [(name, value)]
        case ast.Dict(keys=keys, values=values):
            return [(str(getattr(key, "value", "")), value) for key, value in zip(keys, values, strict=True)]
    return []


def borrowed(loans: Iterable[Loan | None], earlier: Program) -> Program:
    """What the loans need from their own tests, where this one has nothing of the name."""
    known = bound_in(earlier)
    needs = (
        text
        for loan in filter(None, loans)
        for text in needed_by(set(code(loan.text).uses) - known, loan.program[: loan.index])
    )
    return tuple(text for text in needs if not code(text).binds & known)
