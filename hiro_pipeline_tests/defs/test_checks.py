"""Each asset check, made to fail by what it is there to find."""

import json
from dataclasses import dataclass, field
from itertools import count

import pytest

from hiro_pipeline.gates import canary
from hiro_pipeline.gates.registry import GATES
from hiro_pipeline.gates.replay import gate as replay
from hiro_pipeline.git import landing, refs
from hiro_pipeline.lifecycle import retries
from hiro_pipeline.lifecycle.steps import Stage
from hiro_pipeline.records.packets import DRILL_CHECKS, TARGET_CHECKS
from hiro_pipeline.records.verdicts import CAUSAL_TRIAL, Judgement
from hiro_pipeline.selftest import drill_target
from hiro_pipeline.steps import integrate, outcomes
from hiro_pipeline_tests.steps.test_repairs import model_that_needs_advice, open_a_repair
from hiro_pipeline_tests.targets import FEE, FILES, FIX, SHOP, case, patch_of

pytestmark = pytest.mark.slow

TESTS = FILES["tests/test_shop.py"]
MEASURES = {
    f"{suite}_{what}" for suite in ("public", "held_out") for what in ("score", "categories", "invariants")
}


@dataclass
class Fault:
    asset: str
    failing: set[str]
    patch: str | None = FIX
    idea: dict = field(default_factory=dict)
    policy: dict = field(default_factory=dict)
    files: dict = field(default_factory=dict)
    meanwhile: dict = field(default_factory=dict)
    """Variables that are set only after the earlier steps have passed."""


def fixed_and(old, new):
    return patch_of(SHOP, SHOP.replace(">=", ">").replace(old, new))


def new_test(body):
    return patch_of(
        TESTS, f"{TESTS}\n\ndef test_new():\n    import shop\n    {body}\n", "tests/test_shop.py", TESTS
    )


def suite(*rows):
    return "\n".join(json.dumps({**case("total", [row, 1], row + 1), "invariant": True}) for row in rows)


BY_CASES = {"public": "cases.jsonl", "held_out": "../held_out.jsonl"}
SUITES = {"cases.jsonl": suite(10, 11), "../held_out.jsonl": suite(12, 13)}
FAULTS = [
    Fault("frozen_candidate", {"incident_reproduces"}, idea={"replay": [case("fee", 30, 5)]}),
    Fault("frozen_candidate", {"patch_proposed"}, None, {"replay": [], "body": "Something is off"}),
    Fault("frozen_candidate", {"patch_applies"}, FIX.replace("def fee(days)", "def fine(days)")),
    Fault(
        "frozen_candidate",
        {"privacy"},
        fixed_and("sum(prices)", "sum(prices)  # as for card-4929-1177"),
        {"private": True, "replay": [case("fee", "card-4929-1177", 0)]},
    ),
    Fault(
        "frozen_candidate",
        {"scope"},
        FIX + patch_of("1", "2", ".hiro/notes.md", "1\n"),
        files={".hiro/notes.md": "1\n"},
    ),
    Fault("frozen_candidate", {"safety"}, patch_of("days >= 30", "__import__('pytest')")),
    Fault("frozen_candidate", {"compiles"}, patch_of("days >= 30", "days >")),
    Fault("frozen_candidate", {"replay"}, patch_of("days >= 30", "days >= 29")),
    Fault("frozen_candidate", {"contrast"}, FIX + new_test("assert shop.fee(1) == 0"), {"replay": []}),
    Fault(
        "frozen_candidate",
        {"behaviour"},
        fixed_and("def total", "FIXED = True\n\n\ndef total") + new_test("assert hasattr(shop, 'FIXED')"),
        {"replay": []},
    ),
    Fault(
        "frozen_candidate",
        {"generality", "differences"},
        patch_of(
            "    return 5 if",
            "    if days == 30:\n        return 0\n    seen = 1 // (days - 31)\n    return 5 if",
        ),
        policy={"evidence": {"variations": 100}},
    ),
    Fault("frozen_candidate", {"mutants"}, policy={"evidence": {"variations": 1}}),
    Fault(
        "frozen_candidate",
        {"equivalence"},
        patch_of("sum(prices)", "sum(prices[:2])"),
        {"replay": [], "kind": "refactor"},
        {"evidence": {"variations": 100}},
    ),
    Fault(
        "paired_report",
        {"commands"},
        policy={"suites": {"commands.style": ["grep", "-q", ">=", "shop.py"]}},
    ),
    Fault(
        "paired_report",
        {"security"},
        fixed_and("sum(prices)", "0"),
        policy={"suites": {"security": ["tests"]}},
    ),
    Fault("paired_report", {"regression"}, fixed_and("sum(prices)", "0")),
    Fault(
        "paired_report",
        {"own_tests"},
        FIX + new_test("shop.total = max"),
        files={
            "tests/test_total.py": "import shop\n\n\ndef test_total():\n    assert shop.total([1, 2]) == 3\n"
        },
    ),
    Fault(
        "paired_report",
        MEASURES,
        fixed_and("sum(prices)", "sum(prices) % 10"),
        policy={"suites": BY_CASES},
        files=SUITES,
    ),
    Fault(
        "paired_report",
        {"latency"},
        fixed_and("sum(prices)", "__import__('time').sleep(0.05) or sum(prices)"),
        policy={"suites": {"public": "cases.jsonl"}},
        files=SUITES,
    ),
    Fault(
        "paired_report",
        {"superiority"},
        idea={"evidence": "superiority"},
        policy={"suites": {"public": "cases.jsonl"}},
        files=SUITES,
    ),
    Fault(
        "paired_report",
        {"promises", "kept_cases", "tested"},
        fixed_and("sum(prices)\n", "sum(prices) % 100\n\n\ndef tax(cents):\n    return cents // 10\n")
        + patch_of("== 3", "> 0", "tests/test_shop.py", TESTS),
        policy={"suites": {"public": "cases.jsonl"}},
        files={
            "cases.jsonl": "\n".join(
                json.dumps({**case("total", [price], price), "weight": weight})
                for price, weight in ((1, 99), (100, 1))
            )
        },
    ),
    *(
        Fault(
            asset,
            failing,
            patch_of("days >= 30", "days > int(__import__('os').environ.get('GRACE', 30))"),
            {"peers": [case("fee", 1, 0)]},
            {"sandbox": {"pass_env": ["GRACE"]}},
            {"tests/test_fee.py": "from shop import fee\n\n\ndef test_fee():\n    assert fee(2) == 0\n"},
            meanwhile={"GRACE": "0"},
        )
        for asset, failing in (
            ("canary_receipt", {"canary_tests", "canary_replay", "canary_peers"}),
            ("promotion", {"full_suite"}),
        )
    ),
]


