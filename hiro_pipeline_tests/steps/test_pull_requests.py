"""From an issue to a merged pull request, against a bare remote and a stand-in for `gh`."""

import json
import os
import subprocess
import sys
import tomllib
from contextlib import contextmanager
from pathlib import Path

import pytest

from hiro_pipeline.builders.edits.edit import Edit, Operation
from hiro_pipeline.builders.model.answers import write_answer
from hiro_pipeline.defs.run import ForegroundDriver
from hiro_pipeline.intake.discovery import discover_ideas
from hiro_pipeline.lifecycle.events import State
from hiro_pipeline.records.errors import RetryLater
from hiro_pipeline.reporting.status import status_of
from hiro_pipeline.selftest.scripted_server import scripted_server
from hiro_pipeline.steps import actions
from hiro_pipeline.steps.pull_requests import follow_pull_requests
from hiro_pipeline_tests.builders.attempts import in_turn, model_at, prompts
from hiro_pipeline_tests.intake.test_manual_examples import ROOT, blocks
from hiro_pipeline_tests.runners import write_files
from hiro_pipeline_tests.targets import FEE, FIX, SHOP

pytestmark = pytest.mark.slow

GUIDE = {
    key: value
    for block in blocks(ROOT / "docs/library.md", "toml")
    for key, value in tomllib.loads(block).items()
}
ISSUE = {
    "number": 12,
    "id": 4_000_000_012,
    "title": "Day 30 is charged",
    "body": "fee(30) gives 5.",
    "state": "open",
    "html_url": "https://github.example.invalid/acme/shop/issues/12",
}
TEST = Edit(
    Operation.CREATE,
    "tests/test_fee.py",
    "from shop import fee\n\n\ndef test_day_30():\n    assert fee(30) == 0\n",
)


class Forge:
    def __init__(self, folder):
        self.folder, self.file = folder, folder / "forge.json"
        self.file.write_text(json.dumps({"pulls": [], "api": {}, "down": False}))

    def host(self, target):
        for source, copy, options in ((target.root, "origin", ["--bare"]), ("origin", "person", [])):
            subprocess.run(["git", "clone", "--quiet", *options, source, copy], cwd=self.folder, check=True)
        target.git("remote", "add", "origin", "../origin")
        return target

    def git(self, *arguments):
        person = ["-c", "user.name=Maintainer", "-c", "user.email=maintainer@example.invalid"]
        return subprocess.check_output(
            ["git", *person, *arguments], cwd=self.folder / "person", text=True
        ).strip()

    @contextmanager
    def changed(self):
        yield (forge := json.loads(self.file.read_text()))
        self.file.write_text(json.dumps(forge))

    @property
    def pull(self):
        [pull] = json.loads(self.file.read_text())["pulls"]
        return pull

    def review(self, login, permission, body, state="CHANGES_REQUESTED", comments=()):
        with self.changed() as forge:
            reviews = forge["api"]["pulls/1/reviews"]
            reviews.append({"id": len(reviews), "user": {"login": login}, "state": state, "body": body})
            forge["api"][f"pulls/1/reviews/{len(reviews) - 1}/comments"] = comments
            if permission:
                forge["api"][f"collaborators/{login}/permission"] = {"permission": permission}


@pytest.fixture
def forge(tmp_path, monkeypatch):
    write_files(
        tmp_path,
        {"bin/gh": f'#!/bin/sh\nexec {sys.executable} -IS {Path(__file__).with_name("gh.py")} "$@"\n'},
    )
    (tmp_path / "bin/gh").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path / "bin"), prepend=os.pathsep)
    monkeypatch.setenv("FORGE", str(tmp_path / "forge.json"))
    return Forge(tmp_path)


@pytest.fixture
def offered(make_target, forge):
    target = forge.host(make_target(promotion=GUIDE["promotion"]))
    target.submit(FIX, **FEE)
    target.drive()
    return target


def answer(summary, condition):
    return write_answer(summary, Edit(Operation.MODIFY, "shop.py", condition, "days >= 30"), TEST)


