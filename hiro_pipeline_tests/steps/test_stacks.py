"""Several ideas in flight, on real git: stacked canaries, overlapping health watches, and batches."""

import pytest

from hiro_pipeline.lifecycle import events as ev
from hiro_pipeline.lifecycle.events import State
from hiro_pipeline.reporting.status import status_of
from hiro_pipeline.steps import actions
from hiro_pipeline_tests.targets import FILES, SHOP, case, patch_of

pytestmark = pytest.mark.slow

NAMES = "abc"
BROKEN_TOGETHER = "import b, c\n\n\ndef test_one_still_charges():\n    assert b.fee(30) + c.fee(30)\n"


def shop_with_fixes(make_target, files=None, names=NAMES, **sections):
    files = {f"{name}.py": SHOP for name in names} | (files or {})
    target = make_target(files, target={"editable": ["*.py"]}, **{"canary": {"minutes": [0, 60]}} | sections)
    for name in names:
        submit_fix(target, name)
    return target


def submit_fix(target, name, module=None, **fields):
    replay = [{**case("fee", 30, 0), "call": f"{module or name}:fee", **fields}]
    target.submit(patch_of(">=", ">", f"{module or name}.py"), id=name, title=name, replay=replay)


def until_all_wait(target):
    while target.next().due <= target.project.clock():
        target.step()


def outcomes(target, names=NAMES):
    return [(target.idea(name).state, target.idea(name).attempts) for name in names]


def landed(target):
    return target.git("log", "--reverse", "--format=%(trailers:key=Hiro-Idea,valueonly)").split()


def test_canaries_overlap_and_each_lands_the_tree_that_it_served_on(make_target):
    target = shop_with_fixes(make_target, names="ab")
    submit_fix(target, "twin", "a", args=[30.0])
    started = target.project.clock()

    until_all_wait(target)
    flights = status_of(target.project).supervisor.in_flight
    assert [(one.id, one.behind) for one in flights] == [("a", None), ("b", "a"), ("twin", "b")]
    assert flights[1].canary_ends.timestamp() == pytest.approx(started + 3600, abs=60)
    assert "twin waits for b to land" in target.hiro("status").stdout
    target.drive()

    assert landed(target) == ["a", "b"]
    assert target.idea("twin").state is State.SUPERSEDED
    assert target.project.clock() < started + 3700
    for name in "ab":
        progress = target.idea(name).progress
        assert target.project.packets.evidence(progress).candidate.tree == target.git(
            "rev-parse", f"{progress.commit}^{{tree}}"
        )


@pytest.mark.parametrize("b_lands", [True, False])
def test_a_failure_on_the_stack_counts_only_if_those_ahead_land(make_target, b_lands):
    target = shop_with_fixes(make_target, {"tests/test_both.py": BROKEN_TOGETHER}, names="bc")
    until_all_wait(target)
    assert target.idea("c").progress.deferred.failure.gate == "regression"
    assert not target.idea("c").round.failed

    if b_lands:
        while not target.idea("c").round.failed:
            target.step()
        assert landed(target) == ["b"]
    else:
        actions.reject(target.project, "b")
        target.drive()
        assert (landed(target), outcomes(target, "c")) == (["c"], [(State.IMPLEMENTED, 1)])


def test_an_outside_commit_voids_the_stack_and_each_serves_again(make_target):
    target = shop_with_fixes(make_target, names="ab")
    until_all_wait(target)
    target.commit({"README.md": "Open."})

    target.drive()

    assert outcomes(target, "ab") == [(State.IMPLEMENTED, 1)] * 2
    assert target.git("show", f"{target.idea('a').progress.commit}:README.md") == "Open."
    assert [target.idea(name).progress.serial for name in "ab"] == [2, 2]


def test_one_in_flight_is_one_at_a_time(make_target):
    target = shop_with_fixes(make_target, names="ab", supervisor={"in_flight": 1})
    until_all_wait(target)
    assert outcomes(target, "ab") == [(State.CANARY, 1), (State.WAITING, 0)]


def test_failing_health_is_blamed_on_the_promotion_whose_revert_mends_it(make_target):
    promotion = {"health": ["grep", "-q", ">= 30", "b.py"], "watch_minutes": 3}
    target = shop_with_fixes(make_target, promotion=promotion, canary={"minutes": [0]})

    target.drive()

    assert outcomes(target) == [(State.IMPLEMENTED, 1), (State.ROLLED_BACK, 1), (State.IMPLEMENTED, 1)]
    verdicts = {
        name: [one.recovered for one in target.events(name) if isinstance(one, ev.HealthAfterRevert)]
        for name in NAMES
    }
    assert verdicts == {"a": [], "b": [True], "c": [False]}


