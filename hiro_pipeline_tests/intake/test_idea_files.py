import csv
import io
import json
import subprocess
import sys
from contextlib import chdir
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hiro_pipeline.inputs.idea_files import make_idea, read_ideas, submission_from
from hiro_pipeline.records.errors import InputError

TABLE = 'id,title,body,severity\nfee,Day 30 is late,"It costs 5, or\nmore",high\ncafe,Café names,,low\n'
IDEAS = [
    {"id": "fee", "title": "Day 30 is late", "body": "It costs 5, or\nmore", "severity": "high"},
    {"id": "cafe", "title": "Café names", "severity": "low"},
]
LINES = "".join(json.dumps(idea, ensure_ascii=False) + "\n" for idea in IDEAS)
DIFF = "--- a/shop.py\n+++ b/shop.py\n@@ -1 +1 @@\n-old\n+new\n"


def ideas_in(text, name="ideas"):
    with TemporaryDirectory() as folder, chdir(folder):
        Path(name).write_bytes(text.encode())
        return [submission.idea for submission in read_ideas(Path(name))]


@pytest.mark.parametrize(
    "text",
    [
        pytest.param(TABLE, id="csv"),
        pytest.param("\ufeff" + TABLE.replace("\n", "\r\n"), id="from windows"),
        pytest.param("sep=;\n" + TABLE.replace(",", ";").replace("5;", "5,"), id="semicolons"),
        pytest.param(TABLE.replace(",", "\t").replace("5\t", "5,"), id="tabs"),
        pytest.param(TABLE.replace("title,body", " Summary ,DESCRIPTION").replace("high", "High"), id="case"),
        pytest.param("Open bugs, by title\n\n" + TABLE + ",,,\n\n", id="a title above and blank rows"),
        pytest.param(TABLE.replace("cafe,", "id,title,body,severity\ncafe,"), id="two files joined"),
        pytest.param(TABLE.replace("Day 30", "Day\xa030"), id="unbreakable space"),
        pytest.param('"Open" bugs\n' + TABLE, id="quotes above the header"),
        pytest.param(TABLE.replace("fee,", "---,---,---,---\nfee,"), id="a rule below the header"),
        pytest.param(
            TABLE.replace("cafe,Café names,,low", "Title,ID,Severity,Body\nCafé names,cafe,low,"),
            id="joined in another order",
        ),
        pytest.param(TABLE.replace("id,", "Issue key,").replace("severity", "Priority"), id="from jira"),
        pytest.param(LINES, id="json lines"),
        pytest.param(LINES.replace("title", "Title").replace('"id"', '"raises": "", "ID"'), id="json case"),
        pytest.param(LINES.replace('"body"', '"state": "open", "description"'), id="json from a tracker"),
        pytest.param("\ufeff\r\n" + LINES.replace("}\n", "}\r\n\r\n"), id="json lines from windows"),
        pytest.param(json.dumps(IDEAS, indent=2), id="json"),
        pytest.param(json.dumps({"ideas": IDEAS}), id="json under a key"),
    ],
)
def test_files_as_people_save_them_give_the_same_ideas(text):
    assert [idea.model_dump() for idea in ideas_in(text)] == [
        make_idea(**idea).model_dump() for idea in IDEAS
    ]


