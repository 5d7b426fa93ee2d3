import json

import pytest

from hiro_pipeline.steps import actions
from hiro_pipeline_tests.targets import FEE, FIX, Target, case, patch_of

MARKUP = '<img src=x onerror="document.title=1"></script>'
SECRET, PEER = 987654321, 123454321


@pytest.fixture(scope="session")
def night(tmp_path_factory):
    """Five ideas: landed, awaiting approval, rejected, blocked and private. Tests only read it."""
    public = {"public.jsonl": json.dumps(case("total", [1, 2], 3))}
    sections = {"suites": {"public": "public.jsonl"}, "promotion": {"mode": "approve", "publish": ["true"]}}
    target = Target.create(tmp_path_factory.mktemp("night"), public, **sections)
    target.submit(FIX, **FEE, peers=[case("fee", PEER, 5)])
    target.drive()
    actions.approve(target.project, ["fee"])
    target.drive()
    shop = (target.root / "shop.py").read_text()
    rounding = patch_of("sum(prices)", f"round(sum(prices), 2)  # {MARKUP}\u202e", text=shop)
    target.submit(rounding, id="cents", title=MARKUP, body=MARKUP, replay=[case("total", [0.1, 0.2], 0.3)])
    target.submit(patch_of("sum(prices)", "eval('sum(prices)')", text=shop), id="eval", title="Use eval")
    target.submit(patch_of("a", "b", "gone.py", "a\n"), id="stale", title="An old patch")
    target.submit(
        id="logged", title="A logged call", body=str(SECRET), private=True, replay=[case("fee", SECRET, 5)]
    )
    target.drive()
    return target
