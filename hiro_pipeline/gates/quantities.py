"""What the base's function does with a variable, which tells a quantity from a label.

One value of a label, as in `status == 204`, is a case of its own. One value of a quantity rarely is.
"""

import ast
import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

from hiro_pipeline.gates.literals import Literals, number_of
from hiro_pipeline.gates.statements import Statement

_CODE = re.compile(r"(.*[._])?(status|errno|(status|return|exit|error)_?code)")
_ORDERINGS = (ast.Lt, ast.LtE, ast.Gt, ast.GtE)
_ARITHMETIC = (ast.Add, ast.Sub, ast.Mult, ast.Div, ast.FloorDiv, ast.Pow)


@dataclass(frozen=True)
class Usage:
    """Variables are given as source text, such as `days` or `order.total`."""

    known: frozenset[str]
    ordered: frozenset[str]
    computed: frozenset[str]
    landmarks: Literals
    """The numbers in its arithmetic. A formula has its honest edge cases there, as `100 - percent` has."""

    @classmethod
    def among(cls, statements: Iterable[Statement]) -> Self:
        known: set[str] = set()
        ordered: list[ast.expr] = []
        operands: list[ast.expr] = []
        for node in (node for old in statements for node in (old.node, *old.expressions)):
            match node:
                case ast.Name() | ast.Attribute():
                    known.add(ast.unparse(node))
                case ast.arg(arg=name):
                    known.add(name)
                case ast.Compare(ops=signs) if any(isinstance(sign, _ORDERINGS) for sign in signs):
                    ordered += [node.left, *node.comparators]
                case ast.BinOp(left, sign, right) | ast.AugAssign(left, sign, right) if isinstance(
                    sign, _ARITHMETIC
                ):
                    operands += [left, right]
        return cls(
            known=frozenset(known),
            ordered=frozenset(map(ast.unparse, ordered)),
            computed=frozenset(map(ast.unparse, operands)),
            landmarks=frozenset(number_of(operand, {}) for operand in operands),
        )

    def is_a_code(self, subject: str) -> bool:
        owner = subject.partition(".")[0]
        return bool(_CODE.fullmatch(subject)) and owner in self.known and owner not in self.computed

    def is_a_quantity(self, subject: str) -> bool:
        return (subject in self.ordered or subject in self.computed) and not _CODE.fullmatch(subject)
