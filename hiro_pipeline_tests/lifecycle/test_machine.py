from contextlib import suppress
from pathlib import Path

import pytest

from hiro_pipeline.lifecycle import events as ev
from hiro_pipeline.lifecycle.events import State
from hiro_pipeline.lifecycle.machine import MOVES, fold
from hiro_pipeline.records.errors import NotAllowed
from hiro_pipeline_tests.lifecycle.night import Night
from hiro_pipeline_tests.lifecycle.test_nights import live_through


def test_the_manuals_diagram_is_the_table_of_moves():
    moves = {(old, new) for (old, _), targets in MOVES.items() for new in targets - {old}}
    arrows = [f"    {old} --> {new}" for old in State for new in State if (old, new) in moves]
    diagram = "\n".join(["```mermaid", "stateDiagram-v2", *arrows, "```"])
    page = (Path(__file__).parents[2] / "docs/architecture.md").read_text(encoding="utf-8")
    assert diagram in page, f"docs/architecture.md should hold:\n{diagram}"


def test_every_event_of_an_idea_has_a_row():
    of_an_idea = {kind for kind in ev.KINDS.values() if issubclass(kind, ev.IdeaEvent)}
    assert {kind for _, kind in MOVES} == of_an_idea - {ev.IdeaEvent, ev.Submitted}


@pytest.mark.parametrize("seed", range(5))
def test_any_event_at_any_time_makes_a_move_of_the_table_or_is_refused(seed):
    live_through(night := Night(seed))
    entries = [entry for entry in night.entries if isinstance(entry.event, ev.IdeaEvent)]
    strays = {type(entry.event): entry for entry in entries if not isinstance(entry.event, ev.ClockSetBack)}
    ideas = {}
    for entry in entries:
        idea = ideas[entry.event.idea_id] = fold(ideas.get(entry.event.idea_id), entry)
        before = idea.model_dump()
        for kind, stray in strays.items():
            with suppress(NotAllowed):
                assert fold(idea, stray).state in MOVES[idea.state, kind]
        assert idea.model_dump() == before
