import pytest

from hiro_pipeline.gates.contrast.contract import changed_tests
from hiro_pipeline.gates.statements import edit_digest
from hiro_pipeline_tests.gates.proving import change

TESTS = """
import pytest
ROWS = [1, 2]

def helper(): return 10

@pytest.fixture
def cart(): return helper()

@pytest.mark.parametrize("n", ROWS)
def test_rows(n): assert n

def test_cart(cart): assert cart

class TestShop:
    def setUp(self): self.n = 20
    def test_a(self): assert 30
    def test_b(self): assert 40
"""


@pytest.mark.parametrize(
    ("old", "new", "places"),
    [
        ("assert 30", "assert 31", ["TestShop::test_a"]),
        ("[1, 2]", "[0, 1, 2]", ["ROWS", "test_rows"]),
        ("return 10", "return 11", ["cart", "helper", "test_cart"]),
        ("n = 20", "n = 21", ["TestShop"]),
        ("class Test", "def test_new(): ...\nclass Test", ["test_new"]),
        ("assert 30", "assert (30)  # Thirty.", []),
        ("import pytest", "import os, pytest", ["os"]),
    ],
)
def test_a_test_changes_with_what_it_leans_on(old, new, places):
    assert changed_tests(change("t.py", TESTS, TESTS.replace(old, new))) == [f"t.py::{p}" for p in places]


@pytest.mark.parametrize(
    "added", ["pytestmark = pytest.mark.skip", "@pytest.fixture(autouse=True)\ndef f(): ..."]
)
def test_what_applies_to_every_test_changes_every_test(added):
    assert changed_tests(change("t.py", TESTS, TESTS + added)) == ["t.py"]


def test_the_same_edit_with_a_new_comment_is_the_same_edit_but_not_in_another_block():
    def meaning(after):
        return edit_digest([change("shop.py", "if a:\n    b()\n", after)])

    assert meaning("if a:\n    b()\nc()\n") == meaning('"""Now right."""\nif (a):\n\tb()\n\nc( )  # Fixed.\n')
    assert meaning("if a:\n    b()\nc()\n") != meaning("if a:\n    b()\n    c()\n")
