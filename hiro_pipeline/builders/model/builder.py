"""One try: ask for edits, apply them, and write them if they all apply."""

from dataclasses import replace

from hiro_pipeline.builders.edits.draft import Draft
from hiro_pipeline.builders.interface import Workshop
from hiro_pipeline.builders.model.answers import Answer, parse_answer
from hiro_pipeline.builders.model.client import Client
from hiro_pipeline.builders.model.prompter import Prompter, Question, Step
from hiro_pipeline.builders.unusable import Unusable
from hiro_pipeline.domain.building import Brief, Proposal
from hiro_pipeline.domain.layout import Layout, Role
from hiro_pipeline.domain.policy import BuilderPolicy
from hiro_pipeline.domain.verdicts import Obstacle

_FOLLOW_UPS = 2
_MOST_WISHES = 6
_PART_OF_THE_FIX = (Role.PRODUCTION, Role.PROSE)
_TOO_MUCH_AT_ONCE = {
    Obstacle.MALFORMED_PLAN,
    Obstacle.EMPTY_PLAN,
    Obstacle.CUT_OFF,
    Obstacle.CONTEXT_OVERFLOW,
}


class ModelBuilder:
    def __init__(self, policy: BuilderPolicy) -> None:
        self._client = Client(policy)
        self._prompter: Prompter | None = None
        self._untested_fix: Answer | None = None

    def propose(self, brief: Brief, workshop: Workshop) -> Proposal:
        layout, window = workshop.lab.layout, self._client.window
        for fit in filter(None, (reflection.fit for reflection in brief.reflections)):
            window.recall(fit)
        self._prompter = self._prompter or Prompter.of(brief, workshop)
        self._client.exchanges.clear()
        try:
            summary, draft = self._draft(self._prompter, brief, Draft(workshop.folder), layout)
        except Unusable as unusable:
            return self._proposal(str(unusable), unusable.obstacle)
        draft.write()
        return self._proposal(summary)

    def _proposal(self, summary: str, obstacle: Obstacle | None = None) -> Proposal:
        exchanges, fit = tuple(self._client.exchanges), self._client.window.fit
        return Proposal(summary=summary, obstacle=obstacle, exchanges=exchanges, fit=fit)

    def _draft(self, prompter: Prompter, brief: Brief, draft: Draft, layout: Layout) -> tuple[str, Draft]:
        # A fix that never got its test has not been judged, so it is not asked for again straight away.
        kept, self._untested_fix = self._untested_fix, None
        step = Step.FIX if _was_too_much(brief) else Step.WHOLE
        answer = kept or self._ask(prompter, Question(brief, step))
        draft = draft.applying(answer.edits)
        if not draft.changed:
            raise Unusable(Obstacle.EMPTY_PLAN, "The edits changed nothing: the new text was the old text.")
        roles = {draft.role(path, layout) for path in draft.changed}
        if brief.needs_test and Role.PRODUCTION in roles and Role.TEST not in roles:
            self._untested_fix = None if kept else answer
            test = self._ask(prompter, Question(brief, Step.TEST, fix=draft.diff()))
            # Models tend to give the fix again, which would miss, or double a changelog's entry.
            draft = draft.applying(
                [edit for edit in test.edits if draft.role(edit.path, layout) not in _PART_OF_THE_FIX]
            )
            self._untested_fix = None
        return answer.summary or brief.title, draft

    def _ask(self, prompter: Prompter, question: Question) -> Answer:
        """Each follow-up is a fresh prompt, because a conversation would outgrow the window."""
        for follow_ups_left in reversed(range(_FOLLOW_UPS + 1)):
            question = replace(question, may_ask=follow_ups_left > 0)
            prompt = prompter.write(question, self._client.window.prompt_bytes)
            answer = parse_answer(self._client.ask(prompt))
            if answer.edits:
                return answer
            prompter.wishes = list(dict.fromkeys([*answer.wanted, *prompter.wishes]))[:_MOST_WISHES]
        raise Unusable(Obstacle.EMPTY_PLAN, "The answers only asked for code, and made no edit.")


def _was_too_much(brief: Brief) -> bool:
    obstacles = {earlier.proposal.obstacle for earlier in brief.tries}
    obstacles |= {reflection.failure.obstacle for reflection in brief.reflections[-1:]}
    return bool(obstacles & _TOO_MUCH_AT_ONCE)
