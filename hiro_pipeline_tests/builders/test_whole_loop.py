"""Builders inside the real stages: what they are never shown, and what they may spend."""

import json

import pytest

from hiro_pipeline.builders.edits.edit import Edit, Operation
from hiro_pipeline.builders.model.answers import write_answer
from hiro_pipeline.gates.registry import GateStage, names_in
from hiro_pipeline.lifecycle.events import State
from hiro_pipeline.lifecycle.steps import Stage
from hiro_pipeline.records.errors import RetryLater
from hiro_pipeline.reporting.page import write_report
from hiro_pipeline.selftest.scripted_server import Reply, completion, scripted_server
from hiro_pipeline_tests.builders.attempts import in_turn, model_at, prompts
from hiro_pipeline_tests.targets import FEE, case

pytestmark = pytest.mark.slow

KEY = "sk-never-to-be-stored"
HELD_OUT = {**case("total", [71_000_001, 71_000_002, 71_000_004], 213_000_007), "id": "a-held-out-id"}
DISCLOSED, HIDDEN = 82_000_001, 93_000_001
SECRETS = ("71000001", "213000007", "a-held-out-id", str(HIDDEN))
# The first two crash on the withheld cases, and quote their inputs as they do.
EDITS = (
    ("days > 30", "sum(prices) if len(prices) < 3 else {}[str(prices)]"),
    ("days > 30 and (days < 1000 or {}[days])", "sum(prices)"),
    ("days > 30", "sum(prices)"),
)
NONSENSE = completion("Hmm.", usage={"prompt_tokens": 900, "completion_tokens": 100})


def promote_at_the_third_attempt(make_target, builder):
    target = make_target(
        {"../held_out.jsonl": json.dumps(HELD_OUT)},
        builder={**builder, "api_key_env": "MODEL_PASS"},
        suites={"held_out": "../held_out.jsonl"},
    )
    target.submit(**FEE, peers=[case("fee", DISCLOSED, 5), case("fee", HIDDEN, 5)])
    target.drive()
    evaluation, canary = (setback.failure.gate for setback in target.idea().round.failed)
    assert evaluation in names_in(GateStage.EVALUATION)
    assert canary in names_in(GateStage.CANARY)
    assert target.idea().state is State.IMPLEMENTED
    return target


def assert_only_one_peer_is_disclosed(sights):
    assert [str(DISCLOSED) in sight for sight in sights] == [False, False, True]
    assert [secret for secret in SECRETS if secret in "".join(sights)] == []


def assert_the_key_is_kept_nowhere(target):
    write_report(target.project, target.project.home / "report.html")
    stored = b"".join(file.read_bytes() for file in target.project.home.rglob("*") if file.is_file())
    assert b"[MODEL_PASS]" in stored
    assert KEY.encode() not in stored
    assert KEY not in target.git("log", "--all", "--patch")


def test_a_model_is_shown_no_withheld_case_and_its_key_is_not_stored(make_target, monkeypatch):
    monkeypatch.setenv("MODEL_PASS", KEY)
    answers = [
        write_answer(
            f"Signed with {KEY}",
            Edit(Operation.MODIFY, "shop.py", condition, "days >= 30"),
            Edit(Operation.MODIFY, "shop.py", total, "sum(prices)"),
        )
        for condition, total in EDITS
    ]
    with scripted_server(in_turn(*answers)) as server:
        target = promote_at_the_third_attempt(make_target, model_at(server))
    assert_only_one_peer_is_disclosed(prompts(server))
    assert server.headers[0]["Authorization"] == f"Bearer {KEY}"
    assert_the_key_is_kept_nowhere(target)


def test_an_agent_finds_no_withheld_case_and_its_key_is_not_stored(make_target, tmp_path, monkeypatch):
    monkeypatch.setenv("MODEL_PASS", KEY)
    (seen := tmp_path / "seen").mkdir()
    script = """
        n=$(ls "$1" | wc -l | tr -d ' ')
        { cat "$HIRO_PROMPT_FILE"; env; git log --all --patch; grep -ra '' .; } > "$1/$n"
        shift $((n + 1))
        sed "$1" shop.py > edited && mv edited shop.py
        echo "SUMMARY: Signed with $MODEL_PASS"
    """
    edits = [f"s/days >= 30/{condition}/; s/sum(prices)/{total}/" for condition, total in EDITS]
    command = ["sh", "-c", script, "agent", str(seen), *edits]
    # Unconfined, it can leave us a record of all that it was handed.
    builder = {"kind": "command", "command": command, "isolation": "process"}
    target = promote_at_the_third_attempt(make_target, builder)
    assert_only_one_peer_is_disclosed([file.read_text(errors="replace") for file in sorted(seen.iterdir())])
    assert_the_key_is_kept_nowhere(target)


def test_a_spent_budget_waits_for_the_next_day_and_costs_no_attempt(make_target):
    with scripted_server(lambda request: NONSENSE) as server:
        target = make_target(builder=model_at(server, tries=2, daily_tokens=2500))
        target.submit(id="fee", title="Day 30 is charged")
        with pytest.raises(RetryLater, match="3,000 of 2,500"):
            target.drive()
        with pytest.raises(RetryLater, match="midnight UTC"):
            target.step()
        assert (len(server.requests), len(target.idea().round.failed)) == (3, 1)

        target.project.clock.now += 86_400
        target.step()
        assert (len(server.requests), len(target.idea().round.failed), target.idea().attempts) == (5, 2, 2)


def test_an_attempt_that_no_day_has_the_budget_for_still_ends(make_target):
    with scripted_server(lambda request: NONSENSE) as server:
        target = make_target(builder=model_at(server, tries=5, daily_tokens=1500))
        target.submit(id="fee", title="Day 30 is charged")
        target.drive(until=Stage.FROZEN_CANDIDATE)
        target.step()
    assert (len(server.requests), len(target.idea().round.failed)) == (2, 1)


def test_the_next_attempt_remembers_a_window_that_the_server_keeps_quiet_about(make_target):
    overflow = Reply(400, {"error": {"type": "exceed_context_size_error", "n_ctx": 2048}})
    with scripted_server(lambda request: overflow if request["max_tokens"] > 2048 else "Hmm.") as server:
        target = make_target(builder=model_at(server, tries=1))
        target.submit(id="fee", title="Day 30 is charged")
        target.drive()
    obstacles = [setback.failure.obstacle for setback in target.idea().round.failed]
    assert obstacles == ["context_overflow", *["malformed_plan"] * 3]


@pytest.mark.parametrize(
    ("later", "asked"), [(["days > 30"], 2), (["exit() if days < 0 else eval('days > 30')", "(("], 3)]
)
def test_a_builder_may_clear_a_doubt_and_else_its_best_try_is_offered(make_target, later, asked):
    conditions = ["eval('days > 30')", *later]
    answers = [
        write_answer("Move it", Edit(Operation.MODIFY, "shop.py", f"({one})", "days >= 30"))
        for one in conditions
    ]
    with scripted_server(in_turn(*answers)) as server:
        target = make_target(builder=model_at(server))
        target.submit(**FEE)
        target.drive(until=Stage.PAIRED_REPORT)
        seen = prompts(server)

    candidate = target.project.packets.evidence(target.idea().progress).candidate
    assert len(seen) == len(candidate.tries) == asked
    assert "The doubt: shop.py:2 evaluates a string" in seen[1]
    assert [gate.holds for gate in candidate.gates if gate.holds] == [
        ("shop.py::fee uses builtins.eval",)
    ] * (asked - 2)
