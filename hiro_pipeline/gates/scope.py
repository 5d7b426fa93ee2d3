"""Whether a patch stays where it may."""

import ast
from collections import Counter
from collections.abc import Sequence
from pathlib import PurePosixPath
from sys import stdlib_module_names

from hiro_pipeline.gates.context import GateContext
from hiro_pipeline.gates.names import assigned_in
from hiro_pipeline.records.layout import EXECUTABLE, REGULAR, FileChange, Layout, Role
from hiro_pipeline.records.policy import BUILDER_KIT, Policy
from hiro_pipeline.records.syntax import module_of
from hiro_pipeline.records.text import count, name_some, one_line
from hiro_pipeline.records.verdicts import Judgement

_LONGEST_LINE = 200
_NEEDED_TO_TEST = stdlib_module_names | {"pytest", "pluggy", "iniconfig", "packaging", "pygments"}


def collect(context: GateContext) -> Judgement:
    import_paths = context.runner.sandbox.import_paths
    return judge_scope(
        context.whole_patch, context.policy, import_paths, repair=context.repair, supplied=not context.built
    )


def judge_scope(
    changes: Sequence[FileChange],
    policy: Policy,
    import_paths: Sequence[str],
    *,
    repair: bool = False,
    supplied: bool = False,
) -> Judgement:
    """A builder can be told to keep within the rules. Whoever `supplied` a patch may have had good reason."""
    if not changes:
        return Judgement.failed("the patch changes nothing")
    layout = Layout(policy)
    configuration = {change.path for change in changes if supplied and layout.is_configuration(change)}
    objections = [
        f"{one_line(change.path)} {objection}"
        for change in changes
        if (
            objection := _irregularity(change)
            or (repair and _outside_the_kit(change))
            or (not repair and change.path not in configuration and _trespass(change, layout, import_paths))
        )
    ]
    if objections:
        allowed = [BUILDER_KIT] if repair else [*policy.target.editable, *policy.target.tests, "prose"]
        detail = "\n".join([*objections, f"A patch may change: {', '.join(allowed)}"])
        return Judgement.failed(name_some(objections), detail)
    lines, limit = sum(map(_size, changes)), policy.evidence.max_patch_lines
    reason = f"changes {count(lines, 'line')} in {count(len(changes), 'file')}; limit {limit}"
    size = Judgement.within(lines, limit, reason)
    doubts = {
        f"configuration: {path}": f"its change to {path} was left out of the runs"
        for path in sorted(configuration)
    }
    if supplied and size.blocks:
        doubts["over the size limit"] = f"it {reason}"
    if not doubts:
        return size
    held = Judgement.held(name_some(doubts.values()), doubts)
    return held.model_copy(update={"measured": size.measured, "limit": limit})


def _irregularity(change: FileChange) -> str:
    parts = change.path.split("/")
    if {"", ".", ".."} & set(parts) or "\\" in change.path or not change.path.isprintable():
        return "is not a plain path inside the repository"
    sides = ((change.before, change.mode_before), (change.after, change.mode_after))
    if any(content is not None and mode not in (REGULAR, EXECUTABLE) for content, mode in sides):
        return "is a link or a submodule"
    return ""


def _outside_the_kit(change: FileChange) -> str:
    is_inside = change.path.startswith(f"{BUILDER_KIT}/") and "/.git" not in change.path.lower()
    return "" if is_inside else "is outside the builder kit, which is all that a repair may change"


def _trespass(change: FileChange, layout: Layout, import_paths: Sequence[str]) -> str:
    role = layout.role_of(change)
    if role is Role.PROTECTED:
        return "is protected: it bears on how patches are built, tested or installed"
    if role is Role.OUTSIDE:
        return "is not editable"
    if hidden := _hidden_module(change, import_paths):
        return f"would be imported in place of the module {hidden}"
    if role is Role.TEST and change.is_python and (hooks := _hooks(change.after) - _hooks(change.before)):
        return f"defines {min(hooks)}, which configures pytest as a conftest.py would"
    return ""


def _hidden_module(change: FileChange, import_paths: Sequence[str]) -> str:
    if change.before is not None or not change.is_python:
        return ""
    file = PurePosixPath(change.path)
    module = file.parent if file.name == "__init__.py" else file.with_suffix("")
    return module.name if str(module.parent) in import_paths and module.name in _NEEDED_TO_TEST else ""


def _hooks(source: bytes | None) -> set[str]:
    module = module_of(source)
    names = {node.name for node in module.body if isinstance(node, ast.FunctionDef)}
    names |= assigned_in(module.body) & {"pytest_plugins"}
    # That one hook is an ordinary way for a module to parametrize its own tests.
    return {name for name in names if name.startswith("pytest_")} - {"pytest_generate_tests"}


def _size(change: FileChange) -> int:
    """Lines added and removed. A very long line counts as several, so that nothing hides in one."""
    lines = Counter((change.after or b"").splitlines())
    lines.subtract((change.before or b"").splitlines())
    return sum(abs(times) * (1 + len(line) // _LONGEST_LINE) for line, times in lines.items())
