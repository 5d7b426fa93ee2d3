"""An incident that is reported again: what it adds, what it must not give away, and when it reopens."""

import json

import pytest

from hiro_pipeline.lifecycle.events import State
from hiro_pipeline_tests.targets import FEE, FIX, SHOP, case, patch_of, policy_text

DAY_30 = "import shop\n\n\ndef test_day_30():\n    assert shop.fee(30) == 0\n"
TESTED_FIX = FIX + patch_of("", DAY_30, "tests/test_day.py", "").replace("a/tests/test_day.py", "/dev/null")


@pytest.fixture
def report(hiro, tmp_path):
    def report(idea, **more):
        (tmp_path / "idea.json").write_text(json.dumps(idea | more))
        taken = hiro("import", tmp_path / "idea.json")
        assert taken.code == 0, taken.err
        return taken

    return report


@pytest.fixture
def show(hiro):
    return lambda name="fee": json.loads(hiro("show", name, "--json", "--reveal").out)


def days(story):
    return [one["args"][0] for one in story["replay"]]


def test_it_adds_peers_and_lowers_neither_severity_nor_privacy(hiro, report, show):
    report(FEE, peers=[case("fee", 31, 5)])
    second = report(FEE, peers=[case("fee", 31, 5), case("fee", 35, 5)], severity="critical", private=True)
    report(FEE, id="other", severity="low", private=False)

    [idea] = json.loads(hiro("list", "--json").out)
    assert (idea["severity"], idea["private"], idea["occurrences"]) == ("critical", True, 3)
    assert show()["peers"] == 2
    assert "1 new peer, the severity critical, the mark private" in second.err
    assert hiro("verify").code == 0


def test_another_patch_for_a_private_incident_inherits_its_peers_and_privacy(hiro, report, show):
    report(FEE, peers=[case("fee", 31, 5)], private=True)

    name = report(FEE, id="again", patch=FIX).out.strip()

    assert show(name)["peers"] == 1
    assert json.loads(hiro("show", name, "--json").out)["private"]


def test_a_peer_or_a_held_out_case_never_becomes_another_ideas_replay(target, report, show):
    (target.root.parent / "held_out.jsonl").write_text(json.dumps(case("fee", 50, 0)))
    target.commit({"hiro.toml": policy_text(suites={"held_out": "../held_out.jsonl"})})
    report(FEE, peers=[case("fee", 31, 0)])

    report({"id": "mixed", "title": "Late", "replay": [case("fee", day, 0) for day in (31.0, 40, 50)]})
    only_the_peer = report({"title": "Day 31", "body": "fee(31) is 5", "replay": [case("fee", 31, 0)]})

    assert days(show("mixed")) == [40]
    assert only_the_peer.out.split() == ["fee"]
    assert (days(show()), show()["body"]) == ([30], "")


def test_discovery_keeps_another_ideas_peers_from_builders(target, hiro, report, show):
    printed = {"id": "printed", "title": "Late", "replay": [case("fee", 31, 0), case("fee", 50, 0)]}
    logged = [case("fee", 31, 0) | {"group": "logged"}, case("fee", 40, 0) | {"group": "logged"}]
    target.commit(
        {
            "hiro.toml": policy_text(discovery={"logs": ["log.jsonl"], "command": ["cat", "ideas.jsonl"]}),
            "log.jsonl": "\n".join(map(json.dumps, logged)),
            "ideas.jsonl": json.dumps(printed),
        }
    )
    report(FEE, peers=[case("fee", 31, 0)])

    assert hiro("discover").out.split() == ["logged", "printed"]
    assert (days(show("logged")), days(show("printed"))) == ([40], [50])


@pytest.mark.slow
def test_a_patch_that_awaits_approval_must_face_the_peers_that_come_later(target, hiro, report):
    target.commit({"hiro.toml": policy_text(promotion={"mode": "approve"})})
    base, too_lenient = target.head, patch_of("days >= 30", "days > 31")
    report(FEE, patch=too_lenient)
    target.drive()
    assert target.idea().state is State.AWAITING_APPROVAL

    report(FEE, patch=too_lenient, peers=[case("fee", 31, 5)])

    assert hiro("approve", "fee").code != 0
    assert not target.git("branch", "--list", "hiro/fee")
    assert target.idea().attempts == 1
    while not target.idea().round.failed:
        target.step()
    assert "peer" in str(target.idea().round.failed[0].failure)
    assert target.head == base


@pytest.mark.slow
def test_an_idea_that_turns_private_loses_the_commit_that_quoted_it(target, report):
    target.commit({"hiro.toml": policy_text(promotion={"mode": "approve"})})
    idea = {"id": "a-1", "title": "Jane Roe was charged", "body": "Card 4111", "replay": FEE["replay"]}
    report(idea, patch=FIX)
    target.drive()
    assert "Card 4111" in target.git("log", "hiro/a-1")

    assert "hiro/a-1 is withdrawn" in report(idea, patch=FIX, private=True).err
    target.drive()

    assert target.git("diff", "--name-only", "main", "hiro/a-1") == "shop.py"
    history = target.git("log", "--branches")
    assert "Address a private report" in history
    assert "Jane Roe" not in history
    assert "Card 4111" not in history


@pytest.mark.slow
@pytest.mark.parametrize(
    "idea",
    [FEE | {"patch": FIX}, {"id": "fee", "title": "Day 30 is charged", "patch": TESTED_FIX}],
    ids=["by its replay", "by its tests"],
)
def test_an_idea_reopens_only_when_its_bug_is_back(target, hiro, report, idea):
    base = target.head
    report(idea)
    target.drive()

    report(idea)
    assert target.idea().state is State.IMPLEMENTED
    assert hiro("retry", "fee").code == 0
    target.drive()
    assert (target.idea().state, target.idea().progress.commit) == (State.IMPLEMENTED, target.head)

    target.git("reset", "--hard", base)
    target.commit({"README.md": "Other work\n"})
    assert "It reopened" in report(idea).err
    target.drive()

    assert (target.idea().state, target.idea().progress.commit) == (State.IMPLEMENTED, target.head)
    assert (target.root / "shop.py").read_text() == SHOP.replace(">=", ">")
    assert hiro("verify").code == 0


@pytest.mark.slow
def test_a_bug_that_did_not_show_at_first_reopens_when_discovery_sees_it(target, hiro):
    files = {"hiro.toml": policy_text(discovery={"command": ["cat", "ideas.jsonl"]})}
    target.commit(files | {"ideas.jsonl": json.dumps(FEE), "shop.py": SHOP.replace(">=", ">")})
    hiro("discover")
    target.drive()
    hiro("discover")
    assert target.idea().state is State.REJECTED

    target.commit({"shop.py": SHOP})
    hiro("discover")

    assert target.idea().state is State.WAITING
