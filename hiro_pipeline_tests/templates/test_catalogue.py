"""The edits that are offered for a piece of code, before any of them is run."""

import ast
import codecs
from textwrap import indent

import pytest

from hiro_pipeline.builders.templates.catalogue import TEMPLATES, edits_for
from hiro_pipeline.builders.templates.edit_runner import CoveredLine
from hiro_pipeline.builders.templates.suspects import rank

NAMES = (("n", "number"), ("m", "number"), ("word", "text"), ("items", "list"), ("found", "none"))

FIXES = [
    ("Move a bound", "return n < m", "return n <= m"),
    ("Move a bound", "return (n  # why <\n    ) > (m)", "return (n  # why <\n    ) >= (m)"),
    ("Change a comparison", "return n == m", "return n != m"),
    ("Change a comparison", "return n not  in items", "return n in items"),
    ("Change an operator", "return n / m", "return n // m"),
    ("Change an operator", "return n and m", "return n or m"),
    ("Change an operator", "n = m", "n += m"),
    ("Call a related function", "return any(items)", "return all(items)"),
    ("Call a related function", "return word.find('é')", "return word.rfind('é')"),
    ("Move a constant by one", "return items[1]", "return items[0]"),
    ("Move a constant by one", "return 0 ** n", "return (-1) ** n"),
    ("Move a constant by one", "return True", "return False"),
    ("Swap two parts", "return pow(n,  m)", "return pow(m,  n)"),
    ("Swap two parts", "return n - m - 1", "return 1 - (n - m)"),
    ("Swap two parts", "return items[n:]", "return items[:n]"),
    ("Use another name", "return 2 * n", "return 2 * m"),
    ("Move a constant by one", "return 1 + n", "return n"),
    ("Move a constant by one", "return m * (n - 1)", "return m * n"),
    ("Move a constant by one", "return items[-1]", "return items[0]"),
    ("Move a constant by one", "return -1 + n", "return n"),
    ("Drop a part", "return n + m", "return n"),
    ("Drop a part", "return 2 * abs(n - m)", "return 2 * (n - m)"),
    ("Drop a part", "return n and m and word", "return n and word"),
    ("Use another constant", "return n / 10", "return n / 100"),
    ("Use another constant", "return 'é' if n else 'b'", "return 'b' if n else 'b'"),
    ("Sort the other way", "return sorted(items)", "return sorted(items, reverse=True)"),
    ("Sort the other way", "items.sort()", "items.sort(reverse=True)"),
    ("Correct an off-by-one", "return range(n)", "return range(n + 1)"),
    ("Correct an off-by-one", "return 2 * n", "return 2 * (n - 1)"),
    ("Negate a condition", "if word:\n    pass", "if not word:\n    pass"),
    ("Normalise a value", "return word + 'x'", "return (word + 'x').strip()"),
    ("Normalise a value", "return n - m", "return abs(n - m)"),
    ("Clamp a value", "return n - m", "return max(0, n - m)"),
    ("Take a slice", "return sum(items)", "return sum(items[1:])"),
    ("Fill an empty list", "return []", "return [word]"),
    ("Add a clause to a condition", "if n or m:\n    pass", "if found is not None and (n or m):\n    pass"),
    ("Compute a fixed answer", "return True", "return n == 0"),
    ("Add a term", "return 2 * n", "return 2 * n + m"),
    ("Change the flow", "for n in items:\n    break", "for n in items:\n    continue"),
    ("Change the flow", "if n:\n    n -= 1", "while n:\n    n -= 1"),
    ("Change the flow", "sum(items)", "return sum(items)"),
    ("Keep a result", "word.strip()", "word = word.strip()"),
    (
        "Move a statement out of its block",
        "for n in items:\n    m += n\n    return m",
        "for n in items:\n    m += n\nreturn m",
    ),
    ("Add a guard", "return items[0]", "if not items:\n    return None\nreturn items[0]"),
    ("Reorder two statements", "n += 1\n# why\nm *= n", "m *= n\n# why\nn += 1"),
    ("Add a missing step", "n *= 2\nreturn items", "n *= 2\nitems.append(n)\nreturn items"),
    ("Remove a statement", "n += 1\nreturn n", "return n"),
]


def function(body):
    return f"# Café\ndef f(n, m, word, items, found):\n{indent(body, '    ')}\n"


SPELLINGS = {
    "plain": lambda text: text.encode(),
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "tabs": lambda text: text.replace("    ", "\t").encode(),
    "bom": lambda text: codecs.BOM_UTF8 + text.encode(),
    "latin-1": lambda text: f"# coding: latin-1\n{text}".encode("latin-1"),
    "no last line break": lambda text: text.rstrip("\n").encode(),
}


def offered(folder, content, passing=None):
    """As if a failing case had run every line."""
    (folder / "shop.py").write_bytes(content)
    steps = [
        CoveredLine(path="shop.py", line=line, names=NAMES) for line in range(1, content.count(b"\n") + 2)
    ]
    return edits_for(rank(folder, [steps], passing or {}))


@pytest.mark.parametrize(("template", "buggy", "fixed"), FIXES)
def test_a_template_makes_its_fix_and_leaves_every_other_byte(tmp_path, template, buggy, fixed):
    for name, spell in SPELLINGS.items():
        edits = offered(tmp_path, spell(function(buggy)))
        results = [edit.change().after for edit in edits if edit.template == template]
        assert spell(function(fixed)) in results, name


def test_every_template_has_an_example():
    assert {template.name for template in TEMPLATES} == {name for name, _, _ in FIXES}


@pytest.mark.parametrize("buggy", sorted({buggy for _, buggy, _ in FIXES}))
def test_every_edit_is_python_and_differs_from_the_base(tmp_path, buggy):
    content = function(buggy).encode()
    for edit in offered(tmp_path, content):
        assert edit.change().after != content
        ast.parse(edit.change().after)


def test_checks_errors_and_documentation_are_left_alone(tmp_path):
    body = "'''Adds 1.'''\nimport os\nassert n < m\nraise ValueError(n + 1)"
    edits = offered(tmp_path, function(body).encode())
    assert [edit for edit in edits if edit.line > 3 or b"'''Adds 1.'''" not in edit.change().after] == []


@pytest.mark.parametrize("total", ["1 + f()", "f() - 1", "1 + n - m", "n + (m + 2)", "-1 + n"])
def test_a_sum_with_a_constant_in_it_gets_no_second_one(tmp_path, total):
    templates = {edit.template for edit in offered(tmp_path, function(f"return {total}").encode())}
    assert "Move a constant by one" in templates
    assert "Correct an off-by-one" not in templates


def test_a_line_that_passing_cases_avoid_comes_first(tmp_path):
    content = function("if n < m:\n    return n < 5\nreturn m < 5").encode()
    edits = offered(tmp_path, content, {("shop.py", 3): 9, ("shop.py", 4): 9})
    assert str(edits[0]) == "Move a bound at shop.py:5"


def test_constants_and_defaults_are_as_suspect_as_the_line_that_reads_them(tmp_path):
    (tmp_path / "shop.py").write_text("RATE = 3\nOTHER = 7\ndef f(n, m=10):\n    return RATE * n + m\n")
    suspects = rank(tmp_path, [[CoveredLine(path="shop.py", line=4, names=NAMES)]], {})
    assert {suspect.site.text for suspect in suspects} == {"RATE = 3", "10", "return RATE * n + m"}
