"""A simulated target that answers at random, judged by the real sampling and the real gates."""

import random
from dataclasses import dataclass

from hiro_pipeline.gates.cases.gates import CaseSuites, judge_kept_cases
from hiro_pipeline.gates.cases.runs import groups_of
from hiro_pipeline.records.cases import Case, Suites
from hiro_pipeline.records.policy import Policy
from hiro_pipeline.records.runs import CaseResult, CaseRun
from hiro_pipeline.records.verdicts import all_clear

RESULTS = {held: CaseResult(passes=held, calls=1, held=held) for held in (False, True)}


@dataclass
class DiceRunner:
    """To it, a tree is the chance of each case to hold."""

    dice: random.Random
    calls: int = 0
    policy = Policy(target={"editable": ["shop.py"]})

    def cases(self, chances, cases):
        self.calls += len(cases)
        return CaseRun(id="", results=[RESULTS[self.dice.random() < chances[case.id]] for case in cases])

    def cases_in_turn(self, trees, cases):
        return [self.cases(chances, cases) for chances in trees]

    def side_by_side(self, first, second):
        return first(), second()


@dataclass(frozen=True)
class Trial:
    rejected: bool
    held: bool
    rejected_by_the_limits_alone: bool
    calls: int


def suites_of(categories, cases_in_each):
    def suite(name):
        return [
            Case(id=f"{name}-{kind}-{row}", call="shop:ask", expect={"equals": 1}, category=f"{name}-{kind}")
            for kind in range(categories)
            for row in range(cases_in_each)
        ]

    return Suites(public=suite("public"), held_out=suite("held_out"))


def try_patch(suites, dice, *, harmful):
    """Each case is 90 to 97% reliable. A harmful patch halves that in one category of one suite."""
    cases = [*suites.public, *suites.held_out]
    harmed = dice.choice(cases).category if harmful else None
    base = {case.id: dice.uniform(0.90, 0.97) for case in cases}
    candidate = {case.id: base[case.id] / (2 if case.category == harmed else 1) for case in cases}
    measuring = CaseSuites(runner := DiceRunner(dice), base, candidate, suites)
    rejected = not all_clear([*measuring.limits("public").values(), *measuring.limits("held_out").values()])
    held = not rejected and bool(judge_kept_cases(measuring.losses()).holds)
    breaches = (
        group.is_breached(suite.tallies)
        for suite in measuring.measured
        for group in groups_of(suite.tallies, runner.policy.evidence.category_drop)
    )
    return Trial(rejected, held, any(breaches), runner.calls)
