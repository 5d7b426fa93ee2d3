"""Canary checkpoints, the governor's full suite, and the baselines that they share."""

import pytest

from hiro_pipeline.gates.regression import collect_full_suite
from hiro_pipeline.gates.stages import checkpoint, evaluate
from hiro_pipeline.records.ideas import Idea
from hiro_pipeline.sandbox.baselines import Baselines
from hiro_pipeline_tests.gates.evaluating import BROKEN, EARLY, FIXED, IDEA, TESTS, Shop, fee_case, unclear
from hiro_pipeline_tests.runners import make_tree

FILE = "tests/test_shop.py"
LATE = (f"{FILE}::test_late",)


def visit(shop, files, idea=IDEA, excused=()):
    return checkpoint(shop.context(files, idea, excused=excused))


def test_a_missed_peer_is_counted_but_not_shown(tmp_path):
    idea = Idea(title="Grace", replay=[fee_case(30, 0)], peers=[fee_case(2, 0), fee_case(4242, 0)])

    result = visit(Shop(tmp_path), {"shop.py": FIXED}, idea)

    assert (unclear(result), result.missed_peers) == (["canary_peers"], (1,))
    assert "4242" not in result.model_dump_json()


@pytest.mark.slow
def test_the_canary_runs_the_bases_tests_unless_they_are_excused(tmp_path):
    shop, patch = Shop(tmp_path), {"shop.py": BROKEN, FILE: TESTS.replace("== 5", "== 7") + EARLY}

    assert unclear(visit(shop, patch)) == ["canary_tests"]
    assert unclear(visit(shop, patch, excused=LATE)) == []


@pytest.mark.parametrize("tests", [[], ["-k", "nothing_has_this_name"]])
def test_a_canary_with_no_independent_test_fails(tmp_path, tests):
    shop = Shop(tmp_path, canary={"mechanisms": {"billing": tests}})

    answer = visit(shop, {"shop.py": FIXED}, Idea(title="Grace", mechanism="billing")).gates[0]

    assert answer.outcome == "fail"
    assert "no independent test" in answer.reason


def test_a_check_ends_with_checkpoint_zero(tmp_path):
    shop, idea = Shop(tmp_path), Idea(title="Grace", replay=[fee_case(30, 0)])
    context = shop.context({"shop.py": FIXED}, idea)

    evaluation, zero = evaluate(context), checkpoint(context)

    assert unclear(evaluation) == []
    assert [answer.outcome for answer in zero.gates] == ["pass", "pass", "not_configured"]


@pytest.mark.slow
def test_an_excuse_covers_a_test_that_is_gone_from_the_commit_but_not_one_that_fails_there(tmp_path):
    shop = Shop(tmp_path / "base")
    gone = make_tree(tmp_path / "gone", {"shop.py": BROKEN, FILE: "import shop\n" + EARLY})
    red = make_tree(tmp_path / "red", {"shop.py": BROKEN, FILE: TESTS + EARLY})

    assert collect_full_suite(shop.context({}, excused=LATE, commit=gone)).outcome == "pass"
    assert collect_full_suite(shop.context({}, excused=LATE, commit=red)).outcome == "fail"


def test_only_a_green_baseline_is_kept_and_only_under_its_key(tmp_path):
    green, red = Shop(tmp_path / "green"), Shop(tmp_path / "red", {"shop.py": BROKEN})

    def failures(key, shop):
        run = Baselines(tmp_path / "kept", key).outcomes(shop.runner, shop.base, ("tests",))
        return len(run.having("failed"))

    assert [failures("one", red), failures("one", green), failures("one", red)] == [1, 0, 0]
    assert failures("another", red) == 1
