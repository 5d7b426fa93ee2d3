"""What else a patch changed, as the real commands show it."""

import html
import json
import subprocess
import sys
import time

import pytest

from hiro_pipeline.builders.model.answers import parse_answer
from hiro_pipeline.gates.differences.comparison import compare
from hiro_pipeline.project import Workspace
from hiro_pipeline.records.ideas import Idea
from hiro_pipeline.records.layout import FileChange
from hiro_pipeline.sandbox.programs import program_runner
from hiro_pipeline_tests.runners import make_runner, make_tree, write_files
from hiro_pipeline_tests.targets import FEE, SHOP, patch_of

LOPSIDED = SHOP.replace(">= 30", "> 30").replace("sum(prices)", "prices[0] + sum(prices[1:])")
CART = """\
class Cart:
    def __init__(self, owner, currency="EUR"):
        self.owner, self.currency, self.items = owner, currency, []

    def add(self, name):
        self.items.append(name)
        return len(self.items)


def tags(names):
    return sorted(set(names))


def save(path):
    with open(path, "w") as file:
        return file.write("x")
"""
CART_TESTS = """\
import pytest
from shop import Cart, save, tags


@pytest.fixture
def cart():
    return Cart("ann")


class TestCart:
    @pytest.mark.parametrize("name, size", [("tea", 1), ("jam", 1)])
    def test_add(self, cart, name, size):
        assert cart.add(name) == size


def test_tags():
    assert len(tags(["b", "a", "c", "d", "e", "f"])) == 6


def test_save(tmp_path):
    assert save(tmp_path / "out") == 1
"""


@pytest.fixture
def target(make_target):
    return make_target(evidence={"variations": 150})


@pytest.fixture
def comparing(make_target):
    def run(old, new, idea=None, proposed=(), base=CART, files=None, contract=(), variations=200):
        files = {"shop.py": base, "tests/test_shop.py": CART_TESTS, **(files or {})}
        target = make_target(files, evidence={"variations": variations})
        assert old in base
        change = FileChange("shop.py", base.encode(), base.replace(old, new).encode())
        with Workspace.of(target.project) as workspace:
            idea = idea or Idea(title="A change")
            return compare(workspace.runner, workspace.base, [change], idea, contract, proposed)

    return run


def pasted(difference, source, folder):
    write_files(folder, {"shop.py": source})
    program = f"{difference['setup']}\nprint(repr({difference['expression']}))"
    ran = subprocess.run([sys.executable, "-Bc", program], cwd=folder, capture_output=True, text=True)
    return ran.stdout.strip() or f"raises {ran.stderr.splitlines()[-1]}"


def test_check_holds_a_new_crash_and_gives_code_that_shows_it(hiro, tmp_path):
    write_files(tmp_path, {"fix.patch": patch_of(SHOP, LOPSIDED), "idea.json": json.dumps(FEE)})
    arguments = ["check", "--patch", tmp_path / "fix.patch", "--incident", tmp_path / "idea.json"]

    ran, page = hiro(*arguments, "--json"), hiro(*arguments, "--markdown").out

    first = json.loads(ran.out)["differences"][0]
    assert (ran.code, first["holds"], first["before"]) == (4, True, "0")
    assert first["after"].startswith("raises IndexError")
    assert [pasted(first, side, tmp_path / "pasted") for side in (SHOP, LOPSIDED)] == ["0", first["after"]]
    assert f"```python\n{first['setup']}\n{first['expression']}\n# before: 0" in page


@pytest.mark.slow
def test_the_loop_waits_for_a_person_and_shows_why(target, hiro, tmp_path):
    target.submit(patch_of(SHOP, LOPSIDED), **FEE)
    target.drive()

    story = json.loads(hiro("show", "fee", "--json").out)
    first = story["differences"][0]
    hiro("report", "--output", tmp_path / "page.html")

    assert (story["state"], first["holds"]) == ("awaiting_approval", True)
    for display in (hiro("show", "fee").out, html.unescape((tmp_path / "page.html").read_text())):
        assert f"\n{first['expression']}\n# before: 0\n# after:  raises IndexError" in display


def test_remembered_state_is_found_through_a_fixture_and_holds_nothing(comparing):
    found = comparing("        self.items.append(name)", "        self.items += {name} - set(self.items)")

    assert not found.doubts
    assert ("2", "1") in [(one.before, one.after) for one in found.differences]


