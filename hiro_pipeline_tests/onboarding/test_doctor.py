import json

import pytest

from hiro_pipeline.onboarding.doctor import examine
from hiro_pipeline_tests.runners import write_files
from hiro_pipeline_tests.targets import Target, policy_text


def complaints(target):
    found = (
        one for one in examine(target.project, plain=False) if one.outcome != "ok" and one.name != "sandbox"
    )
    return {one.name: one for one in found}


@pytest.mark.slow
def test_a_healthy_target_exits_with_0_and_a_faulty_one_with_2(target):
    healthy = target.hiro("doctor")
    write_files(target.root, {"hiro.toml": '[target]\neditable = ["shop.py"]\npython = "gone/python"'})
    faulty = target.hiro("doctor", "--json")

    assert (healthy.returncode, faulty.returncode) == (0, 2)
    assert "1 test passed" in healthy.stdout
    checks = {check["name"]: check["outcome"] for check in json.loads(faulty.stdout)["checks"]}
    assert (checks["policy"], checks["interpreter"]) == ("warning", "misconfigured")


@pytest.mark.parametrize(
    ("committed", "remedy"),
    [
        ({"tests/test_a.py": "import no_such_library"}, "Install what provides no_such_library"),
        ({"tests/test_a.py": "import till", "lib/till/__init__.py": ""}, 'Add "lib" to target.import_paths'),
        ({"tests/conftest.py": "import built", ".gitignore": "built.py"}, 'add "built.py" to target.carry'),
        ({"tests/test_a.py": "open('built.py')"}, "Commit built.py"),
        ({"pytest.ini": "[pytest]\naddopts = --no-such-plugin"}, "Install the pytest plugins"),
    ],
)
def test_tests_that_do_not_collect_get_the_remedy_for_their_cause(make_target, committed, remedy):
    target = make_target(committed)
    write_files(target.root, {"built.py": ""})

    assert remedy in complaints(target)["imports"].remedy


@pytest.mark.slow
def test_one_fault_hides_no_other_and_scripts_are_not_run(tmp_path):
    target = Target.create(
        tmp_path,
        {"tests/test_red.py": "def test_red(): assert 0", "cases.jsonl": "{", "restart": "touch restarted"},
        target={"editable": ["shpo.py"]},
        suites={"public": "cases.jsonl"},
        promotion={"after": ["./restart"], "health": ["touch", "restarted"]},
        builder={"kind": "command", "command": ["no-such-agent"], "format": ["no-such-formatter"]},
    )

    found = complaints(target)

    assert {name: one.outcome for name, one in found.items()} == {
        **dict.fromkeys(("layout", "cases", "promotion.after"), "misconfigured"),
        **dict.fromkeys(("builder", "builder.format"), "unavailable"),
        "tests": "warning",
    }
    assert not (target.root / "restarted").exists()


def test_a_machine_without_git_is_told_so(target, monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))

    answer = target.hiro("doctor")

    assert (answer.returncode, answer.stderr.startswith("hiro: git is not installed")) == (5, True)


def test_a_test_that_fails_for_want_of_an_ignored_file_gets_that_remedy(make_target):
    target = make_target({"tests/test_a.py": "def test_late(): import built", ".gitignore": "built.py"})
    write_files(target.root, {"built.py": ""})

    assert 'add "built.py" to target.carry' in complaints(target)["tests"].remedy


def test_tests_that_differ_outside_the_sandbox_are_named_with_their_remedies(make_target, monkeypatch):
    tests = """
        import os, pytest
        def test_mode(): assert os.environ["SHOP_MODE"] == "test"
        def test_rate(): assert os.environ["SHOP_RATE"]
        def test_ignored(): open("rates.csv").close()
        @pytest.mark.skipif("SHOP_SLOW" not in os.environ, reason="slow")
        def test_slow(): pass
        def test_red(): assert 0
    """
    files = {"tests/test_a.py": tests, ".gitignore": "*.csv"}
    target = make_target(files)
    target.commit({"hiro.toml": policy_text() + 'sandbox.env.SHOP_MODE = "test"'})
    write_files(target.root, {"rates.csv": ""})
    monkeypatch.setenv("SHOP_RATE", "1")
    monkeypatch.setenv("SHOP_SLOW", "1")

    def remedies():
        found = (one for one in examine(target.project) if one.name == "plain run")
        return {one.detail.rpartition("::")[2]: one.remedy for one in found}

    found = remedies()
    write_files(target.root, {"shop.py": "open('ran', 'w')"})

    assert found.keys() == {"test_rate", "test_ignored", "test_slow"}
    assert "SHOP_RATE" in found["test_rate"] and "SHOP_SLOW" in found["test_slow"]
    assert "target.carry" in found["test_ignored"]
    assert list(remedies()) == ["there was none, since the checkout differs from main"]
    assert not (target.root / "ran").exists()


def test_pytest_arguments_in_one_string_are_told_to_part(make_target):
    target = make_target(suites={"regression": ["tests -x"]})

    assert 'no path "tests -x". Give each pytest argument' in complaints(target)["imports"].remedy


def test_a_git_that_is_too_old_is_named(target, monkeypatch, tmp_path):
    (tmp_path / "git").write_text("#!/bin/sh\necho git version 2.31.8\n")
    (tmp_path / "git").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))

    answer = target.hiro("status")

    assert (answer.returncode, answer.stderr) == (
        5,
        "hiro: git 2.31.8 is too old; install git 2.32 or later\n",
    )
