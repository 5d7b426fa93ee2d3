import json

import pytest

from hiro_pipeline_tests.targets import FIX, policy_text


def assert_refused(result, cause):
    assert result.code == 2
    assert cause in result.err
    assert len(result.err.splitlines()) == 1


def test_a_missing_repository(hiro, tmp_path):
    assert_refused(hiro("-C", tmp_path / "nowhere", "status"), "does not exist")
    assert_refused(hiro("-C", tmp_path, "list"), "not a git repository")


@pytest.mark.parametrize("command", [["run"], ["qualify"], ["up"], ["check", "--ref", "fix"]])
def test_a_wrong_interpreter_loses_no_idea(hiro, target, command):
    target.commit({"hiro.toml": policy_text(target={"python": "/nowhere/python"})})
    hiro("submit", "Fee")
    assert_refused(hiro(*command), "/nowhere/python")
    assert target.idea().state == "waiting"


@pytest.mark.parametrize("command", [["run"], ["status"], ["submit", "Fee"]])
def test_an_unknown_key_is_named_with_the_nearest_one(hiro, target, command):
    target.commit({"hiro.toml": policy_text(canary={"minuets": [0]})})
    assert_refused(hiro(*command), "minutes")


def test_one_bad_file_imports_nothing(hiro, tmp_path):
    (tmp_path / "good.jsonl").write_text('{"title": "Good"}\n')
    (tmp_path / "bad.jsonl").write_text(
        '{"title": "Fine"}\n{"title": "Bad", "replay": [{"call": "shop:fee"}]}\n'
    )
    assert_refused(hiro("import", tmp_path / "good.jsonl", tmp_path / "bad.jsonl"), "bad.jsonl, line 2")
    assert json.loads(hiro("list", "--json").out) == []


def test_a_patch_that_does_not_apply_is_named_and_kept(hiro, tmp_path):
    (patch := tmp_path / "fix.patch").write_text(FIX.replace("days >= 30", "weeks >= 4"))
    submitted, checked = hiro("submit", "Fee", "--patch", patch), hiro("check", "--patch", patch)
    assert (submitted.code, submitted.out, checked.code) == (0, "fee\n", 3)
    assert "does not apply" in submitted.err
    assert "does not apply" in checked.out
    assert hiro("show", "fee", "--patch").out == patch.read_text()


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["show", "nothing"], "no idea 'nothing'"),
        (["show", "caf\udce9"], "no idea"),
        (["submit", "Fee", "--body", "caf\udce9"], "not Unicode"),
        (["approve", "fee"], "fee is waiting"),
        (["rollback", "fee"], "fee is waiting"),
        (["check"], "--patch FILE or --ref REF"),
        (["check", "--ref=--output=x"], "names no commit"),
        (["run", "--for", "soon"], "30m"),
        (["submit", " "], "title"),
        (["submit", "Fee", "--severity", "dire"], "critical"),
        (["report", "--output", "/dev/null/page.html"], "cannot write"),
    ],
)
def test_bad_usage(hiro, arguments, cause):
    hiro("submit", "Fee")
    assert_refused(hiro(*arguments), cause)


def test_outside_text_stays_text_in_the_terminal(hiro):
    hiro("submit", "[bold]Fee[/nothing] \x1b[2J", "--id", "fee", "--body", "\x1b]0;title\x07 [red]")
    for shown in (hiro("list").out, hiro("show", "fee").out):
        assert "[bold]Fee[/nothing]" in shown
        assert "\x1b" not in shown