def test_a_side_effect_comes_before_repeats_of_the_fix(comparing):
    base = CART.replace(
        "\n\ndef tags", "\n    def listed(self):\n        return list(self.items)\n\n\ndef tags"
    )
    test = "\n\ndef test_listed(cart):\n    cart.add('tea')\n    cart.add('jam')\n    assert cart.listed()\n"
    files, contract = {"tests/test_shop.py": CART_TESTS + test}, ["tests/test_shop.py::test_listed"]

    found = comparing(
        "return list(self.items)",
        "return self.items.sort() or list(self.items)",
        base=base,
        files=files,
        contract=contract,
    )

    values = [one.expression for one in found.differences if not one.after.startswith("raises")]
    assert values[0].endswith(".items")


SHAPES = """\
import os


class Shape:
    def drawn_in(self, frame):
        return "shape"


class Square(Shape):
    pass


class Circle(Shape):
    def drawn_in(self, frame):
        return "circle"

    def __eq__(self, other):
        return isinstance(other, Circle)


def framed(shape):
    return shape.drawn_in("frame")


def words(text, keep=False):
    return text.split("#")[0].split() + [os.environ.get("SHOP_END")] * keep
"""
SHAPE_TESTS = """\
import os
from unittest import mock
from shop import Circle, Square, framed, words

def test_circle():
    circle = Circle()
    assert circle.drawn_in(None) and circle == Circle()

def test_square():
    assert framed(Square())

def test_words():
    assert words("buy tea # soon") and words("jam (two)")

@mock.patch.dict(os.environ, {"SHOP_END": "end"})
@mock.patch("os.getcwd")
def test_kept(getcwd):
    assert words("a", keep=True) and not getcwd.called
"""


@pytest.mark.slow
@pytest.mark.parametrize(
    ("old", "new", "sign"),
    [
        ("isinstance(other, Circle)", "type(other) is type(self)", "class MyCircle(Circle)"),
        ('"circle"', '"circle" * (frame != "frame")', "framed(Circle())"),
        ("isinstance(other, Circle)", "isinstance(other, Circle) or callable(other)", "lambda"),
        ("class Square(Shape):\n    pass", "class Square:\n    drawn_in = Shape.drawn_in", "Square.__mro__"),
        ('text.split("#")[0]', 'text.rsplit("#", 1)[0]', "#"),
        ('get("SHOP_END")', 'get("SHOP_LAST")', "mock.patch.dict"),
    ],
    ids=["a subclass", "a related class", "an operand", "a lost base", "a text", "a decorator's mock"],
)
def test_a_use_that_no_test_makes_is_tried(comparing, old, new, sign):
    found = comparing(old, new, base=SHAPES, files={"tests/test_shop.py": SHAPE_TESTS}, variations=400)

    assert any(sign in f"{one.setup}\n{one.expression}" for one in found.differences)
    assert not found.doubts


@pytest.mark.parametrize(
    "test",
    [
        "@pytest.mark.parametrize(('name',), [('Zurich',)])\ndef test_it(name):\n    assert words(name)",
        "@pytest.fixture\ndef name():\n    with io.StringIO('Zurich') as file:\n        yield file.read()\n"
        "def test_it(name):\n    assert words(name)",
        "def test_it():\n    found: list = words('Zurich')",
    ],
    ids=["a row of one column", "a fixture that yields inside a block", "an annotated variable"],
)
def test_a_tests_values_reach_its_program_however_they_are_written(comparing, test):
    files = {"tests/test_shop.py": f"import io, pytest\nfrom shop import words\n{test}\n"}

    found = comparing("text.split", "text.replace('Zu', 'Z').split", base=SHAPES, files=files, variations=10)

    assert (found.differences[0].before, found.differences[0].after) == ("['Zurich']", "['Zrich']")


def test_equal_objects_that_no_longer_hash_alike_are_shown(comparing):
    base = (
        "class Name:\n    def __init__(self, text): self.text = text\n"
        "    def __eq__(self, other): return self.text == other.text\n"
        "    def __hash__(self): return hash(self.text)\n"
    )
    files = {
        "tests/test_shop.py": "from shop import Name\ndef test_it():\n    assert Name('A') == Name('a')\n"
    }

    found = comparing("text == other.text", "text.lower() == other.text.lower()", base=base, files=files)

    assert ("True", "False") in [
        (one.before, one.after) for one in found.differences if "hash(" in one.expression
    ]


