"""Telling one more entry in the base's list of cases from a new special case."""

import ast
from collections.abc import Iterable, Sequence, Set
from dataclasses import dataclass
from typing import Self

from hiro_pipeline.gates.literals import telling
from hiro_pipeline.gates.pins import pins_of
from hiro_pipeline.gates.quantities import Usage
from hiro_pipeline.gates.statements import Statement


@dataclass(frozen=True)
class Tables:
    """The cases that one function of the base lists one by one."""

    has_a_match: bool
    listed: dict[str, set[object]]
    corrected: dict[str, set[object]]
    keys: Set[str]
    """Those of the dictionaries that the patch replaces."""

    @classmethod
    def among(cls, before: Sequence[Statement], removed: Sequence[Statement], keys: Set[str]) -> Self:
        listed, corrected = (
            _cases_in(node for old in side for node in old.expressions) for side in (before, removed)
        )
        return cls(any(isinstance(old.node, ast.match_case) for old in before), listed, corrected, keys)

    def are_extended_by(self, statement: Statement, usage: Usage) -> bool:
        """There the honest fix is one more case, or a corrected one."""
        if isinstance(statement.node, ast.match_case):
            return self.has_a_match
        if keys := keys_in(statement):
            return any(key in self.keys for key in keys)
        subjects = _cases_in(statement.expressions)
        # One exception to a rule about a quantity is not yet a table.
        return bool(subjects) and all(
            subject in self.corrected or len(self.listed.get(subject, ())) > usage.is_a_quantity(subject)
            for subject in subjects
        )


def keys_in(statement: Statement) -> set[str]:
    tables = [node for node in statement.expressions if isinstance(node, ast.Dict)]
    return {ast.dump(key) for table in tables for key in table.keys if key}


def _cases_in(nodes: Iterable[ast.AST]) -> dict[str, set[object]]:
    """The expressions that are compared with particular values, and those values."""
    cases: dict[str, set[object]] = {}
    for node in nodes:
        if isinstance(node, ast.Compare) and (values := pins_of(node, {})):
            cases.setdefault(ast.unparse(node.left), set()).update(values)
    return {subject: values for subject, values in cases.items() if telling(frozenset(values))}
