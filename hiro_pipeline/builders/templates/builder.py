"""The `templates` builder."""

import time

from hiro_pipeline.builders.interface import Workshop
from hiro_pipeline.builders.templates.baseline import Baseline
from hiro_pipeline.builders.templates.search import Search
from hiro_pipeline.builders.templates.trials import Trials
from hiro_pipeline.domain.building import Brief, Proposal
from hiro_pipeline.domain.record import sha256
from hiro_pipeline.domain.text import count
from hiro_pipeline.domain.verdicts import Obstacle
from hiro_pipeline.gates.meaning import meaning_of


class TemplatesBuilder:
    def propose(self, brief: Brief, workshop: Workshop) -> Proposal:
        if reason := _why_not_to_search(brief):
            return Proposal(summary=reason, obstacle=Obstacle.GAVE_UP)
        # A failure's reason is all that the next attempt learns of this one, so the digest goes there.
        inputs = _digest_of_inputs(brief, workshop)
        for earlier in brief.reflections:
            if inputs in (reason := earlier.failure.reason):
                summary = f"nothing has changed since attempt {earlier.attempt}, when {reason}"
                return Proposal(summary=summary, obstacle=earlier.failure.obstacle)
        return _search(inputs, brief, workshop)


def _search(inputs: str, brief: Brief, workshop: Workshop) -> Proposal:
    trials = Trials(workshop, time.monotonic() + workshop.lab.policy.builder.timeout_seconds)
    baseline = Baseline.measure(trials, brief)
    if not any(known.result.footprints for known in baseline.failing):
        return _fruitless(inputs, trials, "saw no failing case of the replay run a line that may be edited")
    search = Search(trials, baseline)
    spent = brief.spent_meanings | {earlier.meaning for earlier in brief.tries if earlier.meaning}
    for edit in search.fitting_edits():
        if meaning_of([edit.change()]) not in spent and search.regression.survives(edit):
            (workshop.folder / edit.source.path).write_bytes(edit.change().after or b"")
            return Proposal(summary=str(edit))
    return _fruitless(inputs, trials, f"found no fix among {count(search.tried, 'small edit')}")


def _fruitless(inputs: str, trials: Trials, finding: str) -> Proposal:
    obstacle = Obstacle.GAVE_UP
    if not trials.seconds_left:
        obstacle, finding = Obstacle.BUILDER_TIMEOUT, "found no fix within builder.timeout_seconds"
    return Proposal(summary=f"the built-in search {finding} [inputs {inputs}]", obstacle=obstacle)


def _why_not_to_search(brief: Brief) -> str | None:
    if brief.repair:
        return "the built-in search cannot write a builder kit"
    if not brief.replay:
        return "the built-in search needs a replay: it cannot work from words alone"
    return None


def _digest_of_inputs(brief: Brief, workshop: Workshop) -> str:
    """Searches with equal inputs try the same edits on the same cases. The policy is one of the files."""
    files = [f"{path!r} {sha256(content)}" for path, content in workshop.base.read(lambda _: True).items()]
    cases = [case.digest() for case in (*brief.replay, *brief.public)]
    return sha256(" ".join(files + cases))[:8]
