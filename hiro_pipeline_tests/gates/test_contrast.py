import pytest

from hiro_pipeline.gates.contrast import blame_uncollected, judge_contrast, judge_repeat
from hiro_pipeline.gates.failures import Credit, lines_expected_to_raise, named_crashes
from hiro_pipeline.records.ideas import Idea
from hiro_pipeline.records.layout import FileChange
from hiro_pipeline.records.runs import Activity, Raised, TestResult, TestRun


def red(name="t::a", kind="AssertionError", message="", inside=True, at="shop.py:2 in fee", **more):
    error = Raised(lineage=(kind, "Exception"), message=message, through_production=inside, raised_at=at)
    return TestResult(id=name, outcome="failed", errors=(error,), **more)


def green(name="t::a", outcome="passed", **more):
    return TestResult(id=name, outcome=outcome, **more)


def judged(baseline, candidate, title="It is wrong", crashes=True, earlier=None):
    credit = Credit(named_crashes(Idea(title=title)), crashes, frozenset(["strict"]))
    runs = TestRun(tests=baseline), TestRun(tests=candidate)
    return judge_contrast(*runs, credit, earlier and TestRun(tests=earlier))


@pytest.mark.parametrize(
    ("failure", "title"),
    [
        (red(), "Wrong"),
        (red(kind="Failed", message="DID NOT RAISE"), "Wrong"),
        (red(kind="KeyError"), "fee raises KeyError"),
        (red(kind="timeout"), "fee never returns"),
        (red(kind="timeout"), "Fix an infinite read loop"),
        (red(kind="RuntimeError", at="t:9 in read"), "fee hangs"),
        (red(kind="MemoryError"), "fee hangs"),
        (red(kind="Failed", message="Timeout >1.0s"), "An infinite loop in fee"),
        (red(kind="TypeError", message="unexpected keyword argument 'inner'"), "TypeError"),
    ],
)
def test_an_assertion_or_the_reported_crash_shows_a_fix(failure, title):
    assert judged([failure], [green()], title).contrast == "improvement_demonstrated"


@pytest.mark.parametrize(
    ("failure", "why"),
    [
        (red(kind="KeyError"), "does not name; if that is the bug, name KeyError in the commit message"),
        (
            red(kind="TypeError", message="f() takes 1 positional argument but 2 were given", inside=False),
            "parameter is new",
        ),
        (red(kind="Failed", message="Timeout >1.0s"), "does not name"),
        (red(kind="TypeError", inside=False), "does not come from production"),
        (red(kind="TypeError", message="unexpected keyword argument 'strict'"), "keyword is new"),
        (red(phase="setup"), "set-up"),
        (red(kind="CollectionError", phase="collect"), "collected"),
    ],
)
def test_any_other_failure_is_inconclusive_even_beside_a_good_one(failure, why):
    finding = judged([failure, red("t::b")], [green(), green("t::b")], "TypeError, or some Exception")
    assert finding.contrast == "inconclusive"
    assert why in finding.gate.reason


@pytest.mark.parametrize(
    ("failure", "title"),
    [
        (red(kind="RuntimeError", at="t:9 in read"), "fee is wrong"),
        (red(kind="RuntimeError"), "fee hangs"),
        (red(kind="AttributeError", at="t:9 in read"), "fee hangs"),
    ],
)
def test_only_the_tests_own_alarm_stands_for_a_reported_hang(failure, title):
    assert judged([failure], [green()], title).gate.blocks


@pytest.mark.parametrize(
    ("message", "calls", "counts"),
    [
        ("'NoneType' object is not subscriptable", True, True),
        ("cannot unpack non-iterable NoneType object", True, True),
        ("'NoneType' object is not subscriptable", False, False),
        ("'NoneType' object is not callable", True, False),
        ("'Cart' object has no attribute 'total'", True, False),
    ],
)
def test_looking_inside_a_none_that_the_code_gave_is_a_wrong_answer(message, calls, counts):
    failure = red(kind="TypeError", message=message, inside=False, activity=Activity(calls_production=calls))
    assert judged([failure], [green()]).gate.clear is counts


