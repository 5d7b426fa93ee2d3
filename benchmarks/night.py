"""Promotions in eight simulated hours: the real scheduler and the default timers, with made-up costs.

python -m benchmarks.night
"""

from hiro_pipeline.gates.registry import GateStage, names_in
from hiro_pipeline.lifecycle import events as ev
from hiro_pipeline.lifecycle.scheduler import Action
from hiro_pipeline.records.ideas import Idea
from hiro_pipeline.records.policy import SupervisorPolicy
from hiro_pipeline_tests.lifecycle.night import Night, answers, policy_in

HOURS, IDEAS, BUILD_SECONDS, SUITE_SECONDS, OTHER_SECONDS = 8, 80, 180, 30, 5
CONSTRUCTION_SECONDS = 30
"""The contrast and the comparison of old with new, which a patch that is only reapplied pays as well."""
SUITE_RUNS = {Action.EVALUATE: 2, Action.CHECKPOINT: 1, Action.GOVERN: 1}


class SoundNight(Night):
    """Every idea is sound. With `failing`, each fifth one's first attempt misses that checkpoint."""

    def __init__(self, in_flight: int, failing: int | None) -> None:
        super().__init__(seed=0)
        self.policy, self.failing = policy_in("auto", in_flight=in_flight), failing
        self.ideas.clear()
        for name in (f"sound-{number}" for number in range(IDEAS)):
            self.append(ev.Submitted(idea_id=name, idea=Idea(id=name, title=name), identity=name))

    def seconds_for(self, planned):
        if planned.action is not Action.BUILD:
            return OTHER_SECONDS + SUITE_SECONDS * SUITE_RUNS.get(planned.action, 0)
        is_reapplied = self.ideas[planned.step.idea_id].next_patch.to_reapply
        return CONSTRUCTION_SECONDS + (0 if is_reapplied else BUILD_SECONDS)

    def roll(self, idea, stage, chance, failures):
        is_unlucky = int(idea.id.removeprefix("sound-")) % 5 == 4 and not idea.round.failed
        fails = is_unlucky and stage is GateStage.CANARY and len(idea.progress.receipts) == self.failing
        return answers(names_in(stage), "canary_tests" if fails else None)

    def makes_sick(self):
        return False


def promotions(in_flight: int, failing: int | None) -> int:
    night, end = SoundNight(in_flight, failing), HOURS * 3600
    while night.now < end and night.step(mishaps=False):
        pass
    return sum(isinstance(entry.event, ev.Promoted) and entry.at <= end for entry in night.entries)


def main() -> None:
    print(
        "| in_flight | None fails | One in five fails at 0 minutes | at 5 | at 15 | at 60 |\n"
        + "|---" * 6
        + "|"
    )
    for in_flight in (1, 4, 8, SupervisorPolicy().in_flight, 20):
        row = [in_flight, *(promotions(in_flight, failing) for failing in (None, 0, 1, 2, 3))]
        print(f"| {' | '.join(map(str, row))} |")


if __name__ == "__main__":
    main()
