"""Edits in the forms that models write when they ignore the one that was asked for."""

import pytest

from hiro_pipeline.builders.context.passages import Index, passages_in
from hiro_pipeline.builders.edits.draft import EditedFiles
from hiro_pipeline.builders.edits.source import Source
from hiro_pipeline.builders.interface import Unusable
from hiro_pipeline.builders.model.answers import read_answer
from hiro_pipeline.builders.model.unasked import UnaskedEdits
from hiro_pipeline_tests.runners import write_files

FEES = '''\
"""Fees."""

from math import floor

RATE = 5


def fee(days):
    """In pence."""
    return RATE if days >= 30 else 0


class Bill:
    def total(self):
        return floor(self.net)

    def label(self):
        return """Bill
of sale"""
'''
CART = "import os\n\nos.umask(0)\n\n\nclass Cart:\n    def total(self):\n        return floor(self.net)\n"
TESTS = "from shop.fees import fee\n\n\ndef test_fee():\n    assert fee(1) == 0\n"
FILES = {
    "shop/fees.py": FEES,
    "shop/cart.py": CART,
    "shop/unseen.py": "def helper():\n    return 1\n",
    "shop/rates.toml": "[rates]\nlate = 5\nearly = 0\n",
    "tests/test_fees.py": TESTS,
}
OLD, NEW = "    return RATE if days >= 30 else 0", "    return RATE if days > 30 else 0"
FIXED = FEES.replace(OLD, NEW)
FUNCTION = f"def fee(days):\n{NEW}"
DIFF = f"--- a/shop/fees.py\n+++ b/shop/fees.py\n@@ -90,1 +90,7 @@\n-{OLD}\n+{NEW}\n\n"
SEARCH = f"<<<<<<< SEARCH\n{OLD}\n=======\n{NEW}\n>>>>>>> REPLACE"


def block(code, label="", language="python"):
    return f"{label}\n```{language}\n{code.rstrip()}\n```\n"


@pytest.fixture
def changed(tmp_path):
    write_files(tmp_path, FILES)
    passages = [
        one for path, text in FILES.items() for one in passages_in(path, Source.decode(text.encode()))
    ]
    code, tests = ([one for one in passages if one.path.startswith(top)] for top in ("shop", "tests"))
    shown = [one for one in passages if one.path != "shop/unseen.py"]

    def changed(answer, test_file=None):
        draft = EditedFiles(tmp_path)
        unasked = UnaskedEdits(draft, Index(tuple(code), tuple(tests)), shown, test_file)
        draft = draft.applying(read_answer(answer, unasked).edits)
        return {path: draft.files[path].encode().decode() for path in draft.changed}

    return changed


ONE_FIX = {
    "function": block(FUNCTION),
    "no fence": FUNCTION,
    "in a list": "1. Change it:\n" + "\n".join(f"   {row}" for row in block(FUNCTION).split("\n")),
    "with a demonstration": block(f"from shop.fees import fee\n{FUNCTION}\n\nx = fee(30)\nprint(x)"),
    "with a test that the replay makes needless": block(
        f"{FUNCTION}\ndef test_30():\n    assert fee(30) == 0"
    ),
    "the bug quoted first": block(f"def fee(days):\n{OLD}")
    + block(FUNCTION, "Fixed:")
    + block("ls", "", "sh"),
    "twice": block(FUNCTION) + block(f"{FUNCTION}  # as above"),
    "under a marker of its own": "@@@ find it\n" + block(FUNCTION),
    "under the name of another file": block(FUNCTION, "This satisfies tests/test_fees.py and README.md:"),
    "file": block(FIXED, "**shop/fees.py**"),
    "file named in a comment": block(f"# fees.py\n{FIXED}"),
    "file with no name": block(FIXED),
    "search and replace": block(SEARCH, "shop/fees.py"),
    "search with no file": SEARCH,
    "diff": f"Here it is.\n{DIFF}That is all.\n\n- It was a comparison.",
    "fenced diff": block(f"diff --git a/shop/fees.py b/shop/fees.py\nindex 1..2\n{DIFF}", "", "diff"),
    "diff with no file": block(f'def fee(days):\n     """In pence."""\n-{OLD}\n+{NEW}', "", "diff"),
    "patch": f"*** Begin Patch\n*** Update File: shop/fees.py\n@@ def fee\n-{OLD}\n+{NEW}\n*** End Patch",
    "this with that": block(OLD.strip(), "Replace") + block(NEW.strip(), "with:"),
}


@pytest.mark.parametrize("form", ONE_FIX)
@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
def test_each_form_gives_the_same_fix_and_touches_nothing_else(changed, form, line_end):
    assert changed(ONE_FIX[form].replace("\n", line_end)) == {"shop/fees.py": FIXED}


