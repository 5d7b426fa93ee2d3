"""Each operation, on files of every encoding and line end, changes the bytes that it names and no others."""

import tempfile
from dataclasses import dataclass
from pathlib import Path

from hypothesis import given, settings
from hypothesis import strategies as st

from hiro_pipeline.builders.edits.draft import EditedFiles
from hiro_pipeline.builders.edits.edit import Edit, Operation
from hiro_pipeline.builders.edits.source import Source
from hiro_pipeline.builders.interface import Unusable

quick = settings(derandomize=True, database=None, deadline=None, max_examples=50)
comments = st.text(" \t\f\x85é#'\\x", max_size=5)


@dataclass
class Module:
    """Three functions, of which `f1` is the one to edit."""

    encoding: str
    tab: str
    line_end: str
    other_end: str
    last_end: str
    comment: str

    def content(self, above=(), middle=None, below=()):
        coding = "# coding: latin-1" if self.encoding == "latin-1" else "# plain"
        middle = ["def f1():", f"{self.tab}return 1"] if middle is None else middle
        start = [coding, f"def f0(): #{self.comment}", f"{self.tab}return 0  ", ""]
        rest = [*above, *middle, "", f"def f2(): #{self.comment}", f"{self.tab}return 2", *below]
        text = self.other_end.join([*start, self.line_end.join(rest)])
        return (text + (self.line_end if self.last_end or below else "")).encode(self.encoding)


modules = st.builds(
    Module,
    st.sampled_from(["utf-8", "utf-8-sig", "latin-1"]),
    st.sampled_from(["\t", "  ", "    "]),
    st.sampled_from(["\n", "\r\n"]),
    st.sampled_from(["\n", "\r\n"]),
    st.booleans(),
    comments,
)


def after(content, *edits):
    with tempfile.TemporaryDirectory() as name:
        file = Path(name, "a.py")
        file.write_bytes(content)
        file.chmod(0o755)
        EditedFiles(file.parent).applying(edits).write()
        assert file.stat().st_mode & 0o777 == 0o755
        return file.read_bytes()


@quick
@given(st.binary(max_size=30) | st.text("a\r\n\f\ufeff\u2028", max_size=12).map(str.encode))
def test_whatever_is_read_as_text_turns_back_into_the_same_bytes(content):
    source = Source.decode(content)
    assert source is None or source.encode() == content


@quick
@given(modules, comments, st.booleans(), st.sampled_from(["", "f1"]))
def test_modify(module, comment, is_indented, symbol):
    margin = module.tab * is_indented
    edit = Edit(
        Operation.MODIFY, "a.py", f"{margin}x = 9 #{comment}\n{margin}return x", f"{margin}return 1", symbol
    )
    expected = ["def f1():", f"{module.tab}x = 9 #{comment}", f"{module.tab}return x"]
    assert after(module.content(), edit) == module.content(middle=expected)


@quick
@given(modules, comments)
def test_replace_symbol(module, comment):
    new = ["def f1(x):", f"{module.tab}x += 1 #{comment}", f"{module.tab}return x"]
    edit = Edit(Operation.REPLACE_SYMBOL, "a.py", "\n".join(new), symbol="f1")
    assert after(module.content(), edit) == module.content(middle=new)


@quick
@given(modules, comments)
def test_insert_before(module, comment):
    above = Edit(Operation.INSERT_BEFORE, "a.py", f"X = 1 #{comment}", symbol="f1")
    inside = Edit(Operation.INSERT_BEFORE, "a.py", f"f0() #{comment}", "return  1", "f1")
    middle = ["def f1():", f"{module.tab}f0() #{comment}", f"{module.tab}return 1"]
    assert after(module.content(), above, inside) == module.content([above.text], middle)


@quick
@given(modules, comments)
def test_append(module, comment):
    edit = Edit(Operation.APPEND, "a.py", f"X = 1 #{comment}")
    assert after(module.content(), edit) == module.content(below=[edit.text])


@quick
@given(st.text(st.characters(codec="utf-8"), min_size=1, max_size=20))
def test_create(text):
    assert after(b"", Edit(Operation.CREATE, "a.py", text)) == f"{text}\n".encode()


scraps = st.sampled_from(
    ["", "return 1", "return", "def f1():", "def f1(): pass", "def f2():\n  pass", "€", "\n"]
)
any_edit = st.builds(
    Edit,
    st.sampled_from(Operation),
    st.sampled_from(["a.py", "a.py", "new/b.py", "new", "a.py/c.py", "../a.py"]),
    scraps,
    scraps.filter(str.strip),
    st.sampled_from(["", "f1", "f2", "missing"]),
)


@settings(quick, max_examples=200)
@given(modules, st.lists(any_edit, min_size=1, max_size=3))
def test_any_edits_apply_or_are_refused_and_nothing_is_written_before_all_have_applied(module, edits):
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "a.py").write_bytes(module.content())
        try:
            draft = EditedFiles(folder).applying(edits)
        except Unusable:
            draft = EditedFiles(folder)
        assert [file.read_bytes() for file in folder.iterdir()] == [module.content()]
        draft.write()
        assert all((folder / path).read_bytes() == source.encode() for path, source in draft.files.items())