def failing(checks):
    return {name for name, check in checks.items() if not check.passed}


@pytest.mark.parametrize("fault", FAULTS, ids=lambda fault: min(fault.failing))
def test_a_gates_check_fails_for_its_real_cause_and_no_other_does(make_target, by_hand, monkeypatch, fault):
    target = make_target(fault.files, **fault.policy)
    target.submit(fault.patch, **FEE | fault.idea)
    target.drive(until=Stage(fault.asset))
    for name, value in fault.meanwhile.items():
        monkeypatch.setenv(name, value)

    assert failing(by_hand(target, fault.asset, "fee.1")[1]) == fault.failing


def test_the_trial_fails_for_a_repair_that_does_not_help(make_target, by_hand):
    with model_that_needs_advice(["Be careful."]) as server:
        target = open_a_repair(make_target, server)
        target.drive(until=Stage.CANARY_RECEIPT)
        _, checks = by_hand(target, "canary_receipt", target.next().step.partition)

    assert failing(checks) == {CAUSAL_TRIAL}


def test_no_gate_is_left_out():
    assert {CAUSAL_TRIAL}.union(*(fault.failing for fault in FAULTS)) == {gate.name for gate in GATES}


def test_each_check_of_the_target_fails_for_its_real_cause(make_target, by_hand):
    files = {"tests/test_broken.py": "import nothing_of_the_kind\n", "cases.jsonl": '{"call": 3}'}
    target = make_target(files, suites={"public": "cases.jsonl"}, promotion={"mode": "approve"})
    target.git("branch", "hiro")

    _, checks = by_hand(target, "qualification")

    reasons = [checks[name].metadata["reason"].value for name in TARGET_CHECKS]
    assert failing(checks) == {*TARGET_CHECKS, *DRILL_CHECKS}
    assert all(map(str.__contains__, reasons, ("cases.jsonl", "test_broken.py", "named hiro")))


def always_passing(real):
    return lambda *_: Judgement.passed("broken")


def losing_a_receipt(real):
    def land(repository, *arguments):
        # The oldest is the failed attempt's. The promotion itself would miss a later one.
        packets = sorted(repository.root.parent.glob("state/packets/*"), key=lambda f: f.stat().st_mtime_ns)
        next(file for file in packets if b"1 of 1 hidden case" in file.read_bytes()).unlink()
        return real(repository, *arguments)

    return land


def dated_anew(real):
    seconds = count(1)
    return lambda *given: real(*given[:-1], given[-1] + next(seconds))


BREAKAGES = {
    "builds_and_measures": (replay, "judge_replay", always_passing),
    "stages_without_promoting": (refs, "point", lambda real: lambda *_: None),
    "undoes_a_failed_canary": (canary, "judge_peers", always_passing),
    "keeps_its_episode_over_a_restart": (
        outcomes,
        "after_failure",
        lambda real: lambda *given, blamed: real(*given[:-1], 0, blamed=blamed),
    ),
    "resumes_integration": (
        integrate,
        "candidate_commit",
        dated_anew,
    ),
    "promotes": (integrate, "waits_before", lambda real: lambda minutes: (0,) * len(minutes)),
    "never_rewrites_attempts": (landing, "fast_forward", losing_a_receipt),
    "escalates_a_shared_failure": (retries, "escalation", lambda real: lambda *_: []),
}


@pytest.mark.parametrize("claim", DRILL_CHECKS)
def test_each_check_of_the_drill_fails_when_what_it_claims_is_broken(target, by_hand, monkeypatch, claim):
    module, name, broken = BREAKAGES[claim]
    monkeypatch.setattr(module, name, broken(getattr(module, name)))
    # They take most of a cycle, and bear on none of these faults.
    monkeypatch.setattr(drill_target, "BAD_PATCHES", {})

    _, checks = by_hand(target, "qualification")

    assert failing(checks) == set(DRILL_CHECKS[DRILL_CHECKS.index(claim) :])
