"""A held patch in the loop, in the mode that otherwise asks nobody."""

import pytest

from hiro_pipeline.lifecycle.events import State
from hiro_pipeline.records.errors import RetryLater
from hiro_pipeline.steps import actions
from hiro_pipeline_tests.targets import FEE, FILES, FIX, SHOP, patch_of

pytestmark = pytest.mark.slow

TESTS = FILES["tests/test_shop.py"]


def test_a_hold_waits_for_an_approval_that_was_shown_it(make_target):
    other = "import shop\n\n\ndef test_nothing():\n    assert shop.total([]) == 0\n"
    target = make_target({"tests/test_other.py": other}, canary={"minutes": [0, 5]})
    base = target.head
    production = patch_of(SHOP, SHOP.replace(">=", ">") + "\n\ndef tax(cents):\n    return cents // 10\n")
    target.submit(production + patch_of("== 3", ">= 0", "tests/test_shop.py", TESTS), **FEE)

    target.drive()
    assert (target.idea().state, target.head) == (State.AWAITING_APPROVAL, base)
    assert len(target.idea().progress.receipts) == 2
    assert all(name in target.json("list")[0]["reason"] for name in ("test_total", "shop.py::tax"))

    needs_a_database = "\n\n@pytest.mark.skip\n@pytest.mark.parametrize('n', range(9))\ndef test_n(n): ...\n"
    target.commit({"tests/test_other.py": "import pytest\n" + other + needs_a_database})
    actions.approve(target.project, ["fee"])
    target.drive()
    assert target.idea().state is State.AWAITING_APPROVAL
    assert "9 of 11 tests" in target.idea().reason
    assert target.json("show", "fee")["candidates"][-1]["skipped_tests"] == 9

    actions.approve(target.project, ["fee"])
    target.drive()
    assert (target.idea().state, target.idea().attempts) == (State.IMPLEMENTED, 1)


def test_a_package_that_goes_missing_spends_no_attempt(make_target):
    shop = "import _version\n" + SHOP
    target = make_target({"shop.py": shop}, target={"carry": ["_version.py"]})
    (target.root / "_version.py").write_text("")
    target.submit(FIX, **FEE)
    target.lend_a_drill()
    target.step()
    (target.root / "_version.py").write_text("import not_installed\n")

    with pytest.raises(RetryLater, match="not_installed"):
        target.drive()

    assert (target.idea().state, target.idea().round.failed) == (State.BUILDING, ())


def test_shadow_replay_measures_as_the_loop_does_and_not_during_an_outage(make_target):
    target = make_target({"../up": ""}, suites={"ready": ["test", "-e", "../up"]})
    target.submit(FIX, **FEE, private=True)
    target.drive()

    [again] = target.json("shadow", "--contrast", "--paired")
    assert (again["then"], again["now"]) == ("eligible", "eligible"), again["reason"]

    (target.root.parent / "up").unlink()
    assert target.hiro("shadow", "--paired").returncode == 5
