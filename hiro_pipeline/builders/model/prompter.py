"""Writing one request to a model, within the room that there is."""

from dataclasses import dataclass, field
from enum import StrEnum, auto
from itertools import chain, zip_longest

from hiro_pipeline.builders.context.passages import Index
from hiro_pipeline.builders.context.ranking import Clues, Executed, lines_run_by
from hiro_pipeline.builders.context.selection import Context, select
from hiro_pipeline.builders.interface import BuildFolder
from hiro_pipeline.builders.prompts.context import PromptContext
from hiro_pipeline.records.building import BuildTask
from hiro_pipeline.records.text import clip

_HEADINGS_BYTES = 100
_CLUE_CHARACTERS = 8000


class AnswerPart(StrEnum):
    WHOLE = auto()
    FIX = auto()
    TEST = auto()


@dataclass(frozen=True)
class Question:
    task: BuildTask
    step: AnswerPart = AnswerPart.WHOLE
    fix: str = ""
    """The diff that a test is wanted for."""
    may_ask: bool = True

    @property
    def test_share(self) -> float:
        return {AnswerPart.WHOLE: 0.25 * self.task.needs_test, AnswerPart.FIX: 0, AnswerPart.TEST: 0.45}[
            self.step
        ]


@dataclass
class Prompter:
    context: PromptContext
    index: Index
    executed: Executed = field(default_factory=dict)
    wishes: list[str] = field(default_factory=list)
    """The code that the model has asked to see in this attempt, the latest first."""

    @classmethod
    def of(cls, task: BuildTask, build_folder: BuildFolder) -> "Prompter":
        context = PromptContext.of(task, build_folder)
        failing = [example.case for example in context.replay if example.complaint]
        index = Index.of(build_folder.folder, build_folder.runner.layout, withheld=set(build_folder.carried))
        return cls(context, index, lines_run_by(failing, build_folder))

    def write(self, question: Question, room: int) -> str:
        """A prompt of at most `room` bytes."""
        # A long report or history is shortened until the code has a fair part of the room.
        scale = room
        while (left := room - self._size_without_code(question, scale)) < room * 0.35 and scale > 500:
            scale = scale * 4 // 5
        found = [self.index.look_up(wish) for wish in [*self.wishes, *self.context.hints(question.task)]]
        # In turns, so that one large class does not crowd out the other wishes.
        wanted = [passage for passage in chain(*zip_longest(*found)) if passage]
        room_for_code = max(left - _HEADINGS_BYTES, 0) // (3 if question.task.repair else 1)
        context = select(
            self.index, self._clues(question), wanted, room_for_code, test_share=question.test_share
        )
        return self._render(question, scale, context)

    def _size_without_code(self, question: Question, scale: int) -> int:
        return len(self._render(question, scale, Context()).encode())

    def _render(self, question: Question, scale: int, context: Context) -> str:
        unknown = [wish for wish in self.wishes if not self.index.look_up(wish)]
        return self.context.render("request", room=scale, context=context, unknown=unknown, **vars(question))

    def _clues(self, question: Question) -> Clues:
        task = question.task
        texts = [task.title, task.body, *task.notes]
        for example in self.context.replay:
            texts += [example.setup, example.call, example.complaint, example.traceback]
        gates = [gate for last in task.tries[-1:] if last.diff for gate in last.gates if gate.blocks]
        feedback = [f"{gate.reason}\n{gate.detail}" for gate in gates]
        feedback += [f"{last.failure.reason}\n{last.failure.detail}" for last in task.reflections[-1:]]
        report = "\n".join(clip(text, _CLUE_CHARACTERS) for text in texts)
        return Clues(report, "\n".join(feedback), self.executed)
