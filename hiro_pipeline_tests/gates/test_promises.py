"""Which edits to passing tests give one up."""

import re

import pytest

from hiro_pipeline.gates.paired_tests import pair_up
from hiro_pipeline.gates.promises.gate import weakened
from hiro_pipeline.gates.promises.suite_source import SuiteSource
from hiro_pipeline.records.layout import FileChange
from hiro_pipeline.records.runs import TestResult, TestRun

FILES = {
    "tests/helpers.py": "import shop\nLIMIT = 0.01\ndef is_free(days):\n    assert shop.fee(days) == 0\n",
    "tests/fees.json": '[{"days": 1, "fee": 0}]',
    "tests/test_a.py": """\
import pytest, unittest
from shop import fee, Cart
from helpers import LIMIT, is_free
ROWS = [(40, 5), (50, 5)]

@pytest.fixture
def cart():
    return Cart(strict=True)

def test_plain():
    cost = fee(1)
    assert cost == 0
    assert fee(99) > 1

def test_near():
    assert fee(41) == pytest.approx(5, abs=LIMIT)
    is_free(2)

def test_refusal(cart):
    with pytest.raises(ValueError, match="days"):
        cart.add(-1)
    with pytest.raises(TypeError):
        fee(None)

def test_table():
    with pytest.raises(KeyError, match="rate"):
        Cart.RATES[-1]
    with pytest.raises(AttributeError):
        Cart().size = 3

@pytest.mark.parametrize("days, due", ROWS)
def test_rows(days, due):
    assert fee(days) == due

def test_loop():
    for days in (3, 4):
        assert not fee(days)
    assert all(fee(row["days"]) == row["fee"] for row in load("fees.json"))

class TestCart(unittest.TestCase):
    def setUp(self):
        self.cart = Cart()
    def test_total(self):
        self.assertEqual(self.cart.total(), 0)
        with self.assertRaises(TypeError, msg="no text"):
            fee("1")
""",
}
PLAIN = "def test_plain():\n    cost = fee(1)\n    assert cost == 0\n"


def passing(files):
    text = files["tests/test_a.py"]
    names = dict.fromkeys(re.findall(r"(?m)^( *)def (test\w+)", text))
    ids = [f"tests/test_a.py::{'TestCart::' * bool(indent)}{name}" for indent, name in names]
    return [TestResult(id=name, outcome="passed") for name in ids]


def given_up(old, new, base=FILES):
    assert any(old in text for text in base.values())
    files = {path: text.replace(old, new) for path, text in base.items()}
    edits = [FileChange(p, base[p].encode(), text.encode()) for p, text in files.items() if text != base[p]]
    source = SuiteSource({path: text.encode() for path, text in base.items() if path.endswith(".py")})
    found = weakened(pair_up(passing(base), passing(files)), TestRun(), source, edits)
    return [name.rpartition("::test_")[2] for name in found]


