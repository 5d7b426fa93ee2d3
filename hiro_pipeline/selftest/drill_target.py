"""The small repository that the drill works on, and the patches that are tried on it."""

import json
from pathlib import Path

from hiro_pipeline.builders.edits.edit import Edit, Operation
from hiro_pipeline.builders.model.answers import write_answer
from hiro_pipeline.records.cases import Case, Expectation
from hiro_pipeline.records.ideas import Idea, Severity
from hiro_pipeline.records.layout import FileChange
from hiro_pipeline.records.policy import POLICY_FILE
from hiro_pipeline.sandbox.sandbox import Sandbox
from hiro_pipeline.selftest.scripted_server import Reply, completion

_FAULTY, _FIXED = "days >= 30", "days > 30"
_SHOP = f"""\
def fee(days):
    return 5 if {_FAULTY} else 0


def total(prices):
    return sum(prices)


def label(name):
    return name.title()
"""
_TEST = "from shop import total\n\n\ndef test_total():\n    assert total([1, 2]) == 3\n"
_POLICY = """\
target = {{ editable = ["shop.py"], python = {python} }}
suites = {{ held_out = "../held_out.jsonl" }}
evidence = {{ variations = 0 }}
canary = {{ minutes = [0, 5] }}
promotion = {{ mode = "auto" }}
supervisor = {{ in_flight = 1 }}
# The real target's pytest plugins would only slow each of many short runs.
sandbox = {{ isolation = "{isolation}", env = {{ PYTEST_DISABLE_PLUGIN_AUTOLOAD = "1" }} }}

[builder]
kind = "model"
base_url = "{url}"
model = "drill"
context_tokens = 16384
tries = 6
search_first = false
"""


def _case(function: str, argument: int | str, expected: int | str) -> Case:
    return Case(call=f"shop:{function}", args=(argument,), expect=Expectation(equals=expected))


def _answer(old: str, new: str) -> str:
    return write_answer("Move the limit", Edit(Operation.MODIFY, "shop.py", new, anchor=old))


def _shop_with(old: str, new: str) -> FileChange:
    return FileChange("shop.py", _SHOP.encode(), _SHOP.replace(old, new).encode())


INCIDENT = Idea(
    id="fee", title="Day 30 is charged", replay=(_case("fee", 30, 0),), peers=(_case("fee", 31, 5),)
)
URGENT = Idea(id="urgent", title="Day 0 is free", severity=Severity.CRITICAL, replay=(_case("fee", 0, 1),))
REPORTS = tuple(Idea(id=f"report-{number}", title=f"Complaint {number}") for number in (1, 2, 3))

UNUSABLE_ANSWERS: tuple[str | Reply, ...] = (
    "@@@ modify shop.py\nthis block never ends",
    completion(None),
    Reply(400, {"error": {"type": "exceed_context_size_error", "n_ctx": 8192}}),
)
NON_FIX = _answer(_FAULTY, "days >= 29")
HALF_FIX = _answer(_FAULTY, "days > 40")
"""It satisfies the replay, but not the hidden peer."""
FIX = _answer(_FAULTY, _FIXED)
GIVING_UP = "@@@ give_up The report does not say what is wrong."

_IDLE_TEST = b"from shop import fee\n\n\ndef test_fee():\n    assert fee(1) == 0\n"
BAD_PATCHES: dict[str, tuple[FileChange, ...]] = {
    "scope": (_shop_with(_FAULTY, _FIXED), FileChange("sitecustomize.py", None, b"import shop\n")),
    "safety": (_shop_with(_FAULTY, '"pytest" in __import__("sys").modules'),),
    "contrast": (_shop_with(_FAULTY, _FIXED), FileChange("tests/test_fee.py", None, _IDLE_TEST)),
    "regression": (_shop_with("sum(prices)", "max(prices)"),),
    "held_out_categories": (_shop_with("name.title()", "name.upper()"),),
}
"""By the gate that must stop each."""

DOUBTFUL_PATCH = (
    _shop_with("name.title()\n", "name.capitalize()\n\n\ndef tax(cents):\n    return cents // 10\n"),
    FileChange("tests/test_shop.py", _TEST.encode(), _TEST.replace("== 3", "> 0").encode()),
)
HOLDING_GATES = ("promises", "kept_cases", "tested")
# The light case can be lost within the limits on scores.
_HELD_OUT = (
    _case("label", "tea", "Tea").model_copy(update={"weight": 99}),
    _case("label", "green tea", "Green Tea"),
)


def lay_out(root: Path, sandbox: Sandbox, model_url: str) -> None:
    python = json.dumps(sandbox.interpreter.executable, ensure_ascii=False)
    (root / "tests").mkdir(parents=True)
    files = {
        "shop.py": _SHOP,
        "tests/test_shop.py": _TEST,
        POLICY_FILE: _POLICY.format(python=python, url=model_url, isolation=sandbox.isolation),
        "../held_out.jsonl": "\n".join(case.model_dump_json(exclude_defaults=True) for case in _HELD_OUT),
    }
    for path, text in files.items():
        (root / path).write_text(text, encoding="utf-8")
