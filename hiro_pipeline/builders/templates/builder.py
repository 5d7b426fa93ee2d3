"""The `templates` builder."""

import time

from hiro_pipeline.builders.interface import Workshop
from hiro_pipeline.builders.templates.baseline import Baseline
from hiro_pipeline.builders.templates.search import Search
from hiro_pipeline.builders.templates.source import Edit
from hiro_pipeline.builders.templates.trials import Trials
from hiro_pipeline.domain.building import Brief, Proposal, Strategy
from hiro_pipeline.domain.text import count
from hiro_pipeline.domain.verdicts import Obstacle
from hiro_pipeline.gates.meaning import meaning_of


class TemplatesBuilder:
    def propose(self, brief: Brief, workshop: Workshop) -> Proposal:
        if reason := _why_not_to_search(brief):
            return _give_up(reason)
        trials = Trials(workshop, time.monotonic() + workshop.lab.policy.builder.timeout_seconds)
        baseline = Baseline.measure(trials, brief)
        if not any(known.result.footprints for known in baseline.failing):
            return _give_up("no failing case of the replay runs a line that may be edited")
        search = Search(trials, baseline)
        spent = brief.spent_meanings | {earlier.meaning for earlier in brief.tries if earlier.meaning}
        for rivals in search.rivals():
            for behaviour in rivals:
                for edit in behaviour.edits:
                    if meaning_of([edit.change()]) not in spent and search.regression.survives(edit):
                        return _hand_in(edit, workshop)
        return _give_up(f"none of {count(search.tried, 'small edit')} fits the cases")


def _why_not_to_search(brief: Brief) -> str | None:
    if brief.repair:
        return "the templates builder cannot write a builder kit"
    if not brief.replay:
        return "the templates builder needs a replay: it cannot work from words alone"
    last = brief.reflections[-1].failure if brief.reflections else None
    if last and last.obstacle is Obstacle.GAVE_UP and brief.strategy is not Strategy.INITIAL:
        return last.reason
    return None


def _give_up(reason: str) -> Proposal:
    return Proposal(summary=reason, obstacle=Obstacle.GAVE_UP)


def _hand_in(edit: Edit, workshop: Workshop) -> Proposal:
    (workshop.folder / edit.source.path).write_bytes(edit.change().after or b"")
    return Proposal(summary=str(edit))
