"""Running many edits in one child: none of them may spoil another's result."""

import time

import pytest

from hiro_pipeline.builders.interface import BuildFolder
from hiro_pipeline.builders.templates.edit_runner import EditRunner
from hiro_pipeline.builders.templates.sites import Mutation, ParsedModule, Splice
from hiro_pipeline.records.cases import Call
from hiro_pipeline_tests.runners import make_runner, make_tree

RATES = "import os\nRATE = 1\ndef rate():\n    return 10\n"
CALLS = """
    calls = []
    def f():
        from shop.rates import RATE, rate
        calls.append(1)
        return RATE * rate() + len(calls)
    """


def edit(old, new):
    start = RATES.index(old)
    return Mutation(
        ParsedModule("shop/rates.py", RATES.encode()), Splice(start, start + len(old), new), 1, "Try", 0
    )


@pytest.mark.parametrize("edits_per_fork", [1, 25])
def test_each_edit_starts_clean_whatever_the_one_before_did(tmp_path, edits_per_fork):
    base = make_tree(tmp_path, {"shop/__init__.py": CALLS, "shop/rates.py": RATES})
    edit_runner = EditRunner(BuildFolder(tmp_path, base, make_runner(tmp_path)), time.monotonic() + 300)
    expected = [
        (None, 11),
        (edit("10", "20"), 21),
        (edit("return 10", "while True: pass"), "timeout"),
        (edit("1", "3"), 31),
        (edit("10", "os._exit(0)"), "ProcessDied"),
        (edit("10", "40"), 41),
        (edit("10", "sum(range(10**15))"), "ProcessDied"),
        (edit("10", "(("), "ProcessDied"),
        (edit("10", "rate()"), "RecursionError"),
        (None, 11),
    ]
    rows = edit_runner.run(
        [one for one, _ in expected], [(Call(call="shop:f"), 0.3)], edits_per_fork=edits_per_fork
    )
    seen = [result.observation for (result,) in rows]
    outcomes = [one.raised.name if one.raised else one.value for one in seen]
    assert outcomes == [outcome for _, outcome in expected]
