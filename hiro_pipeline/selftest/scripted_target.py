"""A disposable target for the drill. The stages are the real ones; the model and the clock are scripted."""

from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace

from hiro_pipeline.git.repository import Repository, commit_as_new_repository
from hiro_pipeline.intake.submit import submit
from hiro_pipeline.lifecycle.events import QualificationRecorded
from hiro_pipeline.lifecycle.idea_state import IdeaState
from hiro_pipeline.lifecycle.scheduler import Plan, plan
from hiro_pipeline.lifecycle.steps import Step
from hiro_pipeline.project import Project, Workspace
from hiro_pipeline.records.errors import NotAllowed
from hiro_pipeline.records.ideas import Idea, Submission
from hiro_pipeline.records.packets import DRILL_CHECKS, Drill, Finding, Qualification
from hiro_pipeline.sandbox.folders import scratch
from hiro_pipeline.sandbox.sandbox import Sandbox
from hiro_pipeline.selftest import drill_target
from hiro_pipeline.selftest.scripted_server import Reply, scripted_server
from hiro_pipeline.steps.advance import advance
from hiro_pipeline.steps.situation import survey


@dataclass
class ScriptedClock:
    now: float = 1_700_000_000

    def __call__(self) -> float:
        return self.now


@dataclass
class ScriptedTarget:
    project: Project
    clock: ScriptedClock
    answers: deque[str | Reply] = field(default_factory=deque)

    @property
    def head(self) -> str:
        return self.project.repository.head("main")

    def idea_state(self, idea: Idea) -> IdeaState:
        with self.project.ledger.reading() as ledger:
            return ledger.idea_state(idea.id)

    def submit(self, *ideas: Idea) -> None:
        submit(Workspace.of(self.project), [Submission(idea=idea) for idea in ideas])

    def next(self) -> Plan:
        return plan(survey(self.project), self.clock())

    def take_steps(self, number: int = 1) -> None:
        for _ in range(number):
            planned = self.next()
            if planned.step is None:
                raise NotAllowed(planned.why)
            self.clock.now = max(self.clock.now, planned.due)
            advance(self.project, planned.step)

    def refuses(self, step: Step) -> bool:
        try:
            advance(self.project, step)
        except NotAllowed:
            return True
        return False

    def restart(self) -> None:
        self.project = replace(self.project)


def vouch_for(workspace: Workspace, exercised: str = "") -> None:
    """The drill cannot wait for a drill, so its disposable target is qualified on our word."""
    cycle = tuple(Finding(name=name, passed=True, detail="vouched for") for name in DRILL_CHECKS)
    drill = Drill(exercised=exercised, cycles=(cycle,), seconds=0)
    packet = Qualification(basis=workspace.basis, checks=(), drill=drill, finished_at=0, isolation="process")
    digest = workspace.project.packets.freeze(packet)
    workspace.project.ledger.append(
        QualificationRecorded(packet=digest, basis=workspace.basis, qualified=True)
    )


@contextmanager
def target_like(sandbox: Sandbox) -> Iterator[ScriptedTarget]:
    """It runs code under the same interpreter and isolation as the real target."""
    answers: deque[str | Reply] = deque()
    with (
        scratch() as folder,
        scripted_server(lambda request: answers.popleft() if answers else drill_target.GIVING_UP) as server,
    ):
        drill_target.lay_out(folder / "repo", sandbox, server.base_url)
        commit_as_new_repository(folder / "repo", "Open the shop")
        clock = ScriptedClock()
        target = ScriptedTarget(
            Project(Repository(folder / "repo"), folder / "state", clock=clock), clock, answers
        )
        vouch_for(Workspace.of(target.project))
        yield target
