"""Features and refactors, and how well a patch is tested."""

import json

import pytest

from hiro_pipeline.lifecycle.events import State
from hiro_pipeline.steps import actions
from hiro_pipeline_tests.targets import FILES, SHOP, patch_of

pytestmark = pytest.mark.slow

TESTS = FILES["tests/test_shop.py"]
TAX = "\n\ndef tax(cents):\n    if cents < 0:\n        raise ValueError\n    return cents // 10\n"
TAX_TESTS = (
    TESTS.replace("import total", "import tax, total") + "\n\ndef test_tax():\n    assert tax(100) == 10\n"
)
FEATURE = patch_of(SHOP, SHOP + TAX) + patch_of(TESTS, TAX_TESTS, "tests/test_shop.py", TESTS)


@pytest.fixture
def target(make_target):
    return make_target(evidence={"variations": 100})


@pytest.fixture
def check(hiro, tmp_path):
    def run(patch, *options):
        (tmp_path / "patch").write_text(patch)
        return hiro("check", "--patch", tmp_path / "patch", *options)

    return run


def test_a_feature_is_recognised_and_what_its_test_misses_is_shown(check):
    ruling = json.loads(check(FEATURE, "--kind", "any", "--json").out)

    assert (ruling["verdict"], ruling["kind"]) == ("eligible", "feature")
    assert ruling["untested_lines"] == {"shop.py": [11]}
    [mutants] = [gate for gate in ruling["gates"] if gate["name"] == "mutants"]
    assert "shop.py:10: cents <= 0 in place of cents < 0" in mutants["survivors"]
    assert not any("cents * 10" in survivor for survivor in mutants["survivors"])


@pytest.mark.parametrize(
    ("old", "new", "code", "words"),
    [
        ("sum(prices)", "sum(price for price in prices)", 0, "old and new agree"),
        ("sum(prices)", "sum(set(prices))", 3, "must change nothing"),
        ("days >= 30", "30 <= days", 4, "behaves as before"),
    ],
)
def test_a_refactor_must_be_seen_to_change_nothing(check, old, new, code, words):
    answer = check(patch_of(old, new), "--kind", "any", "--markdown")

    assert (answer.code, words in answer.out, "Judged as a refactor" in answer.out) == (code, True, True)


def test_a_feature_waits_for_approval_in_mode_auto(make_target):
    target = make_target()
    target.submit(FEATURE, id="tax", title="Add a tax", kind="feature")
    target.drive()

    assert target.idea("tax").state is State.AWAITING_APPROVAL
    assert "untested lines in shop.py: 11" in target.hiro("show", "tax").stdout
    assert target.json("show", "tax")["untested_lines"] == {"shop.py": [11]}

    actions.approve(target.project, ["tax"])
    target.drive()
    assert target.idea("tax").state is State.IMPLEMENTED


def test_an_unknown_kind_is_bad_usage(check, hiro):
    assert check(FEATURE, "--kind", "chore").code == hiro("submit", "A", "--kind", "any").code == 2
