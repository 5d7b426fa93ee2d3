import pytest

from hiro_pipeline.builders.edits.edit import Edit, Operation
from hiro_pipeline.builders.model.answers import write_answer
from hiro_pipeline.lifecycle.events import State
from hiro_pipeline.lifecycle.steps import Stage
from hiro_pipeline.reporting.listing import listing
from hiro_pipeline.selftest.scripted_server import scripted_server
from hiro_pipeline.steps import actions
from hiro_pipeline_tests.builders.attempts import prompt_of
from hiro_pipeline_tests.targets import FEE, FIX

pytestmark = pytest.mark.slow

ADVICE = "Limits in this shop are exclusive."


def model_that_needs_advice(advice):
    """It gives up on every bug until its kit holds the advice. Each repair writes the next piece."""
    pieces = iter(advice)

    def reply(request):
        prompt = prompt_of(request)
        if "Help the builder past" in prompt:
            return write_answer("Advise", Edit(Operation.CREATE, ".hiro/builder/guidance.md", next(pieces)))
        if ADVICE in prompt and FEE["title"] in prompt:
            return write_answer(
                "Exclude day 30", Edit(Operation.MODIFY, "shop.py", "days > 30", "days >= 30")
            )
        return "@@@ give_up I do not know how limits work here."

    return scripted_server(reply)


def open_a_repair(make_target, server):
    target = make_target(
        builder={
            "kind": "model",
            "base_url": server.base_url,
            "model": "m",
            "context_tokens": 16384,
            "search_first": False,
        }
    )
    for name in ("first", "second"):
        target.submit(id=name, title=f"The {name} complaint")
        target.drive(until=Stage.FROZEN_CANDIDATE)
        target.step()
        actions.reject(target.project, name)
    target.submit(**FEE)
    return target


def repairs_of(target):
    return [line for line in listing(target.project) if line.lane == 1]


def test_an_idle_repair_is_rejected_and_a_helpful_one_lets_the_idea_land(make_target):
    with model_that_needs_advice(["Be careful.", ADVICE]) as server:
        target = open_a_repair(make_target, server)
        target.drive()

    idle, helpful = repairs_of(target)
    assert (idle.state, helpful.state, target.idea().state) == ("rejected", "implemented", "implemented")
    assert "did not help" in idle.reason
    assert any(idle.id in prompt_of(request) for request in server.requests)
    assert target.git("show", "--format=", "--name-only", "main^") == ".hiro/builder/guidance.md"
    assert (target.pipeline().tallies["trials"], target.pipeline().tallies["trial_failures"]) == (2, 1)


def test_a_hopeless_lineage_spends_its_budget_and_the_next_idea_lands(make_target):
    with model_that_needs_advice(["Be careful.", "Be brave.", "Be quick."]) as server:
        target = open_a_repair(make_target, server)
        target.drive(until=Stage.FROZEN_CANDIDATE)
        target.submit(FIX, **{**FEE, "id": "next"})
        target.drive()

    assert [repair.state for repair in repairs_of(target)] == ["rejected"] * 3
    assert "supervisor_builder_repair_budget_exhausted" in [event.kind for event in target.events()]
    assert (target.idea().state, target.idea("next").state) == (State.ARTIFACT_BLOCKED, State.IMPLEMENTED)


def test_a_blocked_idea_returns_once_for_each_new_builder(make_target):
    with model_that_needs_advice([]) as server:
        builder = {
            "kind": "model",
            "base_url": server.base_url,
            "model": "m",
            "context_tokens": 16384,
            "search_first": False,
        }
        target = make_target(builder=builder)
        target.submit(id="vague", title="Something is off")
        target.drive()
        target.commit({"README.md": "An unrelated commit.\n"})
        target.drive()
        assert (target.idea("vague").state, target.idea("vague").attempts) == (State.ARTIFACT_BLOCKED, 1)

        target.commit({".hiro/builder/guidance.md": "Be careful.\n"})
        target.drive()

    assert (target.idea("vague").state, target.idea("vague").attempts) == (State.ARTIFACT_BLOCKED, 2)
