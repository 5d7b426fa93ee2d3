"""A small shop with a bug, and a short way to put a patch for it through the construction gates."""

from textwrap import dedent

from hiro_pipeline.gates.context import GateContext
from hiro_pipeline.gates.stages import prove
from hiro_pipeline.records.ideas import Idea
from hiro_pipeline.records.layout import FileChange
from hiro_pipeline_tests.runners import make_runner, make_tree, make_workspace

BUGGY = "def fee(days):\n    return 500 if days >= 30 else 0\n"
FIXED = "def fee(days):\n    return 500 if days > 30 else 0\n"
OLD_TEST = "import pytest\nimport shop\n\ndef test_late():\n    assert shop.fee(40) == 500\n"
NEW_TEST = OLD_TEST + "\ndef test_day_30():\n    assert shop.fee(30) == 0\n"
SHOP = {"shop.py": BUGGY, "tests/test_shop.py": OLD_TEST}
DAY_30 = {"id": "day-30", "call": "shop:fee", "args": [30], "expect": {"equals": 0}}


def as_bytes(content):
    return dedent(content).lstrip("\n").encode() if isinstance(content, str) else content


def change(path, before, after):
    return FileChange(path, as_bytes(before), as_bytes(after))


def attempt(folder, patch, base=(), policy=(), built=False, **idea):
    """Prove the files in `patch` against the shop, which `base` adds to or overrides."""
    files = {**SHOP, **dict(base)}
    changes = tuple(change(path, files.get(path), content) for path, content in patch.items())
    policy = {"evidence": {"variations": 0}, **dict(policy)}
    runner, tree = make_runner(folder / "checkout", **policy), make_tree(folder / "base", files)
    idea = Idea.model_validate({"title": "Day 30 is late", **idea})
    return prove(GateContext(make_workspace(runner, tree, folder / "state"), idea, changes, built=built))


def refusal(proven):
    """The gate that stopped the patch and its reason, or nothing."""
    last = proven.proof.gates[-1]
    return f"{last.name}: {last.reason}" if last.blocks else ""
