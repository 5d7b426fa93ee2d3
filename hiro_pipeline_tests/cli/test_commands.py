import json
import subprocess
import sys

import pytest

from hiro_pipeline.inputs.files import message_of
from hiro_pipeline_tests.targets import FEE, FIX, SHOP, case, patch_of, policy_text


def test_quick_commands_leave_dagster_unimported(target, tmp_path):
    (patch := tmp_path / "hazard.patch").write_text(patch_of("sum(", "__import__('pytest') and sum("))
    for arguments, code in ((["status"], 0), (["check", "--patch", patch], 1)):
        command = [sys.executable, "-X", "importtime", "-m", "hiro_pipeline", "-C", target.root, *arguments]
        run = subprocess.run(command, capture_output=True, text=True, check=False)
        assert (run.returncode, "duckdb" in run.stderr, "dagster" in run.stderr) == (code, True, False)


def test_the_operators_actions_show_in_status_and_list(hiro):
    assert hiro("submit", "Day 30 is charged", "--id", "fee").out == "fee\n"
    assert hiro("prioritize", "fee", "-2").code == hiro("pause").code == 0
    assert "paused" in hiro("status").out

    hiro("reject", "fee", "--reason", "Works as meant")
    [line] = json.loads(hiro("list", "--state", "rejected", "--json").out)
    status = json.loads(hiro("status", "--json").out)

    assert (line["id"], line["priority"], line["outcome_category"]) == ("fee", -2, "operator_rejection")
    assert (status["counts"], status["qualification"]["qualified"]) == ({"rejected": 1}, False)
    assert "Works as meant" in hiro("show", "fee").out


@pytest.mark.slow
def test_check_judges_a_ref_and_moves_nothing(hiro, target, tmp_path):
    base = target.head
    (incident := tmp_path / "incident.json").write_text(json.dumps(FEE))
    target.git("switch", "--quiet", "--create", "agent")
    target.commit({"shop.py": SHOP.replace(">=", ">")})

    checked = hiro("check", "--ref", "agent", "--incident", incident, "--markdown")

    assert (checked.code, target.head) == (0, base)
    assert "| `contrast` | ✅ pass |" in checked.out
    assert json.loads(hiro("list", "--json").out) == []


@pytest.mark.slow
def test_a_refusal_ends_the_suite_that_was_started_early(target, tmp_path):
    target.commit({"tests/test_endless.py": "import time\n\n\ndef test_endless():\n    time.sleep(800)\n"})
    idle_test = "from shop import fee\n\n\ndef test_fee():\n    assert fee(1) == 0\n"
    (patch := tmp_path / "idle.patch").write_text(FIX + patch_of("", idle_test, "tests/test_fee.py", ""))

    checked = target.hiro("check", "--patch", patch, "--json", timeout=200)

    assert json.loads(checked.stdout)["contrast"] == "already_passing"


@pytest.mark.slow
def test_run_approve_verify_shadow_and_rollback(hiro, target):
    target.commit({"hiro.toml": policy_text(promotion={"mode": "approve"})})
    target.lend_a_drill()
    target.submit(FIX, **FEE)
    base = target.head

    assert "1 awaiting approval" in hiro("run").out
    assert target.head == base
    assert "fee has landed" in hiro("approve", "fee").out
    assert "days > 30" in (target.root / "shop.py").read_text()
    assert hiro("verify").code == 0

    (target.root / "hiro.toml").write_text(policy_text(target={"editable": ["other.py"]}))
    [rejudged] = json.loads(hiro("shadow", "--json").out)
    assert (rejudged["then"], rejudged["now"]) == ("eligible", "artifact_blocked")
    target.git("checkout", "hiro.toml")

    assert "fee is rolled back" in hiro("rollback", "fee").out
    assert target.git("diff", base, "main") == ""

    (packet := target.project.packets.path(target.idea().progress.report)).write_text("{}")
    verified = hiro("verify")
    assert (verified.code, packet.name in verified.out) == (1, True)
    assert "Damaged" in hiro("show", "fee").out
    assert packet.name in hiro("status").out
    accepted = hiro("verify", "--accept")
    assert (accepted.code, packet.name in accepted.err) == (0, True)
    assert packet.name not in hiro("status").out


@pytest.mark.slow
def test_the_demo_finds_fixes_and_refuses_bad_patches(hiro, tmp_path):
    demo = hiro("demo", "--dir", tmp_path / "demo")
    assert (demo.code, demo.out.endswith(f"-C {tmp_path}/demo/repo up\n")) == (0, True)
    assert "1 change left for you to approve" in demo.out
    lines = json.loads(hiro("-C", tmp_path / "demo/repo", "list", "--json").out)
    assert {line["id"]: (line["outcome_category"], line["obstacle"]) for line in lines} == {
        "late-fee": ("implemented", None),
        "loose-search": ("implemented", None),
        "late-means-fees": ("evaluation_rejection", None),
        "holidays": ("construction_failure", "hollow_proof"),
        "half-days": (None, None),
        "weeks": ("construction_failure", "gave_up"),
    }
    held = json.loads(hiro("-C", tmp_path / "demo/repo", "show", "half-days", "--json").out)
    assert held["state"] == "awaiting_approval"
    assert held["differences"][0]["after"].startswith("raises ValueError")


def test_the_subjects_of_a_patch_series_are_its_report(target):
    target.commit({"shop.py": SHOP + "# one\n"}, "Tidy up")
    target.commit({"shop.py": SHOP + "# two\n"}, "Fix ZeroDivisionError in fee() — no days")
    assert "Fix ZeroDivisionError in" in message_of(target.git("format-patch", "--stdout", "-2").encode())


def test_a_private_replay_is_shown_only_on_request(hiro, target):
    target.submit(id="fee", title="Fee", private=True, replay=[case("fee", 424242, 0)])
    assert "424242" not in hiro("show", "fee", "--json").out
    assert "424242" in hiro("show", "fee", "--json", "--reveal").out


def test_naming_the_crash_makes_a_new_idea_and_says_so(hiro):
    assert "[builder]" in hiro("submit", "It crashes", "--id", "crash").err
    again = hiro("submit", "It crashes", "--id", "crash", "--raises", "KeyError")
    assert (again.out, "crash becomes crash-2" in again.err) == ("crash-2\n", True)


@pytest.mark.parametrize("branch", ["main", "pr"])
def test_a_ref_that_is_checked_out_sets_no_rule_and_runs_nothing_unconfined(target, hiro, tmp_path, branch):
    target.git("switch", "--quiet", "--create", "pr")
    rules = {"suites": {"ready": ["touch", str(tmp_path / "ran")]}, "target": {"branch": branch}}
    target.commit({"hiro.toml": policy_text(**rules)})

    assert hiro("check", "--ref", "pr").code == 3
    assert not (tmp_path / "ran").exists()


def test_check_refuses_a_checkout_whose_unmerged_commits_change_what_runs_unconfined(target, hiro, tmp_path):
    target.commit({"hiro.toml": policy_text(suites={"ready": ["sh", "./up.sh"]}), "up.sh": "true"})
    target.git("switch", "--quiet", "--create", "pr")
    target.commit({"up.sh": f"touch {tmp_path / 'ran'}"})

    assert "change up.sh" in hiro("check", "--ref", "pr").err
    assert not (tmp_path / "ran").exists()
