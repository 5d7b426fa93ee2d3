"""What a builder finds out once for an attempt, before it writes any prompt."""

from dataclasses import dataclass

from hiro_pipeline.builders.interface import BuildFolder
from hiro_pipeline.builders.kit import Kit
from hiro_pipeline.builders.prompts.guidance import ShownCase, example_of
from hiro_pipeline.builders.prompts.rendering import render
from hiro_pipeline.records.building import BuildTask
from hiro_pipeline.records.policy import BUILDER_KIT, Policy
from hiro_pipeline.records.redaction import Secrets

_SHOWN_CASES = 4


@dataclass(frozen=True)
class PromptContext:
    policy: Policy
    kit: Kit
    replay: tuple[ShownCase, ...]
    """Those that fail come first."""
    public: tuple[ShownCase, ...]
    """Public cases that call what the replay calls."""
    secrets: Secrets

    @classmethod
    def of(cls, task: BuildTask, build_folder: BuildFolder) -> "PromptContext":
        results = build_folder.runner.cases(build_folder.base, task.replay).results if task.replay else ()
        examples = map(example_of, task.replay, results)
        replay = sorted(examples, key=lambda example: not example.complaint)
        calls = {case.call for case in task.replay if case.call}
        replayed = [case.inputs() for case in task.replay]
        public = [case for case in task.public if case.call in calls and case.inputs() not in replayed]
        return cls(
            build_folder.runner.policy,
            Kit.read(build_folder.folder),
            tuple(replay[:_SHOWN_CASES]),
            tuple(map(example_of, public[:_SHOWN_CASES])),
            build_folder.runner.sandbox.secrets,
        )

    def render(self, template: str, task: BuildTask, room: int, **values: object) -> str:
        prompt = render(template, room, task=task, kit_folder=BUILDER_KIT, **vars(self), **values)
        return self.secrets.mask(prompt)

    def hints(self, task: BuildTask) -> list[str]:
        return self.kit.hints_for(f"{task.title}\n{task.body}")
