from collections import Counter
from itertools import pairwise

import pytest

from hiro_pipeline.lifecycle import events as ev
from hiro_pipeline.lifecycle.events import State
from hiro_pipeline.lifecycle.idea_state import EPISODE, OPEN
from hiro_pipeline.lifecycle.retries import GENERATIONS
from hiro_pipeline.records.verdicts import CAUSAL_TRIAL, Category
from hiro_pipeline_tests.lifecycle.night import Night

STEPS_FOR_ONE_RUN_OF_ATTEMPTS = 1 + 4 * 8 + 8
"""Taking it up; four attempts of eight steps; and the health watch, a revert and their qualifications."""


def live_through(night):
    for _ in range(60):
        if night.random.random() < 0.15:
            night.disturb()
        night.step(mishaps=True)
        check_what_is_in_flight(night)
    night.append(ev.Resumed())
    steps = 0
    for is_night in (True, False):
        while night.step(mishaps=False):
            steps += 1
            check_what_is_in_flight(night)
            # An idea runs through its attempts once for each builder, and each repair may bring a new one.
            repairs = sum(idea.repair is not None for idea in night.ideas.values())
            assert repairs <= GENERATIONS * (len(night.ideas) - repairs + retries(night))
            # Twice over, for what a failure ahead makes it do again.
            assert steps <= 2 * len(night.ideas) * (1 + repairs) * STEPS_FOR_ONE_RUN_OF_ATTEMPTS
        if is_night:
            night.approve_all()


def check_what_is_in_flight(night):
    ideas, limit = night.ideas.values(), night.policy.supervisor.in_flight
    approved = {entry.event.idea_id for entry in night.entries if isinstance(entry.event, ev.Approved)}
    # An approval needs no free place, unless all goes one at a time.
    counted = [idea for idea in ideas if idea.state in EPISODE and (limit == 1 or idea.id not in approved)]
    assert len(counted) <= limit
    assert sum(idea.state is State.BUILDING and not idea.progress.deferred for idea in counted) <= 1
    assert len({idea.owed.landing.commit for idea in ideas if idea.owed.landing}) <= 1


def retries(night):
    return sum(isinstance(entry.event, ev.Retried) for entry in night.entries)


def check_that_all_have_ended_or_wait_on_a_person(night):
    for idea in night.ideas.values():
        repair = night.ideas.get(idea.held_by, idea)
        waits_on_a_person = repair.state is State.AWAITING_APPROVAL and not repair.approved
        assert idea.state not in OPEN or waits_on_a_person or night.pipeline.breaker
        assert not (idea.owed.landing or idea.owed.duties)


def check_the_promotions(night):
    for idea, commit, in_a_batch, onto, qualified_at, pipeline in night.promotions:
        progress, evidence = idea.progress, night.evidence(idea)
        assert onto == qualified_at
        assert not (pipeline.paused or pipeline.breaker)
        assert idea.approved or (night.policy.promotion.mode == "auto" and not in_a_batch)
        if not in_a_batch:
            packets = (progress.candidate, progress.report, *progress.receipts)
            assert {night.tested[digest] for digest in packets} == {night.trees[commit]}
            assert all(gate.clear for digest in packets for gate in night.packets[digest].gates)
        if not idea.approved:
            assert [receipt.minute for receipt in evidence.receipts] == [0, 5, 15, 60]
        for earlier, later in pairwise(evidence.receipts):
            assert later.started_at - later.waited_since >= (later.minute - earlier.minute) * 60 - 0.001
    recorded = [
        (one.event.idea_id, one.event.commit) for one in night.entries if isinstance(one.event, ev.Promoted)
    ]
    assert recorded == [(promotion.idea.id, promotion.commit) for promotion in night.promotions]


def check_that_a_serial_run_could_give_it(night):
    """Each attempt that was spent had failed on the branch as it then stood, and on nothing else."""
    assert all(failed_on == on_the_branch for failed_on, on_the_branch in night.verdicts)


def check_that_only_the_sick_stay_rolled_back(night):
    ordered = {
        one.event.idea_id: one.event for one in night.entries if isinstance(one.event, ev.RevertOrdered)
    }
    blamed = {one.event.idea_id for one in night.entries if getattr(one.event, "recovered", False)}
    for idea in night.ideas.values():
        order = ordered.get(idea.id)
        if (
            idea.state is State.ROLLED_BACK
            and order.automatic
            and (idea.id in blamed or not order.on_suspicion)
        ):
            assert idea.progress.candidate in night.sick


def check_that_only_evidence_rejects(night):
    against = ("held_out_score", "safety", CAUSAL_TRIAL)
    failures = [entry.event for entry in night.entries if isinstance(entry.event, ev.AttemptFailed)]
    judged = {event.idea_id for event in failures if event.failure.gate in against}
    for idea in night.ideas.values():
        if idea.state is State.REJECTED:
            assert idea.id in judged or idea.category is Category.OPERATOR_REJECTION


@pytest.mark.parametrize(
    "first", [0, *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(100, 600, 100))]
)
def test_a_hundred_random_nights_keep_every_promise(first):
    seen = Counter()
    for seed in range(first, first + 100):
        night = Night(seed)
        try:
            live_through(night)
            check_that_all_have_ended_or_wait_on_a_person(night)
            check_the_promotions(night)
            check_that_only_evidence_rejects(night)
            check_that_a_serial_run_could_give_it(night)
            check_that_only_the_sick_stay_rolled_back(night)
        except Exception as error:
            error.add_note(f"in the night of seed {seed}")
            raise
        seen.update(entry.event.kind for entry in night.entries)
    assert seen.keys() >= {"promoted", "held_for_repair", "reverted", "clock_set_back"}
    assert seen.keys() >= {"stale_revision_requeued", "verdict_deferred", "batch_split"}