def test_approving_all_lands_them_in_one_move_and_each_can_be_reverted_alone(make_target, tmp_path):
    promotion = {"mode": "approve", "after": ["sh", "-c", f"echo >> {tmp_path / 'restarts'}"]}
    target = shop_with_fixes(make_target, promotion=promotion)
    target.drive()

    assert target.hiro("approve", "--all").returncode == 0

    assert landed(target) == list(NAMES)
    assert target.git("reflog", "--format=%gs", "main").count("hiro: fast-forward") == 1
    assert (tmp_path / "restarts").read_text() == "\n"
    assert target.project.packets.evidence(target.idea("a").progress).report.tested_with == ("b", "c")
    assert (target.hiro("rollback", "b").returncode, target.hiro("verify").returncode) == (0, 0)
    assert [">=" in (target.root / f"{name}.py").read_text() for name in NAMES] == [False, True, False]
    assert target.git("status", "--porcelain") == ""


def test_a_batch_that_fails_is_split_and_the_good_ones_land(make_target):
    target = shop_with_fixes(
        make_target, {"tests/test_both.py": BROKEN_TOGETHER}, promotion={"mode": "approve"}
    )
    target.drive()

    approved = target.hiro("approve", *NAMES)

    assert (approved.returncode, landed(target)) == (3, ["a", "b"])
    assert "test_one_still_charges" in approved.stdout.partition("c is ")[2]


def test_a_restart_that_fails_after_a_batch_is_blamed_on_the_member_at_fault(make_target):
    promotion = {"mode": "approve", "after": ["grep", "-q", ">= 30", "a.py"]}
    target = shop_with_fixes(make_target, names="ab", promotion=promotion, canary={"minutes": [0]})
    target.drive()
    actions.approve(target.project, ["a", "b"])

    target.drive()

    assert outcomes(target, "ab") == [(State.ROLLED_BACK, 1), (State.AWAITING_APPROVAL, 1)]
    assert not target.pipeline().breaker


def test_supplied_patches_that_add_tests_at_one_place_both_land(make_target):
    target = make_target(
        {"a.py": SHOP, "b.py": SHOP}, target={"editable": ["*.py"]}, canary={"minutes": [0, 60]}
    )
    tests = FILES["tests/test_shop.py"]
    for name in "ab":
        test = f"== 3\n\n\ndef test_{name}():\n    import {name}\n\n    assert {name}.fee(30) == 0"
        patch = patch_of(">=", ">", f"{name}.py") + patch_of("== 3", test, "tests/test_shop.py", tests)
        target.submit(patch, id=name, title=name)

    target.drive()

    assert outcomes(target, "ab") == [(State.IMPLEMENTED, 1)] * 2
    assert target.git("show", "main:tests/test_shop.py").count("def test_") == 3


def approved_together(make_target, top, bottom):
    """Each fix adds the same lines, but for its own name, above and below the shop's tests."""
    target = make_target(
        {"a.py": SHOP, "b.py": SHOP}, target={"editable": ["*.py"]}, promotion={"mode": "approve"}
    )
    old = FILES["tests/test_shop.py"]
    for name in "ab":
        new = f"{top}{old}\n\n{bottom}\n".replace("NAME", name)
        patch = patch_of(">=", ">", f"{name}.py") + patch_of(old, new, "tests/test_shop.py", old)
        target.submit(patch, id=name, title=name)
    target.drive()
    actions.approve(target.project, ["a", "b"])
    target.drive()
    return target


def test_a_member_that_rebinds_a_name_in_anothers_test_does_not_land_with_it(make_target):
    test = "SUBJECT = __import__('NAME')\n\n\ndef test_NAME():\n    assert SUBJECT.fee(30) == 0"

    target = approved_together(make_target, "", test)

    assert landed(target) == ["a"]
    assert "test_a" in target.idea("b").reason


def test_reverting_one_member_keeps_an_import_that_another_needs(make_target):
    test = "def test_NAME():\n    import NAME\n\n    assert math.isclose(NAME.fee(30), 0)"
    target = approved_together(make_target, "import math\n", test)

    actions.rollback(target.project, "a")
    target.drive()

    tests = target.git("show", "main:tests/test_shop.py")
    assert [text in tests for text in ("test_a", "test_b", "import math")] == [False, True, True]


def test_a_promotion_is_not_blamed_for_a_newer_one_that_cannot_be_reverted(make_target):
    promotion = {"health": ["sh", "-c", "! grep -q sick b.py"], "watch_minutes": 10}
    target = shop_with_fixes(make_target, names="ab", promotion=promotion, canary={"minutes": [0]})
    while not target.idea("b").is_under_watch:
        target.step()
    target.commit({"b.py": SHOP.replace(">= 30 else 0", "> 30 else 0  # sick")})

    target.drive()

    assert target.pipeline().breaker
    assert (target.idea("a").state, target.idea("b").state) == (State.WAITING, State.IMPLEMENTED)