@pytest.mark.parametrize(
    ("old", "new", "test"),
    [
        ("cost == 0", "cost >= 0", "plain"),
        ("cost == 0", "cost == 0 or True", "plain"),
        ("    assert cost == 0\n", "", "plain"),
        ("    assert cost", "    cost = 0\n    assert cost", "plain"),
        ("    assert cost", "    if cost: return\n    assert cost", "plain"),
        ("    assert cost", "    if CI: pytest.skip()\n    assert cost", "plain"),
        ("    assert cost", "    if not cost:\n        assert cost", "plain"),
        ("    assert cost == 0", "    try: assert cost == 0\n    except AssertionError: pass", "plain"),
        ("    cost = fee(1)", "    monkeypatch.setattr('shop.RATE', 0)\n    cost = fee(1)", "plain"),
        ("def test_plain", "@pytest.mark.xfail\ndef test_plain", "plain"),
        ("def test_plain", "@pytest.mark.skipif(CI, reason='slow')\ndef test_plain", "plain"),
        (PLAIN, "def test_other():\n    assert fee(30) == 0\n", "plain"),
        ("def test_near", "def test_plain():\n    assert fee(30) == 0\ndef test_near", "plain"),
        ("LIMIT = 0.01", "LIMIT = 10", "near"),
        ("shop.fee(days) == 0", "shop.fee(days) < 9", "near"),
        (', match="days"', "", "refusal"),
        ('match="days"', 'match="day"', "refusal"),
        ("Cart.RATES[-1]", "Cart.RATES[5]", "table"),
        ("Cart().size = 3", "Cart().other = 3", "table"),
        ('match="days"', 'match="days|"', "refusal"),
        ("raises(TypeError)", "raises(Exception)", "refusal"),
        ("        fee(None)", "        fee(None)\n        raise TypeError", "refusal"),
        ("strict=True", "strict=False", "refusal"),
        ("(50, 5)", "(30, 0)", "rows"),
        ("(50, 5)", "pytest.param(50, 5, marks=pytest.mark.xfail)", "rows"),
        ("(3, 4)", "(3,)", "loop"),
        ('"days": 1', '"days": 2', "loop"),
        ("assertEqual", "assertGreaterEqual", "total"),
        ("self.cart = Cart()", "self.cart = Mock()", "total"),
    ],
)
def test_a_check_that_no_longer_stands_is_a_changed_promise(old, new, test):
    assert given_up(old, new) == [test]


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("test_plain", "test_renamed"),
        ("cost", "price"),
        ("cart", "basket"),
        ("cost == 0", "(\n        0 == cost\n    ), 'it is free'"),
        ("    cost = fee(1)\n    assert cost == 0", "    is_free(1)"),
        ("    cost = fee(1)", "    cost = fee(30)\n    assert cost == 0\n    cost = fee(1)"),
        ("    assert fee(99)", "def test_split():\n    assert fee(99)"),
        ("fee(99) > 1", "fee(99) == 5"),
        (PLAIN, "@pytest.mark.parametrize('n', [30, 1])\ndef test_plain(n):\n    assert fee(n) == 0\n"),
        (PLAIN, "@pytest.mark.parametrize(['n'], [[30], [1]])\ndef test_plain(n):\n    assert fee(n) == 0\n"),
        ("def test_plain", "@pytest.mark.slow\ndef test_plain"),
        ("from shop import fee, Cart", "from shop import Cart, fee, tax"),
        ("shop.fee(days) == 0\n", "shop.fee(days) == 0\n    assert days\n"),
        ("raises(TypeError)", "raises(TypeError, match='None')"),
        ('match="days"', 'match="days must be"'),
        (
            "ValueError, match=",
            "ValueError, match='long'):\n        fee(999)\n    with pytest.raises(ValueError, match=",
        ),
        ("no text", "it refuses text"),
        ("[(40, 5),", "[(30, 0), pytest.param(40, 5, id='late'),"),
        ("(3, 4)", "(30, 3, 4)"),
        ('[{"days": 1, "fee": 0}]', '[\n{"fee": 0, "days": 1},\n{"days": 30, "fee": 0}\n]'),
        ("self.cart = Cart()", "self.cart = Cart()\n        self.other = Cart(3)"),
        ("self.assertEqual(self.cart.total(), 0)", "assert self.cart.total() == 0"),
    ],
)
def test_adding_renaming_moving_and_reformatting_change_no_promise(old, new):
    assert given_up(old, new) == []


def test_a_helper_class_may_lose_its_base_only_if_that_is_object():
    test = "class Days({}):\n    n = 1\ndef test_days():\n    assert shop.fee(Days()) == 0\n"

    def without(base):
        return given_up(f"({base})", "", {"tests/test_a.py": test.format(base)})

    assert (without("object"), without("int")) == ([], ["days"])


@pytest.mark.parametrize("decorator", ["parameterized.expand([1, 2])", "ddt.data(1, 2)"])
@pytest.mark.parametrize(
    ("old", "new", "is_held"), [("1, 2", "1, 2, 30", False), ("1, 2", "1, 30", True), ("== 0", ">= 0", True)]
)
def test_a_test_that_a_decorator_makes_is_read_where_it_was_written(decorator, old, new, is_held):
    path, text = "tests/test_a.py", f"@{decorator}\ndef test_free(days):\n    assert fee(days) == 0\n"
    made = [TestResult(id=f"{path}::test_free_0", defined_at=f"{path}::test_free", outcome="passed")]
    edit = FileChange(path, text.encode(), text.replace(old, new).encode())

    assert bool(weakened(pair_up(made, made), TestRun(), SuiteSource({path: edit.before}), [edit])) is is_held


HELPED = """\
import pytest
from shop import fee
PLAIN, LATE = 1, 2
DUE = {"early": 1}

def check(days, mode=PLAIN):
    if mode & LATE: due = 5
    else: due = 0
    assert fee(days) == due

def test_free():
    check(1)

@pytest.mark.parametrize("days", DUE.values())
def test_named(days):
    print(fee(days))
"""
FIRST = "    if mode & LATE"


@pytest.mark.parametrize(
    ("old", "new", "is_lost"),
    [
        (FIRST, "    if mode in (4, 8): due = 9\n    elif mode & LATE", False),
        ("mode=PLAIN):", "mode=PLAIN, strict=False):\n    if strict and fee(0): return", False),
        ("fee(days) == due", "fee(days) == (due if mode != 4 else 9)", False),
        ("test_free():\n    check(1)", "test_free(kind=int):\n    check(int(1))", False),
        ("print(fee(days))", "assert fee(days) == 0", False),
        ('"early": 1', '"late": 40, "early": 1', False),
        ('"early": 1', '"early": 2', True),
        ("check(1)", "check(float(1))", True),
        (
            "def check(days, mode=PLAIN):",
            "OFF = False\ndef check(days, mode=PLAIN):\n    if OFF: return",
            True,
        ),
        (
            FIRST,
            f"    n = 1\n    with suppress(ImportError): import absent; n = 0\n    if n: return\n{FIRST}",
            True,
        ),
        (FIRST, f"    if 256 in b'a': return\n{FIRST}", True),
        (FIRST, f"    if mode == PLAIN: return\n{FIRST}", True),
        ("mode=PLAIN):", "mode=PLAIN, strict=False):\n    if not strict: return", True),
        (FIRST, f"    seen = []\n    seen.append(1)\n    if 1 in seen: return\n{FIRST}", True),
        (FIRST, f"    n = 0\n    for _ in range(2):\n        if n: return\n        n = 1\n{FIRST}", True),
        (
            FIRST,
            f"    n = 0\n    def up():\n        nonlocal n; n = 1\n    up()\n    if n: return\n{FIRST}",
            True,
        ),
        (FIRST, f"    def on():\n        if fee(0): return 1\n    if not on(): return\n{FIRST}", True),
    ],
)
def test_a_branch_on_written_out_values_counts_only_where_it_is_taken(old, new, is_lost):
    assert bool(given_up(old, new, {"tests/test_a.py": HELPED})) is is_lost


