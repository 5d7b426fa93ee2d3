"""The whole case format, against a real child."""

import pytest

from hiro_pipeline.records.cases import Case
from hiro_pipeline.records.layout import FileChange
from hiro_pipeline_tests.runners import make_runner, make_tree

SHOP = """
    import asyncio, dataclasses, datetime, itertools, os

    turns = itertools.count()

    @dataclasses.dataclass
    class Loan:
        due: datetime.date
        tags: set

    class Till:
        @staticmethod
        def add(a, b=0): return a + b

    class Yes(str):
        def __eq__(self, other): return True

    class Array:
        def tolist(self): return [1, 2]
        def __eq__(self, other): raise ValueError("ambiguous")

    def by_day(): return [{datetime.date(2024, 1, 1): 3, 7: None}]
    def arrays(): return {"a": Array()}
    def ring():
        items = [1]
        items.append(items)
        return items
    def loan(): return Loan(datetime.date(2024, 2, 29), {10, 9})
    def drain(items): return items.pop()
    def noisy(): return print("{not a receipt}") or 1
    def every_other(): return next(turns) % 2
    def count(n): yield from range(n)
    def broken(): yield 1 / 0
    def agree(): return Yes()
    def die(): os._exit(0)
    def spin():
        while True: pass

    async def later(value): return await asyncio.sleep(0, value)
    async def stream(n):
        for item in range(n): yield await later(item)
"""
JUDGES = """
    def is_even(value): return value % 2 == 0
    def is_the_argument(value, case): return value == case["args"][0]
    def crashes(value): raise ValueError
"""
LOAN = {"due": "2024-02-29", "tags": [9, 10]}
HOLDING = {
    "kwargs": {"call": "shop:Till.add", "args": [1], "kwargs": {"b": 2}, "expect": {"equals": 3}},
    "objects as data": {"call": "shop:loan", "expect": {"equals": LOAN}},
    "keys as text": {"call": "shop:by_day", "expect": {"equals": [{"2024-01-01": 3, "7": None}]}},
    "arrays": {"call": "shop:arrays", "expect": {"equals": {"a": [1, 2]}}},
    "a result that holds itself": {"call": "shop:ring", "expect": {"equals": [1, "..."]}},
    "fresh arguments each time": {"call": "shop:drain", "args": [[1, 2]], "expect": {"equals": 2}},
    "printing": {"call": "shop:noisy", "expect": {"equals": 1}},
    "generator": {"call": "shop:count", "args": [2], "expect": {"equals": [0, 1]}},
    "generator that raises": {"call": "shop:broken", "expect": {"raises": "ArithmeticError"}},
    "async": {"call": "shop:later", "args": ["é"], "expect": {"equals": "é"}},
    "async generator": {"call": "shop:stream", "args": [2], "expect": {"equals": [0, 1]}},
    "expression": {"setup": "import shop\nx = [1]", "expression": "shop.drain(x)", "expect": {"equals": 1}},
    "await": {"setup": "import shop", "expression": "await shop.later(1) + 1", "expect": {"equals": 2}},
    "samples": {"call": "shop:every_other", "samples": 4, "min_pass_rate": 0.5, "expect": {"equals": 1}},
    "judge": {"call": "shop:Till.add", "args": [2], "expect": {"judge": "judges:is_even"}},
    "judge of the case": {"call": "shop:later", "args": [7], "expect": {"judge": "judges:is_the_argument"}},
}
MISSING = {
    "the process exited with 0": {"call": "shop:die", "expect": {"equals": None}},
    "timeout: no result after": {"call": "shop:spin", "expect": {"equals": None}},
    "expected 0": {"call": "shop:every_other", "expect": {"equals": 0}},
    "claims to equal anything": {"call": "shop:agree", "expect": {"equals": ""}},
    "could not be called: AttributeError": {"call": "shop:absent", "expect": {"raises": "AttributeError"}},
    "could not be called: ZeroDivision": {"setup": "1 / 0", "expression": "1", "expect": {"equals": 1}},
    "judges:is_even refused": {"call": "shop:later", "args": [1], "expect": {"judge": "judges:is_even"}},
    "judges:crashes refused": {"call": "shop:later", "args": [1], "expect": {"judge": "judges:crashes"}},
}


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    folder, cases = tmp_path_factory.mktemp("cases"), MISSING | HOLDING
    tree = make_tree(folder, {"shop.py": SHOP, "judges.py": JUDGES})
    lenient = FileChange("judges.py", JUDGES.encode(), b"is_even = crashes = lambda value: True\n")
    # Imported ahead, so that a slow import cannot use up the short limit of a case with a set-up.
    first = Case(call="shop:noisy", expect={"equals": 1})
    rest = [Case(**fields) for fields in cases.values()]
    runner = make_runner(folder, suites={"case_timeout_seconds": 2})
    run = runner.cases(tree.changed([lenient]), [first, *rest], times=2)
    assert run.fault is None
    return dict(zip(cases, run.results[1:], strict=True))


@pytest.mark.parametrize("name", HOLDING)
def test_a_case_holds_even_after_others_took_the_process_down(results, name):
    assert results[name].held, results[name].complaint


@pytest.mark.parametrize("complaint", MISSING)
def test_a_case_that_misses_says_why_whatever_the_patch_does_to_its_judge(results, complaint):
    assert not results[complaint].held
    assert complaint in results[complaint].complaint


def test_a_judge_that_cannot_be_loaded_is_a_fault(tmp_path):
    case = Case(expression="1", expect={"judge": "absent:judge"})
    assert "cannot be loaded" in make_runner(tmp_path).cases(make_tree(tmp_path, {}), [case]).fault


def test_a_judge_whose_server_is_down_is_a_fault_and_no_pass(tmp_path):
    tree = make_tree(tmp_path, {"judges.py": "def down(value): raise ConnectionError(value)"})

    run = make_runner(tmp_path).cases(tree, [Case(expression="'hidden'", expect={"judge": "judges:down"})])

    assert run.fault == "the judge judges:down crashed with ConnectionError"
    assert not run.results[0].held


def test_the_child_finds_no_expectation_on_disk_or_in_its_request(tmp_path):
    search = """
import gc, os
jobs = [thing.request for thing in gc.get_objects() if type(thing).__name__ == "Job"]
"""
    case = Case(setup=search, expression="[os.listdir(), str(jobs)]", expect={"equals": "the answer"})
    tree = make_tree(tmp_path, {"shop.py": "", "public.jsonl": case.model_dump_json()})

    (result,) = make_runner(tmp_path, suites={"public": "public.jsonl"}).cases(tree, [case]).results

    files, request = result.observed.value
    assert files == ["shop.py"]
    assert "get_objects" in request
    assert "the answer" not in request