def test_a_trackers_own_severities_and_columns_refuse_nothing():
    [idea] = ideas_in("ID,Title,Severity,Raised,Raised by\n1,Day 30,Major,2025-03-03,Support\n")

    assert (idea.severity, idea.raises) == ("high", None)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (TABLE + "x,,,low\n", "line 5: title is required"),
        (TABLE + "x,One,two,low,more\n", "line 5: has more cells than the header's 4"),
        (TABLE + 'x,"Open,,low\n', "line 5: is not valid CSV"),
        (TABLE.replace("low", "awful"), "line 4: severity must be 'low', 'medium', 'high' or 'critical'"),
        (TABLE.replace("severity", "severty"), "unknown key severty; did you mean severity?"),
        ("name,notes\na,b\n", "a column named title"),
        (LINES + '{"title": "Cut', "line 3: is not valid JSON"),
        (LINES + '{"title": "a", "title": "b"}', "line 3: the key title is given twice"),
        (LINES + '{"title": "\\ud83d"}', "line 3: holds text that is not Unicode"),
        (LINES + "7", "line 3: an idea must be an object"),
        ('[\n{"title": "a"},\n{"titel": "b"}\n]', "line 3: unknown key titel; did you mean title?"),
        ('{"of": {"ideas": [1]},\n"ideas": [\n{"title": "a"},\n{}]}', "line 4: title is required"),
        ('[{"title": "a"}, {}, {"title": "c"}]', "record 2, line 1: title is required"),
        ('{"title": "a", "Title": "b"}', "unknown key Title"),
        pytest.param(TABLE + "x,y," + "z" * 140_000, "line 5: has a cell longer than the limit", id="cell"),
        ('[{"title": "a"}', "lacks a comma or its closing ]"),
        ('{"title": "a", "replay": [{"call": "f", "expect": {"equals": 1}}]}', "replay[0].call is not valid"),
        ('{"title": "a", "patch": "please fix"}', "holds no unified diff"),
        ('{"title": "a", "patch_file": "fix.patch"}', "fix.patch: cannot be read"),
        pytest.param(json.dumps({"title": "x" * 501}), "longer than the limit of 500", id="long"),
        pytest.param("[" * 100_000, "nested deeper than the limit of 64", id="deep"),
        pytest.param("title\n" + "a\n" * 100_001, "more than the limit of 100,000 ideas", id="many"),
        (" \n", "is empty"),
    ],
)
def test_a_bad_file_is_refused_with_its_line_and_cause(text, message):
    with pytest.raises(InputError) as refusal:
        ideas_in(text)

    assert message in str(refusal.value)


def test_a_github_issue_gives_its_number_link_and_gravest_label():
    labels = [{"name": "high-dpi"}, {"name": "priority: low"}, {"name": "P0"}]
    issue = {"id": "I_kwDO", "number": 12, "title": "Crash", "body": None, "labels": labels}

    [idea] = ideas_in(json.dumps([{**issue, "url": "https://example.org/12", "author": {"login": "x"}}]))

    assert (idea.id, idea.severity, idea.body) == (
        "issue-12",
        "critical",
        "Reported at https://example.org/12",
    )


def test_a_patch_file_is_found_beside_the_ideas(tmp_path):
    (tmp_path / "fix.patch").write_text(DIFF)
    (tmp_path / "ideas.csv").write_text("Title,Patch file\nFix it,fix.patch\n")

    assert [submission.patch for submission in read_ideas(tmp_path / "ideas.csv")] == [DIFF.encode()]


def test_a_title_keeps_its_emoji_and_cannot_drive_a_terminal():
    assert make_idea(title="👩\u200d🔧 \x1b[2J\nagain").title == "👩\u200d🔧 \\x1b[2J again"


@settings(derandomize=True, max_examples=60, deadline=None)
@given(st.lists(st.text('ab ,;"\t|\né', min_size=1).filter(str.strip), min_size=1), st.sampled_from(",;\t"))
def test_what_a_spreadsheet_writes_is_read_back(bodies, delimiter):
    file = io.StringIO()
    csv.writer(file, delimiter=delimiter).writerows([["title", "body"], *(["Bug", body] for body in bodies)])

    assert [idea.body for idea in ideas_in(file.getvalue())] == [body.strip() for body in bodies]


@pytest.mark.parametrize("number", [12, 12.0, "12", "#12"])
def test_an_issue_keeps_its_number_through_a_spreadsheet(number):
    assert ideas_in(json.dumps({"number": number, "title": "Late"}))[0].id == "issue-12"


def test_a_report_is_the_same_however_its_accents_are_stored():
    composed, decomposed = (make_idea(title=word, body=word) for word in ("Café", "Cafe\u0301"))

    assert composed.identity(None) == decomposed.identity(None)


def test_ideas_are_piped_in_and_an_id_that_cannot_be_kept_is_named(target):
    answer = subprocess.run(
        [sys.executable, "-m", "hiro_pipeline", "-C", target.root, "import", "-"],
        input="id,title\nfee,One\nfee,Another\n",
        env=target.environment,
        capture_output=True,
        text=True,
        check=True,
    )

    assert answer.stdout.split() == ["fee", "fee-2"]
    assert "fee becomes fee-2" in answer.stderr


def test_an_idea_that_comes_from_no_file_cannot_name_a_patch_file():
    with pytest.raises(InputError, match="works only in a file that is imported"):
        submission_from({"title": "a", "patch_file": "fix.patch"}, "the idea", 1)
