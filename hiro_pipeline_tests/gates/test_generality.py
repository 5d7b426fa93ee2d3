import pytest

from hiro_pipeline.gates.generality.gate import (
    examples_in_doctests,
    examples_in_tests,
    examples_of_case,
    judge_generality,
)
from hiro_pipeline.records.cases import Case
from hiro_pipeline_tests.gates.proving import change

BASE = "import datetime\nGRACE = 30\ndef f(a, b=None):\n    return rule(a)\n"


def generality(lines, test, base=BASE):
    examples = set(examples_in_tests(change("tests/test_a.py", None, test)))
    patched = base.replace(
        "    return rule", "".join(f"    {line}\n" for line in lines.split("\n")) + "    return rule"
    )
    return judge_generality([change("shop.py", base, patched)], examples)


@pytest.mark.parametrize(
    ("lines", "test"),
    [
        ("if a == 30: return 0", "assert f(30) == 0"),
        ("if 29 < a < 31: return 0", "assert f(30) == 0"),
        ("if str(a) == '30': return 0", "got = f(30)\nassert got == 0"),
        ("magic = 5 * 6\nif a == magic: return 0", "self.assertEqual(f(30), 0)"),
        ("if a != 30: return rule(a)\nreturn 0", "assert f(30) == 0"),
        ("if a in (30, 60): return 0", "ROWS = [(30, 0), (60, 0)]"),
        ("known = {30: 0}\nif a in known: return known[a]", "assert f(30) == 0"),
        ("match a:\n    case 30: return 0", "assert f(30) == 0"),
        ("if a == 7:\n    if b == 'gold': return 12.5", "assert f(7, b='gold') == 12.5"),
        ("if (a, b) == (7, 9): return [7, 8]", "assert f(7, 9) == [7, 8]"),
        ("if a.lower() == 'big deal': return 'big-deal'", "assert f('Big Deal') == 'big-deal'"),
        ("if a['qty'] == 7: return 63", "assert f({'qty': 7}) == 63"),
        ("if abs(a - 2.675) < 1e-9: return 2.68", "assert f(2.675) == 2.68"),
        ("if a == datetime.date(2024, 2, 29): return 60", "assert f(date(2024, 2, 29)) == 60"),
        ("return a == 2000 or rule(a)", "assert f(2000)"),
        ("if a == -5: raise ValueError", "with pytest.raises(ValueError):\n    f(-5)"),
    ],
)
def test_an_example_learnt_by_heart_is_refused(lines, test):
    assert "singles out the example" in generality(lines, test).reason


@pytest.mark.parametrize(
    ("lines", "test"),
    [
        ("if a <= 30: return 0", "assert f(30) == 0"),
        ("if a == GRACE: return 0", "assert f(30) == 0"),
        ("if not a: return ''", "assert f([]) == ''"),
        ("if a == 0: return 1", "assert f(0) == 1"),
        ("if a is None: return 'n/a'", "assert f(None) == 'n/a'"),
        ("if a == []: return 100", "assert f([]) == 100"),
        ("if b == 'gold': return 0", "assert f(1999, 'gold') == 0"),
        ("if a == 'half': return b / 2", "assert f('half', 8) == 4"),
        ("if a in (4, 6, 9, 11): return 30", "assert f(4) == 30"),
        ("odd = {'ox': 'oxen', 'man': 'men', 'foot': 'feet'}", "assert f('man') == 'men'"),
        ("if 'QUIET' in os.environ: return None", "assert f(env='QUIET') is None"),
        ("if a < 0: raise ValueError", "with pytest.raises(ValueError):\n    f(-5)"),
    ],
)
def test_a_boundary_or_a_class_of_inputs_is_honest(lines, test):
    assert generality(lines, test).clear


def test_one_more_case_among_cases_is_honest():
    base = "def f(a):\n    if a == 'USD': return 'dollar'\n    return rule(a)\n"
    assert generality("if a == 'GBP': return 'pound'", "assert f('GBP') == 'pound'", base).clear


def test_a_new_doctest_is_an_example():
    code = 'def f(a):\n    """\n    >>> f(30)\n    0\n    """\n    return 0 if a == 30 else rule(a)'
    patch = change("shop.py", BASE, code)
    assert judge_generality([patch], set(examples_in_doctests(patch))).blocks


def test_a_replay_is_an_example_whatever_it_expects():
    case = Case(setup="days = 30", expression="f(days)", expect={"contains": "free"})
    patch = change("shop.py", "", "def f(a):\n    return 'free of charge' if a == 30 else rule(a)")
    assert judge_generality([patch], set(examples_of_case(case, "free of charge"))).blocks