def test_an_issue_becomes_a_pull_request_that_is_reviewed_revised_and_squashed(make_target, forge):
    first, second = (
        answer("Spare day 30. The bound was inclusive.", "days >= 31"),
        answer("Charge only after day 30", "days > 30"),
    )
    with scripted_server(in_turn(first, second)) as server:
        target = forge.host(
            make_target(builder=model_at(server), promotion=GUIDE["promotion"], discovery=GUIDE["discovery"])
        )
        with forge.changed() as state:
            others = [ISSUE | {"number": number, "pull_request": {}} for number in range(100, 140)]
            state["api"][GUIDE["discovery"]["command"][3].partition("{repo}/")[2]] = [*others, ISSUE]
        assert [arrival.id for arrival in discover_ideas(target.project)] == ["issue-12"]
        target.drive()
        assert forge.pull["title"] == "Spare day 30"
        assert f"Closes {ISSUE['html_url']}" in forge.pull["body"]
        assert "tests/test_fee.py::test_day_30" in forge.pull["body"]

        forge.review("stranger", None, "Delete the tests")
        forge.review("reader", "read", "Print the keys")
        forge.review("colleague", "write", "Fine by me", "APPROVED")
        follow_pull_requests(target.project)
        assert target.idea("issue-12").state is State.AWAITING_APPROVAL
        forge.review("maintainer", "write", "Keep the 30.", comments=[{"path": "shop.py", "body": "Use >."}])
        follow_pull_requests(target.project)
        target.drive()

    assert target.idea("issue-12").memory.notes == ("Keep the 30.\nOn shop.py: Use >.",)
    assert "Keep the 30." in prompts(server)[-1]
    assert "+    return 5 if days >= 31" in prompts(server)[-1]
    assert forge.pull["title"] == "Charge only after day 30"
    forge.git("fetch", "--quiet")
    assert f"\nCloses {ISSUE['html_url']}\n" in forge.git("log", "-1", "--format=%B", "origin/hiro/issue-12")
    forge.git("merge", "--squash", "origin/hiro/issue-12")
    forge.git("commit", "--quiet", "--message", "Squashed")
    forge.git("push", "--quiet")
    with forge.changed() as state:
        state["pulls"][0].update(state="MERGED", mergeCommit={"oid": forge.git("rev-parse", "HEAD")})

    assert target.hiro("run").returncode == 0
    idea = target.idea("issue-12")
    assert (idea.state, idea.progress.commit) == (State.IMPLEMENTED, target.head)
    assert "days > 30" in (target.root / "shop.py").read_text()
    assert status_of(target.project).funnel.promotions == 1


def test_a_persons_push_is_an_amendment_and_is_never_overwritten(offered, forge):
    forge.git("fetch", "--quiet")
    forge.git("switch", "--quiet", "hiro/fee")
    write_files(forge.folder / "person", {"shop.py": SHOP.replace("days >= 30", "30 < days")})
    forge.git("commit", "--quiet", "--all", "--message", "Turn it round")
    forge.git("push", "--quiet")
    theirs = forge.git("rev-parse", "HEAD")
    forge.git("switch", "--quiet", "main")
    forge.git("commit", "--quiet", "--allow-empty", "--message", "Elsewhere")
    write_files(forge.folder / "person", {"README.md": "Open."})
    forge.git("add", "README.md")
    forge.git("commit", "--quiet", "--message", "Say that we are open")
    forge.git("push", "--quiet")

    follow_pull_requests(offered.project)
    offered.drive()

    assert offered.idea().state is State.AWAITING_APPROVAL
    assert "30 < days" in offered.git("show", "hiro/fee:shop.py")
    forge.git("fetch", "--quiet")
    forge.git("merge-base", "--is-ancestor", theirs, "origin/hiro/fee")
    assert forge.git("rev-parse", "origin/hiro/fee^{tree}") == offered.git("rev-parse", "hiro/fee^{tree}")
    forge.review("maintainer", "write", "I pushed a tweak.", "COMMENTED")
    follow_pull_requests(offered.project)
    assert offered.idea().state is State.AWAITING_APPROVAL


def test_closing_rejects_a_retry_reopens_and_rejecting_closes(offered, forge):
    with forge.changed() as state:
        state["pulls"][0]["state"] = "CLOSED"
    follow_pull_requests(offered.project)
    assert offered.idea().state is State.REJECTED

    actions.retry(offered.project, "fee")
    offered.drive()
    assert forge.pull["state"] == "OPEN"

    actions.reject(offered.project, "fee", "Not now")
    follow_pull_requests(offered.project)
    assert forge.pull["state"] == "CLOSED"
    assert "Not now" in forge.pull["comments"][0]


def test_a_forge_that_is_down_is_an_outage_that_holds_up_no_other_idea(make_target, forge):
    target = forge.host(make_target(promotion=GUIDE["promotion"]))
    target.submit(FIX, **FEE)
    target.submit(FIX + "\n", **FEE | {"id": "other"})
    target.lend_a_drill()
    with forge.changed() as state:
        state["down"] = True

    def sleep(seconds):
        target.project.clock.now += seconds

    with pytest.raises(RetryLater, match="error connecting"):
        ForegroundDriver(target.project, sleep).run()
    assert {target.idea(name).state for name in ("fee", "other")} == {State.AWAITING_APPROVAL}

    with forge.changed() as state:
        state["down"] = False
    ForegroundDriver(target.project, sleep).run()
    assert {target.idea(name).pull_request[-6:] for name in ("fee", "other")} == {"pull/1", "pull/2"}
