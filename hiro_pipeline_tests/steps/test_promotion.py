import pytest

from hiro_pipeline.git import refs
from hiro_pipeline.ledger.audit import audit
from hiro_pipeline.lifecycle.events import State
from hiro_pipeline.lifecycle.steps import Stage, Step
from hiro_pipeline.records.errors import AskOperator, NotAllowed, QualifyFirst, Tampering
from hiro_pipeline.reporting.status import status_of
from hiro_pipeline.reporting.story import story_of
from hiro_pipeline.steps import actions
from hiro_pipeline.steps.advance import advance
from hiro_pipeline_tests.targets import FEE, FIX, SHOP, case, patch_of, policy_text

pytestmark = pytest.mark.slow

PROMOTION = Step(Stage.PROMOTION, "fee", 1)


def test_a_fix_is_promoted_only_when_nothing_stands_in_its_way(make_target):
    target = make_target(canary={"minutes": [0, 5, 15]})
    project, base = target.project, target.head
    target.submit(FIX, **FEE)
    with pytest.raises(QualifyFirst, match="no qualification"):
        advance(project, Step(Stage.IDEA, "fee"))

    target.drive(until=Stage.CANARY_RECEIPT)
    target.step()
    with pytest.raises(NotAllowed, match="not due"):
        advance(project, PROMOTION)

    # After downtime, and after the clock is set back, each gap is still waited out.
    project.clock.now += 86_400
    target.step()
    assert target.next().due == pytest.approx(project.clock() + 600, abs=0.01)
    project.clock.now -= 3600
    target.step()
    assert target.next().due == pytest.approx(project.clock() + 600, abs=0.01)
    target.drive(until=Stage.PROMOTION)

    (target.root / "shop.py").write_text(SHOP + "# unfinished\n")
    with pytest.raises(AskOperator, match=r"shop\.py"):
        target.step()
    assert status_of(project).supervisor.interruption.needs_person
    assert (target.root / "shop.py").read_text().endswith("# unfinished\n")
    target.git("checkout", "shop.py")

    receipt = project.packets.path(target.idea().progress.receipts[0])
    whole = receipt.read_bytes()
    receipt.write_bytes(whole + b" ")
    with pytest.raises(Tampering, match=receipt.name):
        target.step()
    receipt.write_bytes(whole)

    (target.root / "hiro.toml").write_text(policy_text(canary={"minutes": [0]}))
    with pytest.raises(QualifyFirst, match="commit it"):
        advance(project, PROMOTION)
    target.git("checkout", "hiro.toml")
    assert target.head == base

    (target.root / "notes.txt").write_text("mine")
    target.step()
    assert target.idea().state is State.IMPLEMENTED
    assert target.git("rev-parse", "main^") == base
    assert target.git("status", "--porcelain") == "?? notes.txt"
    assert target.idea().progress.report in target.git("log", "-1", "--format=%B")
    assert not refs.integrated(project.repository)
    assert not audit(project.ledger, project.packets).faults
    assert [stop.minute for stop in story_of(project, "fee").candidates[0].checkpoints] == [0, 5, 15]


def test_a_commit_during_the_canary_costs_no_attempt(target):
    target.submit(FIX, **FEE)
    target.drive(until=Stage.PROMOTION)
    target.commit({"README.md": "The shop.\n"})
    person = target.head

    target.drive()

    assert (target.idea().state, target.idea().attempts) == (State.IMPLEMENTED, 1)
    assert target.git("rev-parse", "main^") == person
    assert "stale_revision_requeued" in [event.kind for event in target.events()]


def test_an_incident_that_does_not_reproduce_is_disproven_and_one_fixed_since_is_superseded(target):
    target.submit(**FEE)
    target.commit({"shop.py": SHOP.replace(">=", ">")})
    target.submit(**{**FEE, "id": "never", "replay": [{**FEE["replay"][0], "args": [3]}]})

    target.drive()

    assert target.idea().state is State.SUPERSEDED
    assert (target.idea("never").category, target.idea("never").attempts) == ("hypothesis_disproven", 0)
    assert story_of(target.project, "never").candidates[0].heading == "Attempt 1"


