"""The code in `sandbox/inside`, under the interpreters that HIRO_TEST_PYTHONS lists. Each needs pytest."""

import os

import pytest

from hiro_pipeline_tests.targets import FEE, FILES, FIX, patch_of

TESTS = FILES["tests/test_shop.py"]
PROOF = "== 3\n\n\ndef test_fee():\n    from shop import fee\n\n    assert fee(30) == 0\n"
RATES = "FREE = range(29 + 1)\n\n\ndef fee(days):\n    return 0 if days in FREE else 5\n"
RATED = "from shop import fee\n\n\ndef test_fee():\n    assert fee(40) == 5\n"
pytestmark = pytest.mark.slow


@pytest.fixture(params=list(filter(None, os.environ.get("HIRO_TEST_PYTHONS", "").split(os.pathsep))))
def shop(request, make_target):
    return make_target({"pytest.ini": "[pytest]\nfilterwarnings = error\n"}, target={"python": request.param})


def test_the_search_finds_a_fix_that_lands(shop):
    shop.submit(**FEE)
    shop.drive()

    assert shop.idea().state == "implemented"


@pytest.mark.parametrize(
    ("fix", "verdict"), [(FIX, "eligible"), (patch_of("sum(prices)", "0"), "artifact_blocked")]
)
def test_a_patch_is_judged_by_its_own_test(shop, tmp_path, fix, verdict):
    (tmp_path / "patch").write_text(fix + patch_of("== 3\n", PROOF, "tests/test_shop.py", TESTS))

    assert shop.json("check", "--patch", tmp_path / "patch")["verdict"] == verdict


def test_what_a_test_module_imports_is_traced(shop, tmp_path):
    shop.commit({"shop.py": RATES, "tests/test_shop.py": RATED})
    tests = patch_of("== 5\n", "== 5\n    assert fee(30) == 0\n", "tests/test_shop.py", RATED)
    (tmp_path / "patch").write_text(patch_of("29", "30", text=RATES) + tests)

    assert shop.json("check", "--patch", tmp_path / "patch")["verdict"] == "eligible"
