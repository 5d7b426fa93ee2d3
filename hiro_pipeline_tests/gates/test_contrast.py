import pytest

from hiro_pipeline.gates.contrast.failures import Credit
from hiro_pipeline.gates.contrast.gate import blame_uncollected, judge_contrast, judge_repeat
from hiro_pipeline.records.layout import FileChange
from hiro_pipeline.records.runs import Activity, Raised, TestResult, TestRun


def red(name="t::a", kind="AssertionError", message="", inside=True, at="shop.py:2 in fee", **more):
    error = Raised(lineage=(kind, "Exception"), message=message, through_production=inside, raised_at=at)
    return TestResult(id=name, outcome="failed", errors=(error,), **more)


def green(name="t::a", outcome="passed", **more):
    return TestResult(id=name, outcome=outcome, **more)


def judged(baseline, candidate, crashes=True, earlier=None):
    runs = TestRun(tests=baseline), TestRun(tests=candidate)
    credit = Credit(crashes, keywords=frozenset(["strict"]), called=frozenset(["f"]))
    return judge_contrast(*runs, credit, earlier and TestRun(tests=earlier))


def outside(kind, message="", calls=True):
    return red(kind=kind, message=message, inside=False, activity=Activity(calls_production=calls))


@pytest.mark.parametrize(
    "failure",
    [
        red(),
        red(kind="Failed", message="DID NOT RAISE"),
        red(kind="KeyError"),
        red(kind="timeout"),
        red(kind="MemoryError"),
        red(kind="Failed", message="Timeout >1.0s"),
        red(kind="TypeError", message="unexpected keyword argument 'inner'"),
        outside("TypeError", "cannot unpack non-iterable NoneType object"),
        outside("AttributeError", "'NoneType' object has no attribute 'group'"),
        outside("AttributeError", "Can't pickle local object 'Cart.__init__.<locals>.<lambda>'"),
        outside("KeyError", "'total'"),
        outside("TypeError", "Object of type Decimal is not JSON serializable"),
    ],
)
def test_an_assertion_or_a_crash_of_the_codes_making_shows_a_fix(failure):
    assert judged([failure], [green()]).contrast == "improvement_demonstrated"


@pytest.mark.parametrize(
    ("failure", "why"),
    [
        (outside("TypeError", "f() takes 1 positional argument but 2 were given"), "parameter is new"),
        (outside("TypeError", "Cart.__init__() takes 1 positional argument but 2 were given"), "is new"),
        (outside("KeyError", calls=False), "does not come from production"),
        (outside("AttributeError", "'Cart' object has no attribute 'total'"), "does not come from"),
        (outside("AttributeError", "OVERDUE"), "does not come from"),
        (outside("AttributeError", "property 'total' of 'Cart' object has no setter"), "does not come from"),
        (outside("TypeError", "'NoneType' object is not callable"), "does not come from"),
        (outside("ImportError"), "does not come from"),
        (outside("Failed", "Timeout >1.0s"), "does not come from"),
        (red(kind="TypeError", message="unexpected keyword argument 'strict'"), "keyword is new"),
        (red(phase="setup"), "set-up"),
        (red(kind="CollectionError", phase="collect"), "collected"),
    ],
)
def test_any_other_failure_is_inconclusive_even_beside_a_good_one(failure, why):
    finding = judged([failure, red("t::b")], [green(), green("t::b")])
    assert finding.contrast == "inconclusive"
    assert why in finding.gate.reason


def test_policy_can_credit_assertions_only():
    assert judged([red(kind="KeyError")], [green()], crashes=False).gate.blocks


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
    assert judge_contrast(TestRun(tests=[red()]), broken, Credit()).gate.blocks


@pytest.mark.parametrize(
    ("again", "stands"), [((red, green), True), ((green, green), False), ((red, red), False)]
)
def test_a_contrast_has_to_come_out_the_same_again(again, stands):
    runs = [TestRun(tests=[outcome()]) for outcome in again]
    assert judge_repeat(judged([red()], [green()]), *runs).gate.clear is stands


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
