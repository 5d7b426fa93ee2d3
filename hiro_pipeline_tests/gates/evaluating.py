"""A small shop, and a patch put through the paired evaluation."""

from textwrap import dedent

from hiro_pipeline.gates.context import GateContext
from hiro_pipeline.gates.stages import evaluate
from hiro_pipeline.records.cases import Case, Suites
from hiro_pipeline.records.ideas import Idea
from hiro_pipeline.records.layout import FileChange
from hiro_pipeline_tests.runners import make_runner, make_tree, make_workspace

SHOP = "def fee(days):\n    return 5 if days >= 30 else 0\n"
FIXED = SHOP.replace(">=", ">")
BROKEN = FIXED.replace("5 if", "7 if")
TESTS = "import pytest\nimport shop\n\ndef test_late():\n    assert shop.fee(40) == 5\n"
EARLY = "\ndef test_early():\n    assert shop.fee(1) == 0\n"
DAY_30 = "\ndef test_day_30():\n    assert shop.fee(30) == 0\n"
FILES = {
    "shop.py": SHOP,
    "tests/test_shop.py": TESTS + EARLY,
    "pytest.ini": "[pytest]\naddopts = --disable-plugin-autoload\n",
}
IDEA = Idea(title="Day 30 is charged")


class Shop:
    def __init__(self, folder, files=(), **sections):
        self.base = make_tree(folder / "base", FILES | dict(files))
        self.runner = make_runner(folder / "base", **sections)
        self.state = folder / "state"

    def patch(self, files):
        return tuple(
            FileChange(path, self._read(path), text and dedent(text).lstrip("\n").encode())
            for path, text in files.items()
        )

    def context(self, files, idea=IDEA, runner=None, **known):
        workspace = make_workspace(runner or self.runner, self.base, self.state)
        return GateContext(workspace, idea, self.patch(files), **known)

    def evaluate(self, files, idea=IDEA, runner=None, **suites):
        return evaluate(self.context(files, idea, runner, suites=Suites(**suites)))

    def _read(self, path):
        file = self.base.export / path
        return file.read_bytes() if file.exists() else None


def fee_case(days, fee, **fields):
    return Case(call="shop:fee", args=(days,), expect={"equals": fee}, **fields)


def gate(evidence, name):
    return next(answer for answer in evidence.gates if answer.name == name)


def unclear(evidence):
    return [answer.name for answer in evidence.gates if not answer.clear]
