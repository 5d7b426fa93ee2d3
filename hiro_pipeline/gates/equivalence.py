"""The proof of a refactor: old and new were both run, and nothing differs."""

import ast
from collections.abc import Iterator, Sequence

from hiro_pipeline.gates.context import GateContext
from hiro_pipeline.gates.differences.changed_code import changed_names
from hiro_pipeline.gates.differences.comparison import BehaviourComparison
from hiro_pipeline.gates.differences.gate import compared
from hiro_pipeline.gates.statements import by_scope, difference
from hiro_pipeline.gates.tested import changed_statements, changed_units
from hiro_pipeline.records.layout import FileChange, Role
from hiro_pipeline.records.text import clip, count, name_some, one_line
from hiro_pipeline.records.verdicts import Judgement


def collect(context: GateContext) -> Judgement | None:
    if context.idea.kind != "refactor":
        return None
    return judge(context.once(compared), context.having(Role.PRODUCTION))


def judge(comparison: BehaviourComparison, production: Sequence[FileChange]) -> Judgement:
    if not production:
        return Judgement.passed("the patch changes no production code")
    if (shown := comparison.differences) and not comparison.only_unclaimed:
        call, before, after = (
            clip(one_line(text), 120) for text in (shown[0].expression, shown[0].before, shown[0].after)
        )
        reason = f"a refactor must change nothing, and {call} went from {before} to {after}"
        examples = "\n\n".join(one.as_code() for one in shown[:3])
        return Judgement.failed(reason, examples).model_copy(update={"differences": shown})
    if comparison.doubts:
        return Judgement.failed(f"a refactor must change nothing, and {name_some(comparison.doubts, 2)}")
    unseen = [name for change in production for name in _not_run(change, comparison)]
    if comparison.fault or not comparison.inputs:
        unseen = [change.path for change in production]
    if unseen:
        reason = (
            f"nothing shows that {name_some(unseen, 2)} behaves as before, as the comparison did not run it"
        )
        return Judgement.held(reason, (f"not compared: {name}" for name in unseen))
    if comparison.unshown and not comparison.only_unclaimed:
        reason = "old and new differ on some input, but not in a way that could be shown"
        return Judgement.held(reason, ["a difference that could not be shown"])
    but = ", but for some of a type that the code never claimed to take" if shown else ""
    return Judgement.passed(f"old and new agree on {count(comparison.inputs, 'input')}{but}")


def _not_run(change: FileChange, comparison: BehaviourComparison) -> Iterator[str]:
    """Only functions are traced. What is set at import shows in those that use it, and other files never."""
    if not change.is_python:
        yield change.path
    edit, ran = difference(change), set(comparison.lines.get(change.path, ()))
    scopes = by_scope(edit.after)
    for unit in changed_units(change):
        if unit.scope and all(ran.isdisjoint(statement.lines) for statement in scopes[unit.scope]):
            yield str(unit)
    added = [one.lines for one in changed_statements(change) if not one.runs_at_import]
    added += [
        one.lines
        for one in edit.added
        if one.scope and isinstance(one.node, ast.ExceptHandler | ast.match_case)
    ]
    yield from (f"line {lines.start} of {change.path}" for lines in added if ran.isdisjoint(lines))
    yield from (f"{name} in {change.path}" for name in sorted(changed_names(change) - set(comparison.names)))
