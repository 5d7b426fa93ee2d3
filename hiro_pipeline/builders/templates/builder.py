"""The `templates` builder."""

import time
from pathlib import Path

from hiro_pipeline.builders.interface import Builder, BuildFolder
from hiro_pipeline.builders.templates.baseline import Baseline
from hiro_pipeline.builders.templates.edit_runner import EditRunner
from hiro_pipeline.builders.templates.search import Search
from hiro_pipeline.gates.statements import edit_digest
from hiro_pipeline.records.building import BuildTask, Proposal
from hiro_pipeline.records.policy import BuilderPolicy
from hiro_pipeline.records.record import sha256
from hiro_pipeline.records.text import count
from hiro_pipeline.records.verdicts import Obstacle


class TemplatesBuilder(Builder):
    def __init__(self, policy: BuilderPolicy) -> None:
        """The search reads its limits from the runner."""

    def check(self, root: Path) -> str:
        return "the built-in search needs no model"

    def propose(self, task: BuildTask, build_folder: BuildFolder) -> Proposal:
        if reason := _why_not_to_search(task):
            return Proposal(summary=reason, obstacle=Obstacle.GAVE_UP)
        inputs = _digest_of_inputs(task, build_folder)
        for earlier in task.reflections:
            if earlier.searched == inputs:
                summary = (
                    f"nothing has changed since attempt {earlier.attempt}, when {earlier.failure.reason}"
                )
                return Proposal(summary=summary, obstacle=earlier.failure.obstacle)
        return _search(inputs, task, build_folder)


def _search(inputs: str, task: BuildTask, build_folder: BuildFolder) -> Proposal:
    edit_runner = EditRunner(
        build_folder, time.monotonic() + build_folder.runner.policy.builder.timeout_seconds
    )
    baseline = Baseline.measure(edit_runner, task)
    if not any(known.result.coverage for known in baseline.failing):
        return _fruitless(
            inputs, edit_runner, "saw no failing case of the replay run a line that may be edited"
        )
    search = Search(edit_runner, baseline)
    spent = task.spent_meanings | {earlier.meaning for earlier in task.tries if earlier.meaning}
    for edit in search.fitting_edits():
        if edit_digest([edit.change()]) not in spent and search.regression.survives(edit):
            (build_folder.folder / edit.source.path).write_bytes(edit.change().after or b"")
            return Proposal(summary=str(edit))
    return _fruitless(inputs, edit_runner, f"found no fix among {count(search.tried, 'small edit')}")


def _fruitless(inputs: str, edit_runner: EditRunner, finding: str) -> Proposal:
    obstacle = Obstacle.GAVE_UP
    if not edit_runner.seconds_left:
        obstacle, finding = Obstacle.BUILDER_TIMEOUT, "found no fix within builder.timeout_seconds"
    return Proposal(summary=f"the built-in search {finding}", obstacle=obstacle, searched=inputs)


def _why_not_to_search(task: BuildTask) -> str | None:
    if task.repair:
        return "the built-in search cannot write a builder kit"
    if not task.replay:
        return "the built-in search needs a replay: it cannot work from words alone"
    return None


def _digest_of_inputs(task: BuildTask, build_folder: BuildFolder) -> str:
    """Searches with equal inputs try the same edits on the same cases. The policy is one of the files."""
    files = [
        f"{path!r} {sha256(content)}" for path, content in build_folder.base.read(lambda _: True).items()
    ]
    cases = [case.digest() for case in (*task.replay, *task.public)]
    return sha256(" ".join(files + cases))[:8]
