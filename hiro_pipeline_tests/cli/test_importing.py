"""What `hiro import` makes of trackers' exports, and of files that are too large."""

import json
import resource
import sys

import pytest

PRIVATE, PUBLIC, LEFT_OUT = [True], [False], []


def issue(**fields):
    return json.dumps({"title": "Card leak", "body": "Jane Roe, 4111", **fields})


def jira(**fields):
    return json.dumps({"issues": [{"key": "SHOP-1", "fields": {"summary": "Card leak", **fields}}]})


def row(columns, cells):
    return f'Title,Description,{columns}\nCard leak,"Jane Roe, 4111",{cells}\n'


EXPORTS = [
    (row("Issue ID,State,Confidential", "13,Open,Yes"), PRIVATE),
    (row("Issue ID,State,Confidential", "13,Open,No"), PUBLIC),
    (row("Issue ID,State,Confidential", "13,Closed,No"), LEFT_OUT),
    (row("Issue ID,State,Confidential", "13,Closed,Yes"), LEFT_OUT),
    (row("Confidential", "ask Ann"), PRIVATE),
    (row("Status,Security Level", "To Do,Staff"), PRIVATE),
    (row("Status,Resolution", "Verified,WONTFIX"), LEFT_OUT),
    (row("Status,Closed at", "Reopened,2024-03-01"), PUBLIC),
    (issue(iid=13, state="opened", confidential=True), PRIVATE),
    (issue(number=13, labels=[{"name": "status: embargoed"}]), PRIVATE),
    (issue(number=13, visibility="internal"), PRIVATE),
    (issue(number=13, state="CLOSED"), LEFT_OUT),
    (issue(number=13, state="open", pull_request={}), LEFT_OUT),
    (issue(is_open=True, groups=["security"]), PRIVATE),
    (jira(security={"name": "Staff"}), PRIVATE),
    (jira(security=None), PUBLIC),
    (jira(status={"name": "Live", "statusCategory": {"key": "done"}}), LEFT_OUT),
]


@pytest.fixture
def take(hiro, tmp_path):
    def take(text):
        (tmp_path / "export").write_text(text)
        return hiro("import", tmp_path / "export")

    return take


def privacy(hiro):
    return [idea["private"] for idea in json.loads(hiro("list", "--json").out)]


def test_closed_rows_are_left_out_and_confidential_ones_are_private(hiro, take):
    for number, (export, expected) in enumerate(EXPORTS):
        taken = take(export.replace("Card leak", f"Card leak {number}"))

        assert taken.code == 0, taken.err
        assert ("left out 1 row" in taken.err) == (expected == LEFT_OUT), export
        assert ("1 row as private" in taken.err) == (expected == PRIVATE), export
        stories = [hiro("show", name, "--json").out for name in taken.out.split()]
        assert [json.loads(story)["private"] for story in stories] == expected, export
        assert expected != PRIVATE or not ("Jane Roe" in stories[0] or "card" in taken.out), export


@pytest.mark.parametrize("state", ["opened", "closed"])
def test_an_issue_that_is_marked_confidential_later_makes_its_idea_private(hiro, take, state):
    take(issue(iid=13, state="opened", confidential=False))

    assert take(issue(iid=13, state=state, confidential=True)).code == 0
    assert privacy(hiro) == PRIVATE


def test_discovery_reads_a_tracker_as_import_does(make_target):
    export = row("State,Confidential", "Open,Yes") + "Old,,Closed,No\n"
    target = make_target({"export.csv": export}, discovery={"command": ["cat", "export.csv"]})

    assert [arrival["id"] for arrival in target.json("discover")] == ["private"]


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces a limit on the address space")
@pytest.mark.parametrize(
    ("command", "start", "part", "end"),
    [
        (["import"], '{"title": "x", "replay": [', "[],", "[]]}"),
        (["submit", "x", "--replay"], '{"call": "a:b", "args": [', "{},", "{}]}"),
        (["submit", "x", "--peers"], '{"expect": {"equals": 1}, "expression": "', "1,", '1"}'),
        (["import"], "title\n", ",", "\n"),
    ],
    ids=["ideas", "cases", "python", "csv"],
)
def test_a_file_that_would_swell_in_memory_is_refused_by_a_limit(target, tmp_path, command, start, part, end):
    (tmp_path / "large").write_text(start + part * 8_000_000 + end)

    refused = target.hiro(
        *command,
        tmp_path / "large",
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_AS, (2**31, 2**31)),
    )

    assert refused.returncode == 2, refused.stderr[-500:]
    assert "the limit of" in refused.stderr