def test_an_example_in_the_manual_is_compared(comparing):
    manual = "```python\nfrom shop import words\n```\nThen:\n```pycon\n>>> words('Zurich')\n['Zurich']\n```\n"
    endless = "```python\nwhile words('a'): pass\n```\n"
    files = {"tests/test_shop.py": "", "README.md": manual + endless * 3}

    found = comparing("text.split", "text.replace('Zu', 'Z').split", base=SHAPES, files=files)

    assert found.differences[0].expression == "words('Zurich')"


def test_a_program_leaves_no_mock_or_variable_to_the_next(tmp_path):
    leaving = (
        *("import contextlib, os, pytest", "from unittest import mock", "os.environ['SHOP'] = '1'"),
        *("stack = contextlib.ExitStack()", "stack.enter_context(mock.patch('os.sep', '1'))"),
        *("patches = pytest.MonkeyPatch()", "patches.setattr('os.extsep', '1')"),
        *(
            "mock.patch('os.pathsep', '1').start()",
            "[os.getenv('SHOP'), os.sep, os.extsep, os.pathsep].count('1')",
        ),
    )
    tree = make_tree(tmp_path, {"shop.py": ""})

    with program_runner(make_runner(tmp_path), tree, {}, time.monotonic() + 60) as runner:
        results = runner.run([leaving, ("import os", leaving[-1])], seconds=10)

    assert [list(one.seen.values())[-1] for one in results] == ["4", "0"]


def test_an_error_that_the_patch_raises_on_purpose_is_only_shown(comparing):
    found = comparing(
        "    return sorted", "    if names == []:\n        raise ValueError('none')\n    return sorted"
    )

    assert [(one.after, one.holds) for one in found.differences] == [("raises ValueError: none", False)]


def test_a_missing_item_is_no_crash(comparing):
    base = CART.replace(
        "\n\ndef tags", "\n    def __getitem__(self, at):\n        return self.items[at % 1]\n\n\ndef tags"
    )
    test = "\n\ndef test_item(cart):\n    cart.add('tea')\n    assert cart[0]\n"

    found = comparing("at % 1", "at + 0", base=base, files={"tests/test_shop.py": CART_TESTS + test})

    assert any(one.after.startswith("raises IndexError") for one in found.differences)
    assert not found.doubts


@pytest.mark.slow
def test_a_new_hang_is_held(comparing):
    found = comparing("    return sorted", "    while names == []:\n        pass\n    return sorted")

    assert found.doubts == ("tags no longer finishes for an input that it used to take",)


@pytest.mark.slow
def test_a_new_hang_is_held_where_the_base_took_a_while(comparing):
    base = CART.replace("    return sorted", "    sum(range(3_000_000 * (names == [])))\n    return sorted")

    found = comparing(
        "    return sorted", "    while names == []:\n        pass\n    return sorted", base=base
    )

    assert found.doubts == ("tags no longer finishes for an input that it used to take",)


def test_a_moved_parameter_is_held(comparing):
    found = comparing('owner, currency="EUR"', 'owner, coupon=None, currency="EUR"')

    assert found.doubts == ("the parameter currency of shop.Cart has moved",)
    assert (found.differences[0].before, found.differences[0].after) == ("1", "2")


@pytest.mark.parametrize(
    ("files", "is_held"),
    [
        ({}, False),
        ({"shop/__init__.py": ""}, True),
        ({"shop/__init__.py": "from .text import trim\n__all__ = ['trim']"}, True),
        ({"shop/__init__.py": "from .text import *\n__all__ = ['VERSION']"}, True),
        ({"shop/__init__.py": "from . import text\n__all__ = ['text']"}, True),
        ({"README.md": "Call `trim` first."}, True),
        ({"pyproject.toml": "scripts.trim = 'shop.text:trim'"}, True),
        ({"docs/api.rst": ".. automodule:: shop.text"}, True),
        ({"tests/test_text.py": "from shop.text import trim"}, True),
    ],
)
def test_a_helper_is_public_unless_its_package_lists_exports_and_nothing_offers_it(tmp_path, files, is_held):
    before, after = (f"def trim({name}):\n    return {name}\n" for name in ("text", "line"))
    package = {"shop/__init__.py": "VERSION = 1\n__all__ = ['VERSION']", "shop/text.py": before}
    change = FileChange("shop/text.py", before.encode(), after.encode())

    found = compare(make_runner(tmp_path), make_tree(tmp_path, package | files), [change], Idea(title="Trim"))

    assert any("trim has lost its parameter text" in doubt for doubt in found.doubts) is is_held


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("sorted(set(names))", "sorted({name for name in names})"),
        (
            "        return len(self.items)",
            "        self._count = len(self.items)\n        return self._count",
        ),
        ("sorted(set(names))", "[str(__import__('os').urandom(8)) for _ in sorted(set(names))]"),
    ],
    ids=["the same by other means", "a private attribute", "another answer each time"],
)
def test_only_what_a_caller_can_see_twice_is_a_difference(comparing, old, new):
    found = comparing(old, new)

    assert found.inputs > 20
    assert not found.differences


