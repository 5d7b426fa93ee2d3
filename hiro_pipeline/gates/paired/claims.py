"""The values and the checks of a test, in a form that is the same however they are named and laid out."""

import ast
import operator
from collections.abc import Callable, Iterable, Mapping, MutableMapping
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, Self

from hiro_pipeline.records.syntax import Definition

ALWAYS = 0
UNWRITTEN: Any = object()
_RELATIONS: dict[str, Callable[[Any, Any], Any]] = {
    "Eq": operator.eq,
    "NotEq": operator.ne,
    "Lt": operator.lt,
    "LtE": operator.le,
    "Gt": operator.gt,
    "GtE": operator.ge,
    "IsNot": lambda value, other: other is None and value is not None,
    "In": lambda value, other: value in other,
    "true": lambda value, _: bool(value),
}


@dataclass(frozen=True, eq=False)
class Value:
    """An expression with each variable replaced by what it holds. Equal expressions have one key."""

    key: int
    name: str = ""
    """The `skipif` of `pytest.mark.skipif(...)`."""
    literal: Any = UNWRITTEN
    items: tuple["Value", ...] | None = None
    """The elements of a written-out collection."""
    arguments: tuple["Value", ...] = ()
    keywords: Mapping[str, "Value"] = field(default_factory=dict)
    definition: Definition | None = None
    scope: "Scope | None" = None
    """The names around a definition, or those inside a module of the tests."""


Scope = MutableMapping[str, Value]


def made_of(*parts: object, name: str = "") -> Value:
    return Value(hash(tuple(part.key if isinstance(part, Value) else part for part in parts)), name)


def constant(node: ast.Constant) -> Value:
    return Value(hash(repr(node.value)), literal=node.value)


@dataclass(frozen=True)
class Claim:
    """An assertion, or a call that must not raise."""

    key: int
    condition: int = ALWAYS
    """All that can keep it from running or from failing: branches, exits, handlers, skips and mocks."""
    repeat: int = 0
    comparison: tuple[int, str, Any] | None = field(default=None, compare=False)
    """Its subject, its relation and its literal, where it has that form."""


@dataclass(frozen=True)
class Claims:
    made: frozenset[Claim]
    pinned: Mapping[tuple[int, int], Any]
    """By subject and condition, the literal that it must equal."""

    @classmethod
    def of(cls, claims: Iterable[Claim]) -> Self:
        made = frozenset(claims)
        compared = ((claim.condition, *claim.comparison) for claim in made if claim.comparison)
        return cls(made, {(subject, when): value for when, subject, sign, value in compared if sign == "Eq"})

    def imply(self, old: Claim) -> bool:
        """It is made again, perhaps with no condition, or an equality has taken the place of a bound."""
        for condition in (old.condition, ALWAYS):
            if Claim(old.key, condition, old.repeat) in self.made:
                return True
            subject, sign, literal = old.comparison or (0, "", None)
            if sign in _RELATIONS and not old.repeat and (subject, condition) in self.pinned:
                with suppress(TypeError):
                    return bool(_RELATIONS[sign](self.pinned[subject, condition], literal))
        return False