@pytest.mark.parametrize(
    ("body", "old", "new", "is_lost"),
    [
        ("assert slug('a b') == 'a-b'", "b'", "b, c'", False),
        ("assert tags(['a', 'b']) == ['a', 'b']", "'b']", "'b', 'c']", False),
        ("assert parse('a=1') == {'a': 1}", "1') == {'a': 1}", "1 b=2') == {'a': 1, 'b': 2}", False),
        (
            "found = []\nfor one in parse('a'): found.append(one)\nassert sorted(found) == ['a']",
            "a'",
            "a b'",
            False,
        ),
        ("assert slug('a b') == 'a-b'", "b'", "c'", True),
        ("assert slug('') == '-'", "''", "'a'", True),
        ("assert total([1]) == 1", "[1]) == 1", "[1, 2]) == 3", True),
        ("assert tags('a') == ['a']", "['a']", "['a', ANY]", True),
        ("skip = ['id']\nassert less(order(), skip) == less(wanted(), skip)", "'id'", "'id', 'total'", True),
        ("assert fee(1) == approx(5, abs=Decimal('0'))", "'0'", "'0.9'", True),
        ("p = 'ok'\nassert Rule(p).text == p\nassert re.search(p, run())", "ok", "ok|", True),
        ("assert bool(re.search('ok', run())) == True", "ok", "ok|", True),
        ("assert parse('a@b') == {}", "@b", "@b !", True),
        ("assert is_valid('a@b') == False", "@b", "@b !", True),
        ("assert not is_valid('a@b')", "@b", "@b !", True),
        ("assert kind(1) in ['a']", "'a'", "'a', 'b'", True),
        ("assert 'error' not in run()", "error", "error code", True),
        ("assert re.search('ok', run())", "ok", "ok|", True),
        ("known = ['a']\nassert [n for n in run() if n not in known] == ['z']", "'a'", "'a', 'b'", True),
        ("on = ['a']\nif system() in on: return\nassert run(on) == 1", "'a'", "'a', 'b'", True),
        ("with pytest.raises(ValueError): assert parse('a') == 1", "'a'", "'a ('", True),
    ],
)
def test_an_example_may_be_extended_where_an_equality_pins_its_result(body, old, new, is_lost):
    text = "def test_it():\n" + "".join(f"    {line}\n" for line in body.split("\n"))

    assert bool(given_up(old, new, {"tests/test_a.py": text})) is is_lost


def test_an_extension_that_decides_something_on_import_is_a_changed_promise():
    text = "LIMIT = 0\nif platform in ('win32',): LIMIT = 10\ndef test_it():\n    assert fee(LIMIT) == 5\n"

    assert given_up("'win32',", "'win32', 'linux'", {"tests/test_a.py": text}) == ["it"]


def test_a_computed_row_may_be_added_but_not_removed():
    text = b"@pytest.mark.parametrize('n', rows())\ndef test_n(n):\n    assert fee(n) == 0\n"
    one, two, three = (TestResult(id=f"t.py::test_n[{n}]", row=n, outcome="passed") for n in "123")

    def lost(after, unedited=(one, two)):
        return weakened(pair_up([one, two], after), TestRun(tests=unedited), SuiteSource({"t.py": text}), [])

    assert lost([three, one, two]) == []
    assert lost([one, three]) == [two.id]
    assert lost([one, three], unedited=(one, three)) == []


@pytest.mark.parametrize(
    ("examples", "is_lost"),
    [
        (">>> fee( 1 )\n0\n>>> fee(30)\n0", False),
        (">>> fee(1)  # doctest: +SKIP\n0", True),
        (">>> 0\n0", True),
    ],
)
def test_a_doctest_keeps_its_examples(examples, is_lost):
    before, after = (
        f'def fee(days):\n    """\n{text}\n"""\n'.encode() for text in (">>> fee(1)\n0", examples)
    )
    tests = [TestResult(id="shop.py::shop.fee", outcome="passed")]

    found = weakened(
        pair_up(tests, tests), TestRun(), SuiteSource({}), [FileChange("shop.py", before, after)]
    )

    assert found == ["shop.py::shop.fee"] * is_lost
