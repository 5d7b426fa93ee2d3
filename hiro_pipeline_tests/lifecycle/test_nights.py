from collections import Counter
from itertools import pairwise

import pytest

from hiro_pipeline.lifecycle import events as ev
from hiro_pipeline.lifecycle.events import State
from hiro_pipeline.lifecycle.idea_state import EPISODE, OPEN
from hiro_pipeline.lifecycle.retries import GENERATIONS
from hiro_pipeline.records.verdicts import CAUSAL_TRIAL, Category
from hiro_pipeline_tests.lifecycle.night import Night

STEPS_FOR_ONE_RUN_OF_ATTEMPTS = 1 + 4 * 8 + 5
"""Taking it up; four attempts of eight steps; and the health watch, a revert and their qualifications."""


def live_through(night):
    for _ in range(40):
        if night.random.random() < 0.2:
            night.disturb()
        night.step(mishaps=True)
        assert sum(idea.state in EPISODE for idea in night.ideas.values()) <= 1
    night.append(ev.Resumed())
    steps = 0
    while night.step(mishaps=False):
        steps += 1
        assert sum(idea.state in EPISODE for idea in night.ideas.values()) <= 1
        # An idea runs through its attempts once for each builder, and each repair may bring a new one.
        repairs = sum(idea.repair is not None for idea in night.ideas.values())
        assert repairs <= GENERATIONS * (len(night.ideas) - repairs + retries(night))
        assert steps <= len(night.ideas) * (1 + repairs) * STEPS_FOR_ONE_RUN_OF_ATTEMPTS


def retries(night):
    return sum(isinstance(entry.event, ev.Retried) for entry in night.entries)


def check_that_all_have_ended_or_wait_on_a_person(night):
    for idea in night.ideas.values():
        repair = night.ideas.get(idea.held_by, idea)
        waits_on_a_person = repair.state is State.AWAITING_APPROVAL and not repair.approved
        assert idea.state not in OPEN or waits_on_a_person or night.pipeline.breaker
        assert not (idea.owed.landing or idea.owed.duties)


def check_the_promotions(night):
    for idea, evidence, head, qualified_at, pipeline in night.promotions:
        assert evidence.candidate.base_commit == evidence.report.base_commit == head == qualified_at
        assert night.packets[evidence.report.candidate] is evidence.candidate
        assert all(
            gate.clear
            for packet in (evidence.candidate, evidence.report, *evidence.receipts)
            for gate in packet.gates
        )
        assert not (pipeline.paused or pipeline.breaker)
        assert idea.approved or night.policy.promotion.mode == "auto"
        if not idea.approved:
            assert [receipt.minute for receipt in evidence.receipts] == [0, 5, 15, 60]
        for earlier, later in pairwise(evidence.receipts):
            assert later.started_at - later.waited_since >= (later.minute - earlier.minute) * 60 - 0.001
    recorded = [entry.event.commit for entry in night.entries if isinstance(entry.event, ev.Promoted)]
    assert len(set(recorded)) == len(recorded) == len(night.promotions)


def check_that_only_evidence_rejects(night):
    against = ("held_out_score", "safety", CAUSAL_TRIAL)
    failures = [entry.event for entry in night.entries if isinstance(entry.event, ev.AttemptFailed)]
    judged = {event.idea_id for event in failures if event.failure.gate in against}
    for idea in night.ideas.values():
        if idea.state is State.REJECTED:
            assert idea.id in judged or idea.category is Category.OPERATOR_REJECTION


@pytest.mark.parametrize(
    "first", [0, *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(100, 2000, 100))]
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
        except Exception as error:
            error.add_note(f"in the night of seed {seed}")
            raise
        seen.update(entry.event.kind for entry in night.entries)
    assert {"promoted", "held_for_repair", "stale_revision_requeued", "reverted", "clock_set_back"} <= set(
        seen
    )
