"""Writing one request to a model, within the room that there is."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from enum import StrEnum, auto

from hiro_pipeline.builders.context.passages import Index, Passage
from hiro_pipeline.builders.context.ranking import Clues, Executed, lines_run_by
from hiro_pipeline.builders.context.selection import Context, example_test, select, suspects
from hiro_pipeline.builders.interface import BuildFolder
from hiro_pipeline.builders.prompts.context import PromptContext
from hiro_pipeline.records.building import BuildTask
from hiro_pipeline.records.text import clip
from hiro_pipeline.records.turns import round_robin
from hiro_pipeline.records.verdicts import Obstacle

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
    is_plain: bool = False
    """Ask only for a function in a code block, if there is one to ask about."""

    @property
    def test_share(self) -> float:
        return {AnswerPart.WHOLE: 0.25 * self.task.needs_test, AnswerPart.FIX: 0, AnswerPart.TEST: 0.45}[
            self.step
        ]


@dataclass(frozen=True)
class Prompt:
    text: str
    shown: Sequence[Passage]
    is_plain: bool = False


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

    def write(self, question: Question, room: int) -> Prompt:
        """A prompt of at most `room` bytes."""
        return (question.is_plain and self._plain(question, room)) or self._full(question, room)

    def test_file(self, question: Question) -> str | None:
        """Where a new test goes if the model does not say."""
        example = example_test(self.index, self._clues(question)) if question.task.needs_test else None
        return example.path if example else None

    def _plain(self, question: Question, room: int) -> Prompt | None:
        task, clues = question.task, self._clues(question)
        passages = [] if task.repair else suspects(self.index, clues, self._wanted(task), room // 2)
        if question.step is AnswerPart.TEST:
            example = example_test(self.index, clues)
            passages = [*passages[:1], example] if passages and example else []
        values = {"passages": passages, "step": question.step, "failure": _last_failure(task)}
        text = self.context.render("plain", task, room * 2 // 3, **values)
        return Prompt(text, passages, is_plain=True) if passages and len(text.encode()) <= room else None

    def _wanted(self, task: BuildTask) -> list[Passage]:
        found = [self.index.look_up(wish) for wish in [*self.wishes, *self.context.hints(task)]]
        # In turns, so that one large class does not crowd out the other wishes.
        return list(round_robin(found))

    def _full(self, question: Question, room: int) -> Prompt:
        # A long report or history is shortened until the code has a fair part of the room.
        scale = room
        while (left := room - self._size_without_code(question, scale)) < room * 0.35 and scale > 500:
            scale = scale * 4 // 5
        wanted = self._wanted(question.task)
        room_for_code = max(left - _HEADINGS_BYTES, 0) // (3 if question.task.repair else 1)
        context = select(
            self.index, self._clues(question), wanted, room_for_code, test_share=question.test_share
        )
        return Prompt(self._render(question, scale, context), context.passages)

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


def _last_failure(task: BuildTask) -> str:
    """Only what bears on the code: a word on the format would distract from the plain question."""
    for last in task.tries[-1:]:
        if last.proposal.obstacle is Obstacle.STALE_ANCHOR:
            return last.proposal.summary
        return " ".join(gate.reason for gate in last.gates if gate.blocks and last.diff)
    return "".join(last.failure.reason for last in task.reflections[-1:] if last.patch_excerpt)
