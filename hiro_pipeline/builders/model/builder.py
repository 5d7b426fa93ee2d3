"""One try: ask for edits, apply them, and write them if they all apply."""

from dataclasses import replace
from pathlib import Path

from hiro_pipeline.builders.edits.draft import EditedFiles
from hiro_pipeline.builders.interface import Builder, BuildFolder, Unusable
from hiro_pipeline.builders.model.answers import Answer, read_answer
from hiro_pipeline.builders.model.client import Client
from hiro_pipeline.builders.model.prompter import AnswerPart, Prompter, Question
from hiro_pipeline.builders.model.unasked import UnaskedEdits
from hiro_pipeline.builders.templates.builder import quick_search
from hiro_pipeline.records.building import BuildTask, Proposal
from hiro_pipeline.records.layout import Layout, Role
from hiro_pipeline.records.policy import BuilderPolicy
from hiro_pipeline.records.verdicts import Obstacle

_FOLLOW_UPS = 2
_MOST_WISHES = 6
_PART_OF_THE_FIX = (Role.PRODUCTION, Role.PROSE)
_MISSES = {
    Obstacle.STALE_ANCHOR,
    Obstacle.DUPLICATE_CREATION,
    Obstacle.MALFORMED_PLAN,
    Obstacle.EMPTY_PLAN,
    Obstacle.CUT_OFF,
    Obstacle.CONTEXT_OVERFLOW,
}


class ModelBuilder(Builder):
    def __init__(self, policy: BuilderPolicy) -> None:
        self._policy, self._client = policy, Client(policy)
        self._prompter: Prompter | None = None
        self._untested_fix: Answer | None = None
        self._searched: str | None = None

    def check(self, root: Path) -> str:
        policy, client = self._policy, self._client
        client.greet()
        is_known = client.reported_window or policy.context_tokens
        caveat = "" if is_known else " (assumed: the server does not tell, so set builder.context_tokens)"
        return f"{policy.model} answers, with a context of {client.window.tokens} tokens{caveat}"

    def propose(self, task: BuildTask, build_folder: BuildFolder) -> Proposal:
        if self._policy.search_first and not task.tries and (found := quick_search(task, build_folder)):
            self._searched = found.searched
            if not found.obstacle:
                return found
        self._client.say = build_folder.say
        layout, window = build_folder.runner.layout, self._client.window
        for fit in filter(None, (reflection.fit for reflection in task.reflections)):
            window.recall(fit)
        self._prompter = self._prompter or Prompter.of(task, build_folder)
        self._client.exchanges.clear()
        try:
            answer, draft = self._draft(self._prompter, task, EditedFiles(build_folder.folder), layout)
        except Unusable as unusable:
            return self._proposal(str(unusable), unusable.obstacle)
        draft.write()
        return self._proposal(answer.summary or task.title).model_copy(update={"inputs": answer.inputs})

    def _proposal(self, summary: str, obstacle: Obstacle | None = None) -> Proposal:
        exchanges, fit = tuple(self._client.exchanges), self._client.window.fit
        return Proposal(
            summary=summary, obstacle=obstacle, exchanges=exchanges, fit=fit, searched=self._searched
        )

    def _draft(
        self, prompter: Prompter, task: BuildTask, draft: EditedFiles, layout: Layout
    ) -> tuple[Answer, EditedFiles]:
        # A fix that never got its test has not been judged, so it is not asked for again straight away.
        kept, self._untested_fix = self._untested_fix, None
        is_plain = _has_missed(task) or self._client.is_small
        step = AnswerPart.FIX if is_plain else AnswerPart.WHOLE
        answer = kept or self._ask(prompter, Question(task, step, is_plain=is_plain), draft)
        draft = draft.applying(answer.edits)
        if not draft.changed:
            raise Unusable(Obstacle.EMPTY_PLAN, "The edits changed nothing: the new text was the old text.")
        roles = {draft.role(path, layout) for path in draft.changed}
        if task.needs_test and Role.PRODUCTION in roles and Role.TEST not in roles:
            self._untested_fix = None if kept else answer
            test = self._ask(
                prompter, Question(task, AnswerPart.TEST, fix=draft.diff(), is_plain=is_plain), draft
            )
            # Models tend to give the fix again, which would miss, or double a changelog's entry.
            draft = draft.applying(
                [edit for edit in test.edits if draft.role(edit.path, layout) not in _PART_OF_THE_FIX]
            )
            self._untested_fix = None
        return answer, draft

    def _ask(self, prompter: Prompter, question: Question, draft: EditedFiles) -> Answer:
        """Each follow-up is a fresh prompt, because a conversation would outgrow the window."""
        for follow_ups_left in reversed(range(_FOLLOW_UPS + 1)):
            question = replace(question, may_ask=follow_ups_left > 0)
            prompt = prompter.write(question, self._client.window.prompt_bytes)
            text = self._client.ask(prompt.text, wants_one_block=prompt.is_plain)
            answer = read_answer(
                text, UnaskedEdits(draft, prompter.index, prompt.shown, prompter.test_file(question))
            )
            if answer.edits:
                return answer
            prompter.wishes = list(dict.fromkeys([*answer.wanted, *prompter.wishes]))[:_MOST_WISHES]
        raise Unusable(Obstacle.EMPTY_PLAN, "The answers only asked for code, and made no edit.")


def _has_missed(task: BuildTask) -> bool:
    obstacles = {earlier.proposal.obstacle for earlier in task.tries}
    obstacles |= {reflection.failure.obstacle for reflection in task.reflections[-1:]}
    return bool(obstacles & _MISSES)
