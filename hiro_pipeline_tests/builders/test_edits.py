import pytest

from hiro_pipeline.builders.edits.draft import EditedFiles
from hiro_pipeline.builders.edits.edit import Edit, Operation
from hiro_pipeline.builders.interface import Unusable
from hiro_pipeline.records.verdicts import Obstacle
from hiro_pipeline_tests.runners import write_files

CART = '''\
class Cart:
    @property
    def total(self):
        """In pence."""
        return sum(self.prices)

    @total.setter
    def total(self, value):
        self.prices = [value]

    def size(self):
        maximum = 10
        return len(self.prices)


class Shelf:
    def size(self):
        return len(self.prices)
'''


@pytest.fixture
def folder(tmp_path):
    write_files(tmp_path, {"cart.py": CART, "logo.png": b"\x89PNG\0", "old.py": b"# coding: latin-1\n"})
    return tmp_path


def edited(folder, operation, text, anchor="", symbol=""):
    EditedFiles(folder).applying([Edit(Operation(operation), "cart.py", text, anchor, symbol)]).write()
    return (folder / "cart.py").read_text()


def test_a_symbol_tells_apart_lines_that_occur_twice(folder):
    text = edited(folder, "modify", "return 0", "return len(self.prices)", "Shelf.size")
    assert text == CART.removesuffix("len(self.prices)\n") + "0\n"


def test_part_of_a_line_can_be_replaced(folder):
    assert edited(folder, "modify", "max(", "sum(") == CART.replace("sum(", "max(")


def test_a_replaced_method_keeps_the_decorator_docstring_and_margin_that_the_model_dropped(tmp_path):
    getter = CART.partition("\n    @total.setter")[0]
    write_files(tmp_path, {"cart.py": getter})
    text = edited(tmp_path, "replace_symbol", "def total(self):\n    return 0", symbol="total")
    assert text == getter.replace("sum(self.prices)", "0")


def test_a_decorator_picks_between_a_property_and_its_setter(folder):
    setter = "@total.setter\ndef total(self, value):\n    self.prices = []"
    assert edited(folder, "replace_symbol", setter, symbol="Cart.total") == CART.replace("[value]", "[]")


def test_a_method_is_appended_inside_its_class(folder):
    text = edited(folder, "append", "def clear(self):\n    pass", symbol="Cart")
    assert text == CART.replace("\n\nclass Shelf", "\n    def clear(self):\n        pass\n\n\nclass Shelf")


def test_a_definition_that_is_appended_to_a_function_goes_after_it(folder):
    text = edited(folder, "append", "def clear(self):\n    pass", symbol="Shelf.size")
    assert text == CART + "\n    def clear(self):\n        pass\n"


def test_an_appended_function_may_be_given_its_own_name(folder):
    text = edited(folder, "append", "def clear():\n    pass", symbol="clear")
    assert text == CART + "\n\ndef clear():\n    pass\n"


def test_an_insertion_does_not_double_an_anchor_that_the_model_repeated(folder):
    text = edited(folder, "insert_before", "check()\nmaximum = 10", "maximum = 10")
    assert text == CART.replace("maximum", "check()\n        maximum")


@pytest.mark.parametrize(
    ("edit", "obstacle", "words"),
    [
        (
            ("modify", "cart.py", "", "return sum(self.price)"),
            "stale_anchor",
            r"line 5, is:\n +return sum\(self.prices\)",
        ),
        (("modify", "cart.py", "", "return len(self.prices)"), "stale_anchor", "occur 2 times"),
        (("modify", "cart.py", "", "mum = 1"), "stale_anchor", "are not in"),
        (("modify", "cart.py", "", "maximum = 10", "Shelf"), "stale_anchor", "are not in cart.py::Shelf"),
        (("modify", "carts.py", "", "x"), "stale_anchor", "Did you mean cart.py"),
        (("insert_before", "cart.py", "x", "maximum = 11"), "stale_anchor", "are not in"),
        (("insert_before", "cart.py", "x", "maximum = 11", "Shelf"), "stale_anchor", "are not in"),
        (
            ("replace_symbol", "cart.py", "def size(self): pass", "", "size"),
            "stale_anchor",
            "Cart.size at line 11, Shelf",
        ),
        (
            ("replace_symbol", "cart.py", "class Shelve: pass", "", "Shelve"),
            "stale_anchor",
            "nearest names: Shelf",
        ),
        (
            ("replace_symbol", "cart.py", "return 0", "", "Shelf.size"),
            "malformed_plan",
            "def or class line of size",
        ),
        (("create", "cart.py", "x"), "duplicate_creation", "already exists"),
        (("append", "logo.png", "x"), "patch_application", "not a text file"),
        (("append", "old.py", "x = '€'"), "patch_application", "cannot hold"),
        (("create", "cart.py/inner.py", "x"), "patch_application", "under a file"),
        (("create", "x" * 300, "x"), "malformed_plan", "not a path"),
        (("create", "../outside.py", "x"), "scope", "inside the repository"),
        (("create", ".GIT/config", "x"), "scope", "inside the repository"),
    ],
)
def test_a_miss_is_named_and_says_what_came_nearest(folder, edit, obstacle, words):
    with pytest.raises(Unusable, match=words) as caught:
        EditedFiles(folder).applying([Edit(Operation(edit[0]), *edit[1:])])
    assert caught.value.obstacle is Obstacle(obstacle)


def test_no_edit_goes_through_a_link(tmp_path):
    write_files(tmp_path, {"tree/a.py": "", "outside/b.py": "secret = 1\n"})
    (tmp_path / "tree/link").symlink_to(tmp_path / "outside")
    with pytest.raises(Unusable, match="not a plain file"):
        EditedFiles(tmp_path / "tree").applying([Edit(Operation.MODIFY, "link/b.py", "", "secret = 2")])
