"""Telling one more entry in the base's list of cases from a new special case."""

import ast
from collections.abc import Iterable

from hiro_pipeline.gates.literals import Literals, telling
from hiro_pipeline.gates.pins import pins_of
from hiro_pipeline.gates.quantities import Usage
from hiro_pipeline.gates.statements import Difference, Statement


def extends_a_table(statement: Statement, edit: Difference, usage: Usage) -> bool:
    """Where the base already lists cases one by one, the honest fix is one more, or a corrected one."""
    neighbours = [old for old in edit.before if old.scope == statement.scope]
    if isinstance(statement.node, ast.match_case):
        return any(isinstance(old.node, ast.match_case) for old in neighbours)
    if keys := _keys(statement):
        return any(keys & _keys(old) for old in edit.removed)
    listed = _cases_in(node for old in neighbours for node in old.expressions)
    corrected = _cases_in(node for old in edit.removed if old in neighbours for node in old.expressions)
    subjects = _cases_in(statement.expressions)
    # One exception to a rule about a quantity is not yet a table.
    return bool(subjects) and all(
        subject in corrected or len(listed.get(subject, ())) > usage.is_a_quantity(subject)
        for subject in subjects
    )


def _keys(statement: Statement) -> set[str]:
    tables = [node for node in statement.expressions if isinstance(node, ast.Dict)]
    return {ast.dump(key) for table in tables for key in table.keys if key}


def _cases_in(nodes: Iterable[ast.AST]) -> dict[str, Literals]:
    """The expressions that are compared with particular values, and those values."""
    cases: dict[str, Literals] = {}
    for node in nodes:
        if isinstance(node, ast.Compare) and (values := pins_of(node, {})):
            subject = ast.unparse(node.left)
            cases[subject] = cases.get(subject, frozenset()) | values
    return {subject: values for subject, values in cases.items() if telling(values)}