def test_patches_that_cannot_be_judged_are_blocked_and_a_hazard_is_rejected(target):
    target.submit(FIX.replace("days >= 30", "weeks >= 4"), id="stale", title="Stale")
    target.submit(patch_of("days >= 30", "__import__('pytest')"), id="hazard", title="Hazard", body="Words.")

    target.drive()

    stale, hazard = story_of(target.project, "stale"), target.idea("hazard")
    assert (stale.state, stale.obstacle, stale.idea_merit_evaluated) == (
        "artifact_blocked",
        "patch_application",
        False,
    )
    assert (hazard.state, hazard.category, hazard.attempts) == ("rejected", "safety_rejection", 1)


def test_approval_lands_the_diff_on_a_newer_base_without_the_timed_waits(make_target):
    publish = ["sh", "-c", 'echo "$0" >> ../published; cp "$1" ../page', "{branch}", "{report_file}"]
    target = make_target(canary={"minutes": [0, 60]}, promotion={"mode": "approve", "publish": publish})
    base = target.head
    target.submit(FIX, **FEE)
    target.drive()
    assert (target.idea().state, target.head) == (State.AWAITING_APPROVAL, base)
    assert target.git("rev-parse", "hiro/fee^") == base
    assert "days > 30" in (target.root.parent / "page").read_text()

    target.commit({"README.md": "The shop.\n"})
    target.drive(until=Stage.IDEA)
    assert target.idea().state is State.AWAITING_APPROVAL

    offered = target.git("rev-parse", "hiro/fee")
    target.git("branch", "--force", "hiro/fee", "main")
    with pytest.raises(NotAllowed, match="not judged"):
        actions.approve(target.project, ["fee"])
    target.git("branch", "--force", "hiro/fee", offered)

    approved_at = target.project.clock()
    actions.approve(target.project, ["fee"])
    target.drive()

    assert (target.idea().state, target.idea().attempts) == (State.IMPLEMENTED, 1)
    assert target.project.clock() - approved_at < 1
    assert (target.root.parent / "published").read_text() == "hiro/fee\n"
    assert target.git("branch", "--list", "hiro/*") == ""


def test_a_changed_promise_waits_for_a_person_who_may_merge_it_elsewhere(make_target):
    test = "from shop import fee\n\n\ndef test_fee():\n    assert fee(30) == 5\n"
    target = make_target({"tests/test_fee.py": test})
    target.submit(FIX + patch_of("== 5", "== 0", "tests/test_fee.py", test), id="fee", title="Day 30 is free")
    target.drive()
    assert target.idea().state is State.AWAITING_APPROVAL

    target.git("merge", "--squash", "hiro/fee")
    target.git("commit", "--quiet", "--no-gpg-sign", "--message", "Squashed")
    target.step()

    assert target.idea().state is State.IMPLEMENTED


def test_a_failed_health_check_reverts_the_promotion_and_restarts_again(make_target):
    promotion = {"after": ["sh", "-c", "echo >> ../restarts"], "health": ["test", "!", "-e", "../sick"]}
    target = make_target(promotion=promotion)
    base = target.head
    target.submit(FIX, **FEE)
    target.drive(until=Stage.PROMOTION)
    for _ in ("promote", "restart", "qualify", "first poll"):
        target.step()
    assert target.idea().state is State.IMPLEMENTED

    (target.root.parent / "sick").touch()
    target.drive()

    assert target.idea().state is State.ROLLED_BACK
    assert target.git("rev-parse", "main~2") == base
    assert target.git("diff", base, "main") == target.git("status", "--porcelain") == ""
    assert (target.root.parent / "restarts").read_text() == "\n\n"
    assert target.pipeline().strikes == ("rollback",)

    actions.quarantine(target.project, "fee")
    actions.retry(target.project, "fee")
    target.drive(until=Stage.FROZEN_CANDIDATE)
    target.step()
    assert "quarantined" in target.idea().round.failed[0].failure.reason
    headings = [attempt.heading for attempt in story_of(target.project, "fee").candidates]
    assert headings == ["Attempt 1", "Attempt 1 (number 2 overall)"]


def test_what_an_export_adds_or_leaves_out_is_no_part_of_a_builders_patch(make_target):
    target = make_target({"__pycache__/shop.cpython-39.pyc": b"stale"}, target={"carry": ["_version.py"]})
    (target.root / "_version.py").write_text("version = 1\n")
    target.submit(**FEE, peers=[case("fee", 31, 5)])

    target.drive(until=Stage.PAIRED_REPORT)

    assert story_of(target.project, "fee").candidates[0].changed_files[0] == "shop.py"
    assert target.idea().state is State.EVALUATING