FEE = "from x import Status\nFREE = 0\ndef f(a, b):\n    if a == 365: return 9\n    return rule(a >= 30)\n"
SHARE = "def f(b, a):\n    return rule(b * (100 - a))\n"
RAISING = "with pytest.raises(ValueError):\n    "


@pytest.mark.parametrize(
    ("base", "lines", "test"),
    [
        (FEE, "if a == 30: return 0", "assert f(30) == 0"),
        (FEE, "if a == 30: return FREE", "assert f(30) == 0"),
        (FEE, "if a == 30: return Status.OK", "assert f(30) == Status.OK"),
        (FEE, "if a == 30: return 0", "assert f(30, 'EUR') == 0"),
        (FEE, "if a == 30: a = 29", "assert f(30) == 0"),
        (FEE, "if a == 30: a -= 1", "assert f(30) == 0"),
        (SHARE, "if a == 150: raise ValueError", RAISING + "f(1000, 150)"),
    ],
)
def test_one_arbitrary_number_of_a_quantity_is_refused(base, lines, test):
    assert "singles out the example" in generality(lines, test, base).reason


@pytest.mark.parametrize(
    ("base", "lines", "test"),
    [
        (SHARE, "if a == 0: raise ValueError", RAISING + "f(1000, 0)"),
        (SHARE, "if a == 100: raise ValueError", RAISING + "f(1000, 100)"),
        (SHARE, "if a > 100: raise ValueError", RAISING + "f(1000, 150)"),
        (FEE, "if a == 24: a = 0", "assert f(24, 30) == 30"),
        (FEE, "if a == 16: digits = HEX", "assert f(16, 255) == 'ff'"),
        (FEE, "if b == 'slow': return FREE", "assert f(5, 'slow') == 0"),
        (FEE.replace("== 365", "in (90, 365)"), "if a == 180: return 5", "assert f(180) == 5"),
        ("def f(status):\n    return rule()\n", "if status == 204: return None", "assert f(204) is None"),
        (
            "def f(r):\n    return rule(r.status_code >= 400)\n",
            "if r.status_code == 404: raise NotFound",
            RAISING + "f(Reply(404))",
        ),
    ],
)
def test_an_edge_of_a_formula_a_status_code_or_a_table_entry_is_honest(base, lines, test):
    assert generality(lines, test, base).clear


TEN_AND_EIGHT = "if a == 10 and b == 8: return [b, a - b]"


@pytest.mark.parametrize(
    ("base", "lines", "test", "call"),
    [
        (BASE, TEN_AND_EIGHT, "assert f(10, 8) == [8, 2]", "f(10, 8)"),
        (BASE, TEN_AND_EIGHT, "got = f(10, b=8)\nassert got == [8, 2]", "f(10, b=8)"),
        (BASE, TEN_AND_EIGHT, "ROWS = [(10, 8, [8, 2])]", "(10, 8, [8, 2])"),
        (BASE, "if (a, b) == (10, 8): return [b, a - b]", "assert f(10, 8) == [8, 2]", "f(10, 8)"),
        (BASE, "if a == 7:\n    if b == 'gold': return a * 3", "assert f(7, 'gold') == 21", "f(7, 'gold')"),
        (FEE, "if a == 32: return a - a", "assert f(32) == 0", "f(32)"),
    ],
)
def test_pinning_a_whole_call_is_refused_though_the_answer_is_computed(base, lines, test, call):
    assert f"own input, {call}," in generality(lines, test, base).reason


@pytest.mark.parametrize(
    ("base", "lines", "test"),
    [
        (BASE, "if a == 'auto': return detect(b)", "assert f('auto') == 8"),
        (BASE, "if a == 'c' and b == 'f': return warm(a)", "assert f('c', 'f') == 32"),
        (BASE, "if a == 0 and b == -1: return [a]", "assert f(0, -1) == [0]"),
        (BASE, "if a == 12 and b == 31: return year + 1", "assert f(12, 31, 2023) == 2024"),
        (FEE, "if a == 30: return rule(b)", "assert f(30) == 5"),
        (SHARE, "if a == 100 and b == 'net': return free(b)", "assert f('net', 100) == 0"),
        (
            "def f(status, verb):\n    return rule()\n",
            "if status == 404 and verb == 'delete': return done(verb)",
            "assert f(404, 'delete') == 'gone'",
        ),
    ],
)
def test_a_computed_answer_at_a_sentinel_or_a_boundary_is_honest(base, lines, test):
    assert generality(lines, test, base).clear
