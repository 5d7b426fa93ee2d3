"""What a person finds in the morning, made through the real stages."""

import json
import shutil
from dataclasses import replace

from hiro_pipeline.git.repository import Repository
from hiro_pipeline.lifecycle.steps import Stage
from hiro_pipeline.project import Project
from hiro_pipeline.selftest import drill_target
from hiro_pipeline.selftest.scripted_server import scripted_server
from hiro_pipeline.steps import actions
from hiro_pipeline_tests.builders.attempts import model_at
from hiro_pipeline_tests.targets import FEE, FIX, Target, case, patch_of, policy_text

MARKUP = '<img src=x onerror="document.title=1"></script>'
SECRET, PEER = 987654321, 123454321
LABELS = '''def label(number, noun):
    """As on a receipt."""
    return f"{number} {noun}s"


def postage(grams):
    return 3 if grams < 500 else 6


def greeting(name):
    return "Dear " + name
'''
TESTS = "from shop_labels import postage\n\n\ndef test_postage():\n    assert postage(500) == 6\n"
SECTIONS = {
    "target": {"editable": ["shop.py", "shop_labels.py"]},
    "suites": {"public": "public.jsonl"},
    "promotion": {"mode": "approve", "publish": ["true"]},
}


def new_file(path, text):
    lines = text.splitlines(keepends=True)
    return f"--- /dev/null\n+++ b/{path}\n@@ -0,0 +1,{len(lines)} @@\n" + "".join(f"+{one}" for one in lines)


def call(function, *arguments, gives):
    return {"call": f"shop_labels:{function}", "args": list(arguments), "expect": {"equals": gives}}


def labels_patch(old, new):
    return patch_of(old, new, "shop_labels.py", LABELS)


def five_outcomes(folder):
    """Landed, awaiting approval, rejected, blocked and private."""
    files = {"public.jsonl": json.dumps(case("total", [1, 2], 3)), "shop_labels.py": LABELS}
    target = Target.create(folder, {**files, "tests/test_labels.py": TESTS}, **SECTIONS)
    target.submit(FIX, **FEE, peers=[case("fee", PEER, 5)])
    target.drive()
    actions.approve(target.project, ["fee"])
    target.drive()
    shop = (target.root / "shop.py").read_text()
    rounding = patch_of("sum(prices)", f"round(sum(prices), 2)  # {MARKUP}\u202e", text=shop)
    target.submit(rounding, id="cents", title=MARKUP, body=MARKUP, replay=[case("total", [0.1, 0.2], 0.3)])
    target.submit(
        patch_of("sum(prices)", "__import__('pytest')", text=shop), id="eval", title="Look for pytest"
    )
    target.submit(patch_of("a", "b", "gone.py", "a\n"), id="stale", title="An old patch")
    target.submit(
        id="logged", title="A logged call", body=str(SECRET), private=True, replay=[case("fee", SECRET, 5)]
    )
    target.drive()
    return target


def add_five_more(target):
    """Awaiting approval behind much prose, held, a question, in its canary, and waiting."""
    prose = new_file("CHANGELOG.md", "".join(f"- A long line of notes, number {n}.\n" for n in range(700)))
    ending = 'ending = "s" if number > 1 else ""\n    return f"{number} {noun}{ending}"'
    plural = labels_patch(
        'return f"{number} {noun}s"', f"if not noun:\n        return str(number)\n    {ending}"
    )
    body = "A receipt for a single book says “1 books”."
    replay = [call("label", 1, "book", gives="1 book")]
    target.submit(prose + plural, id="plural", title="One book is called books", body=body, replay=replay)
    cheaper = labels_patch("< 500", "<= 500") + patch_of("== 6", "== 3", "tests/test_labels.py", TESTS)
    target.submit(cheaper, id="postage", title="A parcel of exactly 500 g costs too much")
    target.drive()
    with scripted_server(lambda request: drill_target.GIVING_UP) as server:
        target.commit({"hiro.toml": policy_text(**SECTIONS, builder=model_at(server))})
        target.submit(id="vat", title="Totals leave out the tax", body="Customers abroad are undercharged.")
        target.drive()
    dear = labels_patch('"Dear " + name', '"Dear " + name.strip()')
    replay = [call("greeting", " Ada", gives="Dear Ada")]
    target.submit(dear, id="spaces", title="A greeting keeps stray spaces", replay=replay)
    target.drive(until=Stage.CANARY_RECEIPT)
    target.submit(new_file("NOTES.md", "Later.\n"), id="later", title="Tidy the notes " + "x" * 120)


def copy_of(target, folder):
    for name in ("repo", "state"):
        shutil.copytree(target.root.parent / name, folder / name, symlinks=True)
    return Target(Project(Repository(folder / "repo"), folder / "state", clock=replace(target.project.clock)))
