import sys
from pathlib import Path

import pytest

from hiro_pipeline.project import Workspace
from hiro_pipeline.records.errors import InputError
from hiro_pipeline.records.packets import DRILL_CHECKS
from hiro_pipeline.records.verdicts import Judgement
from hiro_pipeline.sandbox.levels import can_confine
from hiro_pipeline.selftest.qualify import exercised_by, fault_in, latest_qualification, qualify
from hiro_pipeline.steps.situation import survey
from hiro_pipeline_tests.targets import policy_text

pytestmark = pytest.mark.slow


def test_the_drill_passes_and_is_reused_for_a_new_revision(target):
    first = qualify(target.project)
    assert first.qualified, first.verdict
    assert [check.name for check in first.drill.cycles[0]] == list(DRILL_CHECKS)
    assert qualify(target.project) == first

    target.commit({"README.md": "The shop.\n"})
    assert "the branch has moved" in survey(target.project).unqualified
    second = qualify(target.project)

    assert (second.basis.revision, second.drill) == (target.head, first.drill)
    assert (target.pipeline().promotions, survey(target.project).unqualified) == ({}, None)


def test_a_policy_key_that_the_drill_does_not_exercise_costs_no_drill(target):
    target.lend_a_drill()
    lent = latest_qualification(target.project)
    model = {"kind": "model", "base_url": "http://model.invalid/v1", "model": "a-new-one"}
    target.commit({"hiro.toml": policy_text(builder=model, evidence={"category_drop": 0.02})})

    packet = qualify(target.project)

    assert packet.basis.policy != lent.basis.policy
    assert (packet.qualified, packet.drill) == (True, lent.drill)


@pytest.mark.skipif(not can_confine(), reason="there is only one level here")
def test_the_drill_is_bound_to_the_isolation_and_the_interpreter(target):
    other = Path(sys.executable).with_name("python3" if sys.executable.endswith("python") else "python")
    seen = set()
    for sections in ({}, {"sandbox": {"isolation": "process"}}, {"target": {"python": str(other)}}):
        target.commit({"hiro.toml": f"{policy_text(**sections)}# {len(seen)}\n"})
        with Workspace.of(target.project) as workspace:
            seen.add(exercised_by(workspace))
    assert len(seen) == 3


def test_more_cycles_repeat_the_drill_which_fails_if_a_gate_is_broken(target, monkeypatch):
    target.lend_a_drill()
    target.commit({"hiro.toml": policy_text(qualification={"cycles": 7})})
    monkeypatch.setattr("hiro_pipeline.gates.safety.judge_safety", lambda *_: Judgement.passed("broken"))

    packet = qualify(target.project)

    assert "the safety gate did not stop a bad patch" in packet.verdict
    assert "the qualification failed" in survey(target.project).unqualified


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        ({"tests/test_broken.py": "import nowhere\n"}, "test_broken.py"),
        (
            {"cases.jsonl": '{"call": "shop:fee", "expect": {"equals": 1}}\n{"call": 3}\n'},
            "cases.jsonl, line 2",
        ),
    ],
)
def test_a_target_that_cannot_be_measured_stays_closed(make_target, files, cause):
    target = make_target(files, suites={"public": "cases.jsonl"} if "cases.jsonl" in files else {})
    fault = fault_in(qualify(target.project))
    assert isinstance(fault, InputError)
    assert cause in str(fault)
    assert cause in survey(target.project).unqualified


def test_an_altered_packet_or_suite_closes_the_pipeline(make_target):
    cases = '{"call": "shop:fee", "args": [1], "expect": {"equals": 0}}\n'
    target = make_target({"../held_out.jsonl": cases}, suites={"held_out": "../held_out.jsonl"})
    target.lend_a_drill()
    assert survey(target.project).unqualified is None

    (target.root.parent / "held_out.jsonl").write_text(cases.replace("[1]", "[2]"))
    assert "a case suite has changed" in survey(target.project).unqualified

    target.project.packets.path(target.pipeline().qualification.packet).write_text("{}")
    assert "was altered" in survey(target.project).unqualified


def test_a_branch_named_hiro_is_found_before_any_work(make_target):
    target = make_target(promotion={"mode": "approve"})
    target.git("branch", "hiro")
    assert "rename or delete" in qualify(target.project).verdict