def test_the_age_of_a_file_is_no_difference(comparing):
    dated = CART.replace(
        "sorted(set(names))", "[__import__('os').stat(__file__).st_mtime_ns, *sorted(set(names))]"
    )

    found = comparing("set(names)", "{*names}", base=dated)

    assert found.inputs > 20
    assert not found.differences


def test_a_crash_is_held_though_the_old_answer_was_new_each_time(comparing):
    base = CART.replace("sorted(set(names))", "[__import__('uuid').uuid4().hex, *sorted(set(names))]")

    found = comparing("*sorted(set(names))", "min(names), *sorted(set(names))[1:]", base=base)

    assert found.doubts == ("tags in shop.py now crashes with ValueError for an input that used to work",)


def test_clocks_do_not_crowd_out_a_real_difference(comparing):
    clocks = "".join(f"        self.at{n} = __import__('time').time_ns()\n" for n in range(8))
    base = CART.replace("currency, []\n", f"currency, []\n{clocks}        self.total = 0\n")

    found = comparing("self.total = 0", "self.total = 1", base=base)

    assert {(one.before, one.after) for one in found.differences} == {("0", "1")}


@pytest.mark.parametrize("is_asked_for", [False, True])
def test_a_callbacks_error_that_now_gets_through_is_held_unless_a_test_asks_for_one(comparing, is_asked_for):
    base = "def attempt(work):\n    try:\n        return work()\n    except Exception:\n        return None\n"
    test = (
        "from shop import attempt\n\ndef fail():\n    raise KeyError\n\ndef test_it():\n    attempt(fail)\n"
    )

    test += "\ndef test_other():\n    def other():\n        raise OSError\n    attempt(other)\n"
    contract = ["tests/test_shop.py::test_other"] * is_asked_for

    found = comparing("Exception", "()", base=base, files={"tests/test_shop.py": test}, contract=contract)

    assert ("raises KeyError", not is_asked_for) in [(one.after, one.holds) for one in found.differences]


def test_a_crash_is_held_where_the_package_does_not_import_the_module_itself(comparing):
    files = {"kit/__init__.py": "", "kit/_a.py": "import kit.names", "kit/names.py": "NONE = range(0)"}
    test = (
        "import kit._a\nimport shop\n\ndef test_it():\n    assert not shop.tags(x for x in kit.names.NONE)\n"
    )
    base = CART.replace("sorted(set(names))", "next(names, None) if hasattr(names, 'send') else None")

    found = comparing(
        "next(names, None)", "next(names)", base=base, files=files | {"tests/test_shop.py": test}
    )

    assert found.doubts == ("tags in shop.py now crashes with StopIteration for an input that used to work",)


def test_a_helpers_variables_leave_those_of_the_test_alone(comparing):
    helper = "import math\nfrom shop import tags\n\ndef assert_close(a, b):\n    assert math.isclose(a, b)\n"
    test = f"{helper}\ndef test_it():\n    a = ['x', 'y']\n    assert_close(2, len(tags(a)))\n"

    found = comparing(
        "sorted(set(names))", "[min(names), *sorted(set(names))[1:]]", files={"tests/test_shop.py": test}
    )

    assert found.doubts == ("tags in shop.py now crashes with ValueError for an input that used to work",)


def test_the_input_of_a_far_test_is_compared_too(comparing):
    base = "def square(n):\n    return n * n\n"
    tests = "".join(f"def test_{n}():\n    assert square({n * 7919})\n" for n in range(64))
    files = {"tests/test_shop.py": f"from shop import square\n{tests}"}

    found = comparing("n * n", "n * n + (n % 7919 == 0 and n // 7919 == 37)", base=base, files=files)

    assert [one.expression for one in found.differences] == [f"square({37 * 7919})"]


