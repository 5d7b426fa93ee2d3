"""A disposable target for the drill. The stages are the real ones; the model and the clock are scripted."""

from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace

from hiro_pipeline.domain.errors import Refusal
from hiro_pipeline.domain.events import QualificationRecorded
from hiro_pipeline.domain.ideas import Idea, Submission
from hiro_pipeline.domain.packets import DRILL_CHECKS, Drill, Finding, Qualification
from hiro_pipeline.domain.standing import Standing
from hiro_pipeline.domain.steps import Step
from hiro_pipeline.execution.sandbox import Sandbox
from hiro_pipeline.execution.scratch import scratch
from hiro_pipeline.qualification import drill_target
from hiro_pipeline.qualification.scripted_server import Reply, scripted_server
from hiro_pipeline.repository.creation import commit_as_new_repository
from hiro_pipeline.repository.repository import Repository
from hiro_pipeline.stages.harness import Harness
from hiro_pipeline.stages.lifecycle import advance
from hiro_pipeline.stages.site import Site
from hiro_pipeline.stages.situation import survey
from hiro_pipeline.stages.submit import submit
from hiro_pipeline.supervision.agenda import Plan, plan


@dataclass
class ScriptedClock:
    now: float = 1_700_000_000

    def __call__(self) -> float:
        return self.now


@dataclass
class Rig:
    harness: Harness
    clock: ScriptedClock
    answers: deque[str | Reply] = field(default_factory=deque)

    @property
    def head(self) -> str:
        return self.harness.repository.head("main")

    def standing(self, idea: Idea) -> Standing:
        with self.harness.ledger.reading() as book:
            return book.standing(idea.id)

    def submit(self, *ideas: Idea) -> None:
        submit(Site.of(self.harness), [Submission(idea=idea) for idea in ideas])

    def next(self) -> Plan:
        return plan(survey(self.harness), self.clock())

    def take_steps(self, number: int = 1) -> None:
        for _ in range(number):
            planned = self.next()
            if planned.step is None:
                raise Refusal(planned.why)
            self.clock.now = max(self.clock.now, planned.due)
            advance(self.harness, planned.step)

    def refuses(self, step: Step) -> bool:
        try:
            advance(self.harness, step)
        except Refusal:
            return True
        return False

    def restart(self) -> None:
        self.harness = replace(self.harness)


def vouch_for(site: Site, exercised: str = "") -> None:
    """The drill cannot wait for a drill, so its disposable target is qualified on our word."""
    cycle = tuple(Finding(name=name, passed=True, detail="vouched for") for name in DRILL_CHECKS)
    drill = Drill(exercised=exercised, cycles=(cycle,), seconds=0)
    packet = Qualification(basis=site.basis, checks=(), drill=drill, finished_at=0, isolation="process")
    digest = site.harness.packets.freeze(packet)
    site.harness.ledger.append(QualificationRecorded(packet=digest, basis=site.basis, qualified=True))


@contextmanager
def rig_like(sandbox: Sandbox) -> Iterator[Rig]:
    """It runs code under the same interpreter and isolation as the real target."""
    answers: deque[str | Reply] = deque()
    with (
        scratch() as folder,
        scripted_server(lambda request: answers.popleft() if answers else drill_target.GIVING_UP) as server,
    ):
        drill_target.lay_out(folder / "repo", sandbox, server.base_url)
        commit_as_new_repository(folder / "repo", "Open the shop")
        clock = ScriptedClock()
        rig = Rig(Harness(Repository(folder / "repo"), folder / "state", clock=clock), clock, answers)
        vouch_for(Site.of(rig.harness))
        yield rig
