"""A person touches up a patch, its message or its idea, or merges it elsewhere."""

import json

import pytest

from hiro_pipeline.lifecycle.events import State
from hiro_pipeline.records.errors import NotAllowed
from hiro_pipeline.selftest.scripted_server import scripted_server
from hiro_pipeline.steps import actions
from hiro_pipeline_tests.builders.attempts import in_turn, model_at, prompts
from hiro_pipeline_tests.targets import FEE, FIX, SHOP, case, patch_of, policy_text

pytestmark = pytest.mark.slow


@pytest.fixture
def offered(target):
    target.commit({"hiro.toml": policy_text(promotion={"mode": "approve"})})
    target.submit(FIX, **FEE)
    target.drive()
    return target


def test_a_commit_on_the_approval_branch_is_proven_and_lands_with_the_persons_message(offered, hiro):
    seen = {"fee": offered.idea().progress.candidate}
    assert "holds no new commit" in hiro("amend", "fee").err
    offered.git("switch", "--quiet", "hiro/fee")
    offered.commit({"shop.py": SHOP.replace("days >= 30", "30 < days")})
    offered.git("switch", "--quiet", "main")
    assert "hiro amend fee" in hiro("approve", "fee").err

    assert hiro("amend", "fee").code == 0
    offered.drive()
    assert hiro("amend", "fee", "--message", "Spare day 30\n\nFixes #3").code == 0
    offered.drive()

    with pytest.raises(NotAllowed, match="changed since you saw it"):
        actions.approve(offered.project, ["fee"], seen)
    assert hiro("approve", "fee").code == 0
    assert "30 < days" in offered.git("show", "main:shop.py")
    message = offered.git("log", "-1", "--format=%B")
    assert message.startswith("Spare day 30\n\nFixes #3\n\nHiro-Idea: fee\n")
    assert "Co-authored-by: Maintainer" in message


def test_an_amendment_that_fails_is_blocked_and_no_builder_replaces_it(offered, hiro, tmp_path):
    (tmp_path / "stale.patch").write_text(patch_of("one", "two", text="one\n"))
    (tmp_path / "wrong.patch").write_text(patch_of(">= 30", ">= 29"))
    assert hiro("amend", "fee", "--patch", tmp_path / "stale.patch").code == 2
    assert offered.idea().state is State.AWAITING_APPROVAL

    hiro("amend", "fee", "--patch", tmp_path / "wrong.patch")
    offered.drive()

    assert (offered.idea().state, offered.idea().attempts) == (State.ARTIFACT_BLOCKED, 2)


def test_new_words_leave_the_evidence_and_new_peers_void_it(offered, hiro, tmp_path):
    assert hiro("edit", "fee", "--severity", "dire").code == 2
    assert hiro("edit", "fee", "--title", "The 30th day costs", "--severity", "high").code == 0
    assert (offered.idea().title, offered.idea().state) == ("The 30th day costs", State.AWAITING_APPROVAL)

    (tmp_path / "peers.jsonl").write_text(json.dumps(case("fee", 31, 0)))
    hiro("edit", "fee", "--peers", tmp_path / "peers.jsonl")
    while not offered.idea().round.failed:
        offered.step()

    assert offered.idea().round.failed[0].failure.gate == "canary_peers"


def test_a_squash_that_adds_files_counts_as_landed_though_the_lines_change_again(offered):
    offered.git("merge", "--squash", "hiro/fee")
    offered.git("commit", "--quiet", "--message", "Squashed")
    squash = offered.head
    offered.commit({"shop.py": SHOP.replace("days >= 30", "days >= 31")})

    offered.step()

    assert (offered.idea().state, offered.idea().progress.commit) == (State.IMPLEMENTED, squash)


def test_a_builder_that_asks_waits_for_the_answer(target, hiro):
    with scripted_server(in_turn(*["@@@ give_up Is day 30 itself meant to be free?"] * 2)) as server:
        target.commit({"hiro.toml": policy_text(builder=model_at(server))})
        target.submit(id="fee", title="Day 30", body="It is charged.")
        target.drive()
        assert (target.idea().attempts, target.idea().state) == (1, State.ARTIFACT_BLOCKED)
        assert "Is day 30 itself meant to be free?" in target.idea().question

        hiro("retry", "fee", "--note", "Yes, it is free.")
        assert target.idea().question is None
        target.drive()

    assert "Yes, it is free." in prompts(server)[-1]