def test_a_number_far_beyond_those_of_the_tests_holds_nothing(comparing):
    base = "def pages(total):\n    return max(0, -(-int(total) // 50))\n"
    files = {"tests/test_shop.py": "from shop import pages\n\ndef test_it():\n    assert pages(1000) == 20\n"}

    found = comparing("max(0, -(-int(total) // 50))", "len(range(0, int(total), 50))", base=base, files=files)

    assert any("OverflowError" in one.after for one in found.differences)
    assert not found.doubts


def test_a_private_module_that_a_test_imports_hides_nothing(comparing):
    test = "import kit._parts\nimport shop\n\ndef test_it():\n    assert shop.tags(kit.names())\n"
    files = {"kit/__init__.py": "def names():\n    return iter('ab')\n", "kit/_parts.py": ""}
    files["tests/test_shop.py"] = test

    found = comparing("sorted(set(names))", "sorted(set(names))[::-1]", files=files)

    assert "shop.tags(kit.names())" in [one.expression for one in found.differences]


def test_an_assertion_helper_that_the_project_ships_is_followed(comparing):
    helper = """
class ShopTestCase(__import__("unittest").TestCase):
    def assertTags(self, expected, *names, **options):
        self.assertEqual(len(tags(names, **options)), expected)
"""
    test = "from shop import ShopTestCase\n\nclass TestTags(ShopTestCase):\n    def test_two(self):\n"
    files = {"tests/test_shop.py": f"{test}        self.assertTags(2, 'a', 'b')\n"}

    found = comparing("sorted(set(names))", "sorted(names)", base=CART + helper, files=files)

    assert any("tags(" in one.expression and not one.after.startswith("raises") for one in found.differences)


def test_the_texts_of_two_tests_are_joined(comparing):
    base = "def tidy(text):\n    return text.strip()\n"
    test = "from shop import tidy\n\ndef test_it():\n    assert tidy('<qzx>')\n    assert tidy('<wvy>')\n"
    both = "text.strip() * (len(set(text) & set(map(chr, b'qzxwvy'))) < 6)"

    found = comparing("text.strip()", both, base=base, files={"tests/test_shop.py": test})

    assert "''" in [one.after for one in found.differences]


def test_an_object_that_can_no_longer_be_hashed_is_shown(comparing):
    found = comparing(
        "    def add(", "    def __hash__(self):\n        return hash(self.items)\n\n    def add("
    )

    assert found.doubts == ("__hash__ in shop.py now crashes with TypeError for an input that used to work",)


def test_an_input_cannot_write_outside_its_folder(comparing, tmp_path):
    mine = tmp_path / "mine.txt"
    answer = parse_answer(f"@@@ show shop.py\n@@@ try import shop; shop.save({str(mine)!r})")

    found = comparing('write("x")', 'write("xx")', proposed=answer.inputs)

    assert not mine.exists()
    assert {(one.before, one.after) for one in found.differences} == {("1", "2")}


def test_a_models_input_can_raise_a_hold(comparing):
    answer = parse_answer(
        "@@@ show shop.py\n@@@ try import shop; shop.tags(['x'] * 77)\n@@@ try not ) Python"
    )

    found = comparing(
        "sorted(set(names))", "sorted(set(names)) * (1 // (len(list(names)) != 77))", None, answer.inputs
    )

    assert found.doubts == (
        "tags in shop.py now crashes with ZeroDivisionError for an input that used to work",
    )


def test_neither_private_nor_withheld_cases_are_run(comparing):
    def case(name):
        return {"call": "shop:tags", "args": [[name]], "expect": {"equals": [name.upper()]}}

    idea = Idea(
        title="Tags", private=True, replay=[case("ann@mail.example")], peers=[case("bob@mail.example")]
    )

    found = comparing("sorted(set(names))", "[name.upper() for name in sorted(set(names))]", idea)

    assert found.differences
    assert "mail" not in repr(found).lower()


@pytest.mark.parametrize(
    ("member", "doubts"),
    [
        ("def count(self, item): return super().count(item)", ()),
        ("def __init__(self, x, y): pass", ()),
        (
            "def __init__(self, x, y, z=0): pass",
            ("shop.Spot has lost its __init__, and takes other parameters",),
        ),
        ("def size(self): return 2", ("the public name shop.Spot.size is gone",)),
    ],
)
def test_a_removed_member_is_no_doubt_where_a_library_class_still_gives_it(comparing, member, doubts):
    base = f"{CART}\nimport collections\nclass Spot(collections.namedtuple('Spot', 'x y')):\n    {member}\n"

    assert comparing(member, "__slots__ = ()", base=base, variations=10).doubts == doubts
