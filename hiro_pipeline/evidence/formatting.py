"""Running the target's formatter over what a builder or the harness wrote."""

from dataclasses import replace

from hiro_pipeline.domain.changes import FileChange
from hiro_pipeline.execution.lab import Lab
from hiro_pipeline.execution.trees import Tree


def formatted(lab: Lab, base: Tree, changes: tuple[FileChange, ...]) -> tuple[FileChange, ...]:
    """Only the changed Python files are read back, so a formatter cannot widen the patch."""
    command = lab.policy.builder.format
    paths = [change.path for change in changes if change.is_python and change.after]
    if not (command and paths):
        return changes
    with lab.sandbox.room(base.changed(changes)) as room:
        # Its exit code is no guide: some formatters fail in order to say that they changed a file.
        room.run_tool([*command, *paths], lab.policy.suites.timeout_seconds)
        texts = {path: room.read(f"tree/{path}") for path in paths}
    results = (replace(change, after=texts.get(change.path) or change.after) for change in changes)
    return tuple(new for new in results if (new.before, new.mode_before) != (new.after, new.mode_after))
