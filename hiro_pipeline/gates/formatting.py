"""Running the target's formatter over what a builder or Hiro wrote."""

from dataclasses import replace

from hiro_pipeline.records.layout import FileChange
from hiro_pipeline.sandbox.folders import Tree
from hiro_pipeline.sandbox.runner import Runner


def formatted(runner: Runner, base: Tree, changes: tuple[FileChange, ...]) -> tuple[FileChange, ...]:
    """Only the changed Python files are read back, so a formatter cannot widen the patch."""
    command = runner.policy.builder.format
    paths = [change.path for change in changes if change.is_python and change.after]
    if not (command and paths):
        return changes
    with runner.sandbox.source_folder(base.changed(changes)) as run_folder:
        # Its exit code is no guide: some formatters fail in order to say that they changed a file.
        run_folder.run_tool([*command, *paths], runner.policy.suites.timeout_seconds)
        texts = {path: run_folder.read(f"tree/{path}") for path in paths}
    results = (replace(change, after=texts.get(change.path) or change.after) for change in changes)
    return tuple(new for new in results if (new.before, new.mode_before) != (new.after, new.mode_after))
