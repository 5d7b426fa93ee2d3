"""Special cases, told from rules by running the inputs around an example."""

import time

import pytest

from hiro_pipeline.gates.differences.seeds import Seed
from hiro_pipeline.gates.generality.branches import with_arms_noted
from hiro_pipeline.gates.generality.gate import ExampleRuns, by_spelling
from hiro_pipeline.sandbox.programs import program_runner
from hiro_pipeline_tests.gates.proving import change
from hiro_pipeline_tests.runners import make_runner, make_tree

HEAD = "GRACE = {'basic': 30, 'firm': 45}\nMODES = ('auto', 'manual')\n"
# The lines that a patch puts at the top of a function of `a` and `b`, and the arguments of its examples.
BY_HEART = [
    ("if a == 30: return 0", "30"),
    ("if 29 < a < 31: return 0", "30"),
    ("if str(a) == '30': return 0", "30"),
    ("gap = a - 45\nif not gap: return 7", "45"),
    ("if a * a == 121: return 0", "11"),
    ("if a != 30: return 1", "30"),
    ("return 5 * (a != 30)", "30"),
    ("if a == 30: a = 29", "30, 'basic'"),
    ("if a in (30, 60): return 0", "30", "60"),
    ("if a in (30, -1): return 0", "30, 5", "-1, 5"),
    ("for day in a:\n    if day == 30: b = 0", "[30, 7, 30]"),
    ("for day in a:\n    if day in (30, 45): b = 0", "[30]", "[30, 7, 45]"),
    ("return {-1205: 0}.get(a, 5)", "-1205"),
    ("try: return {30: 0}[a]\nexcept KeyError: pass", "30"),
    ("match a:\n    case 30: return 0", "30"),
    ("if (a, b) == (10, 8): return [b, a - b]", "10, b=8"),
    ("if a.lower() == 'big deal': return 'big-deal'", "'Big Deal'"),
    ("if a == {'title': 'Big Deal'}: return 0", "{'title': 'Big Deal'}"),
    ("if b == 'bob': return 0", "{'bob': 1}, 'bob'"),
    ("if sum(map(ord, a)) == 294 and a[0] == 'a' and a[1] == 'b': return 0", "'abc'"),
    ("if abs(a - 2.675) < 1e-9: return 2.68", "2.675"),
]
RULES = [
    ("if a <= 30: return 0", "30"),
    ("if a == GRACE[b]: return 0", "30, 'basic'"),
    ("if not a: return ''", "[]"),
    ("if a == 0: return 1", "0"),
    ("if b == 'gold': return 0", "1999, 'gold'"),
    ("if a == 'auto': return 8", "'auto'"),
    ("if 'SHOP_CLOSED' in a: return 0", "{'SHOP_CLOSED': '1'}"),
    ("if a in (4, 6, 9, 11): return 30", "4"),
    ("if a % 400 == 0: return True", "2000"),
    ("if 999_950 <= a < 1_000_000: return 0", "1000**2 - 1", "999_999"),
    ("if a < 0: raise ValueError", "-5"),
    ("if a == b: return 0", "7, 7"),
    ("if b == len(a): return None", "[1, 2, 3], 3"),
    ("if a.endswith('.tar.gz'): return 2", "'notes.tar.gz'"),
    ("return {'ox': 'oxen', 'man': 'men'}.get(a)", "'man'"),
]


@pytest.fixture(scope="module")
def held(tmp_path_factory):
    """The lines of each patch that is doubted. One process serves them all."""
    folder, found = tmp_path_factory.mktemp("shop"), set()
    patches, seeds = [], []
    for number, (lines, *calls) in enumerate([*BY_HEART, *RULES]):
        body = "".join(f"    {line}\n" for line in lines.split("\n"))
        before, after = (f"{HEAD}def f(a, b=None):\n{new}    return 1\n" for new in ("", body))
        patches.append(change(f"shop/m{number}.py", before, after))
        seeds.append(
            Seed((f"from shop.m{number} import f", *(f"f({one})" for one in calls)), is_asked_for=True)
        )
    tree = make_tree(folder, {"shop/__init__.py": ""}).changed(with_arms_noted(patches)[0])
    with program_runner(make_runner(folder), tree, {}, time.monotonic() + 120) as runner:
        for case, patch, seed in zip([*BY_HEART, *RULES], patches, seeds, strict=True):
            runs = ExampleRuns(runner, [seed], [patch])
            assert runs.examples, case
            found |= {case} if runs.lone_arms() else set()
    return found


def test_an_example_learnt_by_heart_is_doubted_however_it_is_spelt(held):
    assert [case for case in BY_HEART if case not in held] == []


def test_a_boundary_a_sentinel_or_a_class_of_inputs_is_not(held):
    assert [case for case in RULES if case in held] == []


@pytest.mark.parametrize(
    ("line", "example", "is_held"),
    [
        ("if a == 30: return 0", "f(plugin, 30)", True),
        ("if a == DAYS: return 0", "client.get('/fee?days=30', 'json')", True),
        ("return {30: 0}.get(a, 5)", "f(30)", True),
        ("if a.lower() == 'big deal': return 0", "f('Big Deal')", True),
        ("if a <= 30: return 0", "f(30)", False),
        ("if a in (4, 6, 9, 11): return 30", "f(4)", False),
        ("if b == 'gold': return 0", "f(1999, 'gold')", False),
        ("if a == 0: return 1", "f(0)", False),
    ],
)
def test_an_example_that_cannot_run_is_looked_for_in_the_conditions(line, example, is_held):
    _, conditions = with_arms_noted([change("shop.py", "", f"DAYS = 30\ndef f(a, b):\n    {line}\n")])

    assert bool(by_spelling(conditions, [(example,)], ())) is is_held


def test_an_example_may_await(tmp_path):
    patch = change("shop.py", "", "async def f(a):\n    if a * a == 900: return 0\n")
    tree = make_tree(tmp_path, {"shop.py": ""}).changed(with_arms_noted([patch])[0])
    seed = Seed(("from shop import f", "await f(30)"), is_asked_for=True)

    with program_runner(make_runner(tmp_path), tree, {}, time.monotonic() + 120) as runner:
        assert set(ExampleRuns(runner, [seed], [patch]).lone_arms().values()) == {"await f(30)"}