@pytest.mark.parametrize(
    ("line", "message", "counts"),
    [(2, "", True), (4, "", True), (3, "", False), (2, "unexpected keyword argument 'strict'", False)],
)
def test_the_wrong_exception_leaves_a_raises_unmet(line, message, counts):
    test = b"with pytest.raises(Refused):\n    fee(-1)\nfee(1)\nself.assertRaises(Refused, fee, -1)"
    frames = f"t:{line} in a\nshop.py:2 in fee"
    error = Raised(lineage=["TypeError"], message=message, through_production=True, traceback=frames)
    credit = Credit(frozenset(), expecting=lines_expected_to_raise({"t": test}))
    assert (not credit.objection(TestResult(id="t::a", outcome="failed", errors=[error]), green())) is counts


def test_policy_can_credit_assertions_only():
    assert judged([red(kind="KeyError")], [green()], "KeyError", crashes=False).gate.blocks


def test_a_test_that_passes_anyway_shows_nothing():
    assert judged([green()], [green()]).contrast == "already_passing"


@pytest.mark.parametrize("candidate", [[green(outcome="skipped")], [], [red()]])
def test_a_skip_an_absence_and_a_failure_are_no_pass(candidate):
    assert judged([red()], candidate).gate.blocks


def test_a_row_that_was_red_before_is_excused_though_its_id_has_shifted():
    baseline = [red("t::a[0]", row="new"), red("t::a[1]", row="old")]
    candidate = [green("t::a[0]", row="new"), red("t::a[1]", row="old")]
    assert judged(baseline, candidate).gate.blocks
    assert judged(baseline, candidate, earlier=[red("t::a[0]", row="old")]).gate.clear


def test_one_old_failure_excuses_only_itself_and_not_the_new_row_that_takes_its_id():
    rows = [red("t::a[0]", row="new"), red("t::a[1]", row="old")]
    finding = judged([*rows, red("t::b")], [*rows, green("t::b")], earlier=[red("t::a[0]", row="old")])
    assert finding.gate.reason.startswith("t::a[0] fails with the patch")


@pytest.mark.parametrize("others", [[green("t::a[1]", row="other")], []])
def test_a_red_row_that_is_gone_is_not_made_green_by_another(others):
    survivor = green("t::a[0]" if others else "t::a[1]", row="other")
    assert judged([red("t::a[0]", row="bug"), *others], [survivor]).gate.blocks


def test_a_broken_receipt_never_passes():
    broken = TestRun(tests=[green()], fault="pytest exited with 0 during t::b")
    assert judge_contrast(TestRun(tests=[red()]), broken, Credit(frozenset())).gate.blocks


@pytest.mark.parametrize(
    ("again", "stands"), [((red, green), True), ((green, green), False), ((red, red), False)]
)
def test_a_contrast_has_to_come_out_the_same_again(again, stands):
    runs = [TestRun(tests=[outcome()]) for outcome in again]
    assert judge_repeat(judged([red()], [green()]), *runs).gate.clear is stands


@pytest.mark.parametrize(
    ("title", "calls", "counts"),
    [("KeyError", True, True), ("KeyError", False, False), ("Wrong", True, False)],
)
def test_a_reported_item_that_is_missing_from_a_result_shows_a_fix(title, calls, counts):
    failure = red(kind="KeyError", inside=False, activity=Activity(calls_production=calls))
    assert judged([failure], [green()], title).gate.clear is counts


def test_a_test_that_passes_anyway_is_named():
    assert judged([green()], [green()]).gate.reason == "its test t::a does not fail without the patch"


@pytest.mark.parametrize(
    ("path", "source", "is_blamed"),
    [
        ("tests/fee_regression.py", b"def test_a(): ...", True),
        ("tests/test_fee.py", b"def check_a(): ...", True),
        ("tests/helpers.py", b"import pytest", False),
        ("tests/test_ran.py", b"def test_a(): ...", False),
    ],
)
def test_a_new_file_of_tests_that_never_ran_is_named(path, source, is_blamed):
    ran = [green("tests/test_ran.py::test_a")]
    finding = blame_uncollected(judged(ran, ran), TestRun(tests=ran), [FileChange(path, None, source)])
    assert finding.gate.blocks
    assert (f"collects no test from {path}" in finding.gate.reason) is is_blamed
