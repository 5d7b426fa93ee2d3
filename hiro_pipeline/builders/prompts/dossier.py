"""What a builder finds out once for an attempt, before it writes any prompt."""

from dataclasses import dataclass

from hiro_pipeline.builders.interface import Workshop
from hiro_pipeline.builders.kit import Kit
from hiro_pipeline.builders.prompts.guidance import Example, example_of
from hiro_pipeline.builders.prompts.rendering import render
from hiro_pipeline.domain.building import Brief
from hiro_pipeline.domain.policy import BUILDER_KIT, Policy
from hiro_pipeline.domain.secrets import Secrets

_SHOWN_CASES = 4


@dataclass(frozen=True)
class Dossier:
    policy: Policy
    kit: Kit
    replay: tuple[Example, ...]
    """Those that fail come first."""
    public: tuple[Example, ...]
    """Public cases that call what the replay calls."""
    secrets: Secrets

    @classmethod
    def of(cls, brief: Brief, workshop: Workshop) -> "Dossier":
        results = workshop.lab.cases(workshop.base, brief.replay).results if brief.replay else ()
        examples = map(example_of, brief.replay, results)
        replay = sorted(examples, key=lambda example: not example.complaint)
        calls = {case.call for case in brief.replay if case.call}
        replayed = [case.inputs() for case in brief.replay]
        public = [case for case in brief.public if case.call in calls and case.inputs() not in replayed]
        return cls(
            workshop.lab.policy,
            Kit.read(workshop.folder),
            tuple(replay[:_SHOWN_CASES]),
            tuple(map(example_of, public[:_SHOWN_CASES])),
            workshop.lab.sandbox.secrets,
        )

    def render(self, template: str, brief: Brief, room: int, **values: object) -> str:
        prompt = render(template, room, brief=brief, kit_folder=BUILDER_KIT, **vars(self), **values)
        return self.secrets.mask(prompt)

    def hints(self, brief: Brief) -> list[str]:
        return self.kit.hints_for(f"{brief.title}\n{brief.body}")
