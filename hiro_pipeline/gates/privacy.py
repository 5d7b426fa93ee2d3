"""Would the patch put a credential, or a private idea's input, into a commit?"""

import ast
from collections.abc import Callable, Collection, Sequence

from hiro_pipeline.gates.context import GateContext
from hiro_pipeline.records.layout import FileChange
from hiro_pipeline.records.privacy import may_be_a_label, private_inputs
from hiro_pipeline.records.redaction import Redaction
from hiro_pipeline.records.syntax import parse
from hiro_pipeline.records.text import name_some
from hiro_pipeline.records.verdicts import Judgement


def collect(context: GateContext) -> Judgement:
    credentials, inputs = context.runner.sandbox.secrets.credentials, private_inputs(context.idea)
    return judge_privacy(context.whole_patch, credentials, inputs, context.base.holding)


def judge_privacy(
    changes: Sequence[FileChange],
    credentials: Redaction,
    inputs: Redaction,
    in_the_base: Callable[[Collection[str]], set[str]],
) -> Judgement:
    """`in_the_base` gives those of some inputs that are committed already, and so are nobody's secret."""
    added = {change.path: _added_text(change) for change in changes}
    leaked = {path: found for path, text in added.items() if (found := credentials.found_in(text))}
    if leaked:
        names = sorted({credentials.names[value] for values in leaked.values() for value in values})
        where = credentials.mask(name_some(leaked))
        return Judgement.failed(f"the patch holds the value of {name_some(names)}, in {where}")
    quoted = {path: inputs.found_in(text) for path, text in added.items()}
    known = in_the_base(set().union(*quoted.values())) if any(quoted.values()) else set()
    quoted = {path: values - known for path, values in quoted.items()}
    if paths := [change.path for change in changes if quoted[change.path] - _labels_in(change)]:
        places = ["a file's name" if inputs.found_in(path) - known else path for path in paths]
        return Judgement.failed(
            f"the patch quotes an input of this private idea, in {name_some(places)}; use made-up values"
        )
    if paths := [inputs.mask(path) for path, values in quoted.items() if values]:
        reason = f"the code in {name_some(paths)} names a value of this private idea, which `--reveal` shows"
        return Judgement.held(reason, (f"a private value in {path}" for path in paths))
    return Judgement.passed("the patch holds no known credential and no private input")


def _labels_in(change: FileChange) -> set[str]:
    """A fix may have to name a status or a time zone, and only a person can tell that from a surname."""
    module = parse(change.after) if change.is_python else None
    values = (node.value for node in ast.walk(module) if isinstance(node, ast.Constant)) if module else ()
    return {value for value in values if isinstance(value, str) and may_be_a_label(value)}


def _added_text(change: FileChange) -> str:
    old = set((change.before or b"").splitlines())
    new = b"\n".join(line for line in (change.after or b"").splitlines() if line not in old)
    return f"{change.path if change.before is None else ''}\n{new.decode(errors='replace')}"
