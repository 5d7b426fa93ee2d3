from hiro_pipeline.records.layout import Layout
from hiro_pipeline.records.policy import Policy
from hiro_pipeline.reporting.html.diffs import files_in


def diff_of(path, *lines):
    return "\n".join(
        [f"diff --git a/{path} b/{path}", "index 1..2", f"--- a/{path}", f"+++ b/{path}", *lines, ""]
    )


def test_a_removed_line_that_looks_like_a_header_is_still_shown():
    [file] = files_in(diff_of("a b/q.sql", "@@ -7,2 +9,2 @@", " kept", "--- note", "+++ x\fy"), None)

    assert file.path == "a b/q.sql"
    assert [(row.kind, row.number, row.text) for row in file.rows[1:]] == [
        ("kept", 9, "kept"),
        ("removed", 8, "-- note"),
        ("added", 10, r"++ x\x0cy"),
    ]


def test_code_comes_before_tests_and_prose():
    diff = "".join(diff_of(path, "@@ -1 +1 @@", "+x") for path in ("README.md", "tests/test_a.py", "zoo.py"))
    layout = Layout(Policy.model_validate({"target": {"editable": ["zoo.py"]}}))

    assert [file.path for file in files_in(diff, layout)] == ["zoo.py", "tests/test_a.py", "README.md"]


def test_a_line_is_coloured_escaped_and_marked_where_it_changed():
    [file] = files_in(diff_of("a.py", "@@ -1 +1 @@", "-if a <= b: '<b>'", "+if a < b: '<b>'"), None)

    assert file.coloured(file.rows[-1]) == (
        '<span class="keyword">if</span> a <span class="changed">&lt;</span> b: '
        '<span class="string">&#39;&lt;b&gt;&#39;</span>'
    )