@pytest.mark.parametrize(
    ("code", "old", "new"),
    [
        ("RATE = 6", "RATE = 5", "RATE = 6"),
        ("class Bill:\n    def total(self):\n        return self.net", "floor(self.net)", "self.net"),
        ('    def label(self):\n        return """Note\nof sale"""', '"""Bill', '"""Note'),
        (
            "class Bill:\n    def tax(self):\n        return 0",
            'sale"""\n',
            'sale"""\n\n    def tax(self):\n        return 0\n',
        ),
    ],
)
def test_a_constant_or_a_part_of_a_class_leaves_the_rest(changed, code, old, new):
    assert changed(block(code)) == {"shop/fees.py": FEES.replace(old, new)}


def test_what_the_new_code_uses_comes_with_it(changed):
    helper = "def helper(days):\n    return ceil(days) > LIMIT"
    code = f"from math import ceil, floor, pi\nLIMIT = 30\n{helper}\n"
    code += "def fee(days):\n    return RATE * helper(days)"
    [text] = changed(block(code)).values()
    exec(text, names := {})
    assert [names["fee"](30), names["fee"](30.5), "pi" in names] == [0, 5, False]


def test_a_test_goes_to_the_tests_with_the_imports_that_they_lack(changed):
    test = "def test_30():\n    assert fee(30) == pytest.approx(0)\n"
    files = changed(
        block(f"import pytest\nfrom shop.fees import fee\n{FUNCTION}\n{test}"), "tests/test_fees.py"
    )
    with_import = TESTS.replace("fee\n", "fee\nimport pytest\n", 1)
    assert files == {"shop/fees.py": FIXED, "tests/test_fees.py": f"{with_import}\n\n{test}"}


@pytest.mark.parametrize(
    ("path", "text", "language"),
    [
        ("shop/tax.py", "def tax():\n    return 0\n", "python"),
        ("shop/cart.py", FILES["shop/cart.py"].replace("umask(0)", "umask(2)"), "python"),
        ("shop/fees.py", FEES.replace("from math", "from numpy"), "python"),
        ("shop/rates.toml", FILES["shop/rates.toml"].replace("5", "6"), "toml"),
    ],
)
def test_a_whole_file_is_taken_whole_where_no_definition_holds_the_change(changed, path, text, language):
    assert changed(block(text, f"`{path}`:", language)) == {path: text}


@pytest.mark.parametrize("fix", [block(DIFF, language="diff"), f"shop/fees.py\n{SEARCH}\n"])
def test_a_test_in_a_code_block_is_kept_beside_a_diff(changed, fix):
    files = changed(fix + block("def test_30():\n    assert fee(30) == 0"), "tests/test_fees.py")
    assert (files["shop/fees.py"], "def test_30" in files["tests/test_fees.py"]) == (FIXED, True)


def test_one_diff_may_change_a_file_and_create_another(changed):
    new = "--- /dev/null\n+++ b/shop/tax.py\n@@ -0,0 +1 @@\n+TAX = 1\n\\ No newline at end of file"
    assert changed(DIFF + new) == {"shop/fees.py": FIXED, "shop/tax.py": "TAX = 1\n"}


@pytest.mark.parametrize(
    ("answer", "words"),
    [
        (block("def total(self):\n    return 0"), "defined in shop/cart.py::Cart.*shop/fees.py::Bill"),
        (block("def tax(self):\n    return 0"), "in its class"),
        (block(FUNCTION) + block(FUNCTION.replace("30", "31"), "Or:"), "two versions of shop/fees.py::fee"),
        (block("def fee(days):\n    # ... as before\n    return 0"), "leaves lines out"),
        (block("def fee(days):\n    days -= 1\n    ..."), "leaves lines out"),
        (block("class Bill(dict):\n    def total(self):\n        return 0"), "lacks label"),
        (block(f"def fee(days):\n{OLD}"), "there already"),
        (block("def other():\n    return 0"), "held no edit"),
        (block("late = 6", "shop/rates.toml", "toml"), "only a part"),
        (f"```python\n{FUNCTION}", "never closed"),
        (SEARCH.rpartition("\n")[0], "never closed"),
        (SEARCH.replace(OLD, "floor(self.net)"), "are in shop/cart.py.*shop/fees.py"),
        ("shop/fees.py\n" + SEARCH.replace(OLD, "RATE"), "occur 2 times"),
        (
            block("@@\n-A = 1\n+A = 2\nB = 5\n C = 6\n-D = 1\n+D = 2", "shop/fees.py", "diff"),
            "must start with a space",
        ),
        (DIFF.replace(f"-{OLD}\n", ""), "No old line says where"),
        ("--- a/shop/fees.py\n+++ /dev/null\n@@ -1 +0,0 @@\n-x", "cannot delete"),
        ("--- /dev/null\n+++ b/../out.py\n@@ -0,0 +1 @@\n+x = 1", "inside the repository"),
        ("@@@ modify shop/fees.py\n" + block(FUNCTION), "never closed by"),
    ],
)
def test_what_could_be_meant_in_two_ways_or_is_incomplete_is_refused(changed, answer, words):
    with pytest.raises(Unusable, match=words):
        changed(answer)
