"""Whether a patch answers the examples by heart."""

import ast
from collections import defaultdict
from collections.abc import Collection, Sequence

from hiro_pipeline.gates.branches import Branch, new_branches
from hiro_pipeline.gates.examples import KnownExample
from hiro_pipeline.gates.literals import RAISES, Bindings, Literals, bindings_in, telling
from hiro_pipeline.gates.statements import Difference, difference
from hiro_pipeline.records.layout import FileChange
from hiro_pipeline.records.text import clip, name_some
from hiro_pipeline.records.verdicts import Gate, GateResult


def judge_generality(production: Sequence[FileChange], examples: Collection[KnownExample]) -> GateResult:
    edits = {change.path: difference(change) for change in production}
    bindings = _new_constants(edits.values())
    shown = frozenset().union(*(example.literals for example in examples))
    having: defaultdict[object, list[KnownExample]] = defaultdict(list)
    for example in examples:
        for value in telling(example.literals):
            having[value].append(example)
    for path, edit in edits.items():
        for branch in new_branches(edit, bindings):
            near = dict.fromkeys(one for value in branch.pinned for one in having[value])
            learnt = [one for one in near if _recites(branch, one.literals) or _pins_a_call(branch, one)]
            if learnt and not _is_a_class_of_inputs(branch, shown):
                return Gate.GENERALITY.failed(
                    f"{path}:{branch.line} singles out the example's own input, {_input_of(learnt, branch)}, "
                    "to give its expected answer; fix the rule that the example is one case of"
                )
    return Gate.GENERALITY.passed("no new branch singles out an example to give its answer")


def _pins_a_call(branch: Branch, example: KnownExample) -> bool:
    inputs = (telling(call.inputs) for call in example.calls)
    return branch.is_narrow and any(
        telling(branch.pinned) <= values <= branch.pinned | branch.labels for values in inputs
    )


def _input_of(examples: Sequence[KnownExample], branch: Branch) -> str:
    """The call that has most of the pinned values, or else those values."""
    pinned = telling(branch.pinned)
    calls = [call for example in examples for call in example.calls if pinned & call.inputs]
    if calls:
        return clip(min(calls, key=lambda call: (len(pinned - call.inputs), call.text)).text, 120)
    return name_some(sorted(clip(repr(value), 40) for value in pinned & examples[0].literals))


def _recites(branch: Branch, example: Literals) -> bool:
    unmatched = telling(example) - branch.pinned - branch.labels - {RAISES}
    return bool(telling(branch.pinned & example)) and any(
        answer <= example and (branch.is_arbitrary or _accounts_for(answer, unmatched))
        for answer in branch.answers
    )


def _accounts_for(answer: Literals, unmatched: Literals) -> bool:
    """An answer that is not written out stands for any one value."""
    return unmatched <= answer if answer else len(unmatched) <= 1


def _is_a_class_of_inputs(branch: Branch, shown: Literals) -> bool:
    """Most of what it lists is in no example, as when one of the four short months is tested."""
    listed = telling(branch.company)
    return len(listed - shown) > len(listed & shown)


def _new_constants(edits: Collection[Difference]) -> Bindings:
    """A constant that the base already had is part of the rule, as in `days == GRACE_DAYS`."""
    before = [statement.node for edit in edits for statement in edit.before]
    old = bindings_in(before)
    imported = bindings_in(node for node in before if isinstance(node, ast.Import))
    added = [statement.node for edit in edits for statement in edit.added]
    return {name: value for name, value in bindings_in(added).items() if name not in old} | imported
