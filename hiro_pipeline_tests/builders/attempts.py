"""A small shop with one bug, and builders put to work on it."""

from itertools import count

from hiro_pipeline.builders.edits.edit import Edit, Operation
from hiro_pipeline.builders.interface import BuildFolder, make_builder
from hiro_pipeline.builders.model.answers import write_answer
from hiro_pipeline.builders.model.client import GREETING
from hiro_pipeline.records.building import BuildTask, Try
from hiro_pipeline.sandbox.folders import files_in
from hiro_pipeline_tests.runners import make_runner, make_tree

SHOP = {
    "shop/__init__.py": "",
    "shop/fees.py": """
        def late_fee(days):
            return 500 if days >= 30 else 0
        """,
    "shop/stock.py": """
        def reorder_level(weekly_sales):
            return weekly_sales * 2
        """,
    "tests/test_fees.py": """
        from shop.fees import late_fee


        def test_a_prompt_payment_is_free():
            assert late_fee(1) == 0
        """,
}
REPORT = BuildTask(title="Day 30 is charged as late", body="late_fee(30) gives 500; I expected 0.")
WORDS_ONLY = REPORT.model_copy(update={"needs_test": True})
FIX = Edit(Operation.MODIFY, "shop/fees.py", "days > 30", "days >= 30", "late_fee")
TEST = Edit(Operation.APPEND, "tests/test_fees.py", "def test_day_30():\n    assert late_fee(30) == 0")
GOOD_ANSWER = write_answer("Day 30 is still on time.", FIX)


class Attempt:
    """Gives one builder a clean folder for each try, and tells it of the tries before."""

    def __init__(self, root, builder, files=SHOP, **sections):
        self.base = make_tree(root / "base", files)
        self.runner = make_runner(root / "base", builder=builder, **sections)
        self.builder = make_builder(self.runner.policy.builder)
        self.folders = (root / f"try-{number}" for number in count())
        self.tries = ()

    def propose(self, task=REPORT):
        self.folder = next(self.folders)
        self.base.copy_to(self.folder)
        task = task.model_copy(update={"tries": (*task.tries, *self.tries)})
        proposal = self.builder.propose(
            task, BuildFolder(self.folder, self.base, self.runner, self.runner.policy.target.carry)
        )
        self.tries += (Try(proposal=proposal),)
        return proposal

    @property
    def changed(self):
        before, after = (
            {path: (folder / path).read_text() for path in files_in(folder)}
            for folder in (self.base.export, self.folder)
        )
        return {path: after.get(path) for path in before | after if before.get(path) != after.get(path)}


def model_at(server, **settings):
    return {"kind": "model", "base_url": server.base_url, "model": "small", "search_first": False, **settings}


def in_turn(*replies):
    """A model that gives these replies in order, and answers a greeting whenever it comes."""
    left = iter(replies)
    return lambda request: "OK" if prompt_of(request) == GREETING else next(left)


def prompts(server):
    return [prompt for prompt in map(prompt_of, server.requests) if prompt != GREETING]


def prompt_of(request):
    return "\n\n".join(message["content"] for message in request["messages"])
