import json
import sys

import pytest

from hiro_pipeline.intake.discovery import discover
from hiro_pipeline.records.cases import Case
from hiro_pipeline_tests.runners import make_runner, make_tree, write_files

SHOP = """
    def late_fee(days):
        return 500 if days >= 30 else 0

    def greet(name):
        return "Hello"
"""


def fee(days, expected, **more):
    return {"call": "shop:late_fee", "args": [days], "expect": {"equals": expected}, **more}


def greeting(name, **more):
    return {"call": "shop:greet", "args": [name], "expect": {"contains": name}, **more}


def lines(*records):
    return "".join(json.dumps(record) + "\n" for record in records).encode()


@pytest.fixture
def search(tmp_path):
    base, root = make_tree(tmp_path / "base", {"shop.py": SHOP}), tmp_path / "root"
    root.mkdir()

    def search(files=None, public=(), suites=None, **discovery):
        write_files(root, files or {})
        runner = make_runner(root, discovery=discovery, suites=suites or {})
        return discover(runner, base, root, tuple(map(Case.model_validate, public)))

    return search


def test_failing_public_cases_are_grouped_by_group_else_by_call_and_category(search):
    found = search(
        public=[
            fee(29, 0),
            fee(30, 0, category="billing"),
            fee(31, 0, category="billing", invariant=True),
            fee(32, 0, category="dates"),
            fee(33, 0, group="welcome"),
            greeting("Ada", group="welcome"),
        ]
    )

    ideas = [submission.idea for submission in found.submissions]
    assert [[case.args[0] for case in idea.replay] for idea in ideas] == [[30, 31], [32], [33, "Ada"]]
    assert [idea.severity for idea in ideas] == ["high", "medium", "medium"]
    assert len({submission.group for submission in found.submissions}) == 3
    assert not any(idea.private for idea in ideas)
    assert found.faults == ()


def test_logged_cases_are_private_and_the_older_ones_are_withheld_as_peers(search):
    names = ["Ada", "Bo", "Cy", "Di", "Ed"]

    [found] = search({"logs/a.jsonl": lines(*map(greeting, names))}, logs=["logs/*.jsonl"]).submissions

    assert found.idea.private
    assert [case.args[0] for case in found.idea.replay] == ["Ed", "Di", "Cy"]
    assert [case.args[0] for case in found.idea.peers] == ["Bo", "Ada"]
    assert not any(name in found.idea.title + found.idea.body + found.group for name in names)


def test_a_line_is_one_sighting_however_often_the_log_is_read_or_renamed(search):
    log = lines(fee(30, 0), fee(30, 0))

    [first] = search({"a.log": log}, logs=["*.log"]).submissions
    [later] = search({"a.log": None, "b.log": log + lines(fee(30, 0))}, logs=["*.log"]).submissions

    assert len(set(first.sightings)) == 2
    assert len({*first.sightings, *later.sightings}) == 3
    assert len(later.idea.replay) == 1


def test_bad_lines_and_a_failing_command_are_named_and_stop_nothing(search):
    gone = {**fee(1, 1), "call": "shop:gone"}
    log = b'{"call": \n\xff\n\n' + lines({"call": "shop:greet"}, gone, fee(30, 0))
    command = [sys.executable, "-c", """print('{"title": "Half"}'); exit("no tracker")"""]

    found = search({"a.log": log}, logs=["a.log"], command=command)

    assert [submission.idea.replay[0].args for submission in found.submissions] == [(30,)]
    assert found.faults == (
        "a.log, line 1: is not valid JSON: Expecting value at column 9",
        "a.log, line 2: is not UTF-8 text; save the file as UTF-8",
        "a.log, line 4: expect is required",
        "discovery.command exited with 1: no tracker",
        "cases name shop:gone, which cannot be called",
    )


def test_a_command_gives_ideas_on_standard_output_alone(search):
    script = """
        import json, sys
        print("searching", file=sys.stderr)
        print("{}")
        for number in range(3000):
            print(json.dumps({"title": f"Report {number}", "body": "long enough to fill a pipe"}))
    """

    found = search({"find.py": script}, command=[sys.executable, "find.py"])

    assert len({submission.sightings for submission in found.submissions}) == 3000
    assert found.faults == ("discovery.command, line 1: title is required",)


def test_a_command_may_print_indented_json(search):
    ideas = json.dumps([{"title": "One"}, {"title": "Two"}], indent=2)

    found = search({"ideas.txt": ideas}, command=["cat", "ideas.txt"])

    assert ([submission.idea.title for submission in found.submissions], found.faults) == (["One", "Two"], ())


def test_a_held_out_case_never_becomes_an_idea(search):
    files = {
        "held_out.jsonl": lines(fee(30, 0)),
        "live.jsonl": lines(fee(30, 0, id="again"), greeting("Ada")),
        "ideas.txt": lines({"title": "Leak", "replay": [fee(30, 0)]}),
    }

    found = search(
        files, suites={"held_out": "held_out.jsonl"}, logs=["*.jsonl"], command=["cat", "ideas.txt"]
    )

    assert [submission.idea.replay[0].call for submission in found.submissions] == ["shop:greet"]
    assert found.faults == ("discovery.command: left out 1 idea with a held-out case",)


def test_logs_are_not_searched_while_the_held_out_suite_cannot_be_read(search):
    files = {"a.log": lines(greeting("Ada"))}

    found = search(files, public=[fee(30, 0)], suites={"held_out": "gone.jsonl"}, logs=["a.log"])

    assert [submission.idea.private for submission in found.submissions] == [False]
    assert "only the public suite was searched" in found.faults[0]


def test_a_log_pattern_that_matches_nothing_is_named(search):
    assert search({}, logs=["log/*.jsonl"]).faults == ("no file matches log/*.jsonl in discovery.logs",)
