import pytest

from hiro_pipeline.gates.behaviour.gate import judge_behaviour
from hiro_pipeline.gates.contrast.gate import FailToPassTest
from hiro_pipeline.records.runs import Activity, Raised, TestResult
from hiro_pipeline.sandbox.inside.equality import equals_anything
from hiro_pipeline_tests.gates.proving import change

BASE = "VERSION = 1\nGRACE = 29\ndef fee(days):\n    return 500 * (days > GRACE)\n"
PATCHED = BASE.replace("= 1", "= 2").replace("29", "30") + "def is_late(value):\n    return value > 30\n"
BUSY = Activity(calls_production=True, touches_change=True)


def behaviour(check, head="", activity=BUSY, patched=PATCHED, name="tests/test_a.py::test_a"):
    """The test fails on the base at the last line of `check`."""
    source = f"import inspect, shop\n{head}\ndef test_a():\n    {check}"
    place = f"tests/test_a.py:{len(source.splitlines())} in test_a"
    red = TestResult(id=name, outcome="failed", errors=[Raised(lineage=["AssertionError"], traceback=place)])
    shown = FailToPassTest(red, TestResult(id=name, outcome="passed", activity=activity))
    edits = [change("shop.py", BASE, patched)]
    return judge_behaviour([shown], edits, {"tests/test_a.py": source.encode()}, None)


@pytest.mark.parametrize(
    ("head", "check", "why"),
    [
        ("", "assert shop.VERSION == 2", "constant"),
        ("", "self.assertEqual(shop.VERSION, 2)", "constant"),
    ],
)
def test_a_check_on_what_the_code_looks_like_is_hollow_whatever_else_the_test_runs(head, check, why):
    gate = behaviour(check, head)
    assert gate.blocks
    assert why in gate.reason


@pytest.mark.parametrize(
    ("head", "check"),
    [
        ("", "assert shop.fee(30) == 0"),
        ("", "assert getattr(shop, 'fee')(30) == 0"),
        ("", "assert shop.GRACE == 30"),
        ("", "assert shop.banner() == f'shop {shop.VERSION}'"),
    ],
)
def test_a_check_on_what_the_code_does_is_sound(head, check):
    assert behaviour(check, head).clear


@pytest.mark.parametrize(
    ("activity", "why"),
    [
        (Activity(touches_change=True), "calls no production"),
        (Activity(calls_production=True), "runs no line"),
    ],
)
def test_a_test_must_call_the_code_and_run_a_changed_line(activity, why):
    assert why in behaviour("assert helper()", activity=activity).reason


def answering(answer):
    return type("Value", (), {"__eq__": lambda _, other: answer(other)})()


@pytest.mark.parametrize("kind", [object, int, float, str, bytes, list, tuple, dict])
def test_a_value_that_equals_everything_of_one_type_is_a_wildcard(kind):
    assert equals_anything([answering(lambda other: int(type(other) is kind))])


def test_a_query_builder_is_no_wildcard():
    assert not equals_anything(answering(lambda other: f"column = {other}"))


@pytest.mark.parametrize(
    ("handler", "check", "is_sound"),
    [
        ("except Exception: pass", "shop.fee(31)", False),
        ("except: return None", "shop.fee(31)", False),
        ("except KeyError: pass", "shop.fee(31)", True),
        ("except Exception as error: report(error)", "shop.fee(31)", True),
        ("except Exception: return 0", "assert shop.fee(31) == 0", True),
    ],
)
def test_silencing_every_exception_needs_a_test_that_asserts(handler, check, is_sound):
    crash = Raised(lineage=["KeyError"], traceback="t.py:2 in test_a", through_production=True)
    red = TestResult(id="t.py::test_a", outcome="failed", errors=[crash])
    shown = FailToPassTest(red, TestResult(id=red.id, outcome="passed", activity=BUSY))
    edit = change("shop.py", BASE, f"def fee(days):\n    try: return FEES[days]\n    {handler}\n")
    tests = {"t.py": f"def test_a():\n    {check}\n".encode()}
    assert judge_behaviour([shown], [edit], tests, None).clear is is_sound


@pytest.mark.parametrize(
    ("header", "is_sound"),
    [
        ("def fee(days, calls=[])", False),
        ("def fee(days, *, calls=[])", False),
        ("async def fee(days, calls=[])", False),
        ("def fee(days, *, calls=())", True),
    ],
)
def test_a_test_that_passes_only_once_shows_nothing_if_a_new_default_can_count_calls(header, is_sound):
    red = TestResult(id="t.py::test_a", outcome="failed", errors=[Raised(lineage=["AssertionError"])])
    shown = FailToPassTest(red, TestResult(id=red.id, outcome="passed", activity=BUSY), holds_again=False)
    edit = change("shop.py", BASE, BASE.replace("def fee(days)", header))
    assert judge_behaviour([shown], [edit], {}, None).clear is is_sound
