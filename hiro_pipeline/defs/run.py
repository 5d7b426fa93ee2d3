"""`hiro run`: materialising each due step in the foreground, as the sensor would ask for it."""

import math
import time
import uuid
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property

import dagster as dg

from hiro_pipeline.defs.assets import ASSETS
from hiro_pipeline.defs.instance import dagster_home, lease_file, open_instance, prune_runs, reap
from hiro_pipeline.defs.jobs import STEP_JOBS, request_for
from hiro_pipeline.defs.observations import observe_ledger
from hiro_pipeline.defs.steps import register
from hiro_pipeline.intake.inbox import take_inbox
from hiro_pipeline.ledger.files import attended, locked
from hiro_pipeline.lifecycle.scheduler import Facts, Plan, plan
from hiro_pipeline.lifecycle.steps import Stage, Step
from hiro_pipeline.project import Project, with_any_cluster
from hiro_pipeline.records.errors import (
    AskOperator,
    HiroError,
    InputError,
    RetryLater,
    TakeNextIdea,
    as_outages,
)
from hiro_pipeline.records.text import duration, one_line
from hiro_pipeline.sandbox.folders import why_no_room
from hiro_pipeline.selftest.qualify import fault_in, latest_qualification
from hiro_pipeline.steps.interruptions import retry_seconds
from hiro_pipeline.steps.pull_requests import FOLLOW_SECONDS, follow_pull_requests
from hiro_pipeline.steps.situation import survey

Wanted = Callable[[Facts, Step], bool]

OUTAGE_RETRIES = 3
_PRUNE_SECONDS = 86_400
_LOOK_UP_SECONDS = 3
"""While it waits, an operator may act or the branch may move."""


@dataclass
class ForegroundDriver:
    project: Project
    sleep: Callable[[float], None] = time.sleep
    _outages: int = field(default=0, init=False)
    _held_up: dict[Step, RetryLater] = field(default_factory=dict, init=False)
    _followed_at: float = field(default=-math.inf, init=False)
    _pruned_at: float = field(default=-math.inf, init=False)

    def __post_init__(self) -> None:
        self.project = with_any_cluster(self.project)

    def run(self, seconds: float = math.inf, wanted: Wanted = lambda facts, step: True) -> str:
        """Work until nothing that is wanted can advance, and say why it stopped."""
        self._held_up.clear()
        try:
            return self._work(seconds, wanted)
        finally:
            # What is missed here, the `observe` sensor shows as soon as there is a UI to show it in.
            if dagster_home(self.project).exists() and not why_no_room(self.project.home):
                with suppress(HiroError, OSError):
                    observe_ledger(self.project, self._instance)

    def _work(self, seconds: float, wanted: Wanted) -> str:
        clock, awaited = self.project.clock, None
        deadline = clock() + seconds
        with attended(self.project.run_lock):
            while (left := deadline - clock()) > 0:
                try:
                    planned = self._take_what_is_due(wanted)
                except AskOperator as request:
                    return str(request)
                except RetryLater as outage:
                    self._back_off(outage, left)
                    continue
                if planned.step is None:
                    return str(next(iter(self._held_up.values()), planned.why))
                if (wait := planned.due - clock()) > 0:
                    if planned != awaited:
                        self.project.say(f"In {duration(wait)}: {planned.why}")
                    awaited = planned
                    self.sleep(min(wait, left, _LOOK_UP_SECONDS))
        return "the time is up"

    def _take_what_is_due(self, wanted: Wanted) -> Plan:
        with as_outages(), self.project.work_lock.held():
            self._prune()
            take_inbox(self.project)
            self._follow_the_forge()
            facts = survey(self.project)
            planned = plan(facts, now := self.project.clock(), skip=self._held_up)
            if planned.step and not wanted(facts, planned.step):
                planned = Plan(planned.why)
            if planned.step and planned.due <= now:
                self._take(planned.step)
            elif outages := [
                step for step, cause in self._held_up.items() if not isinstance(cause, AskOperator)
            ]:
                raise [self._held_up.pop(step) for step in outages][-1]
            return planned

    def _take(self, step: Step) -> None:
        """One idea that is held up leaves the others to go on."""
        try:
            self._materialise(step)
        except RetryLater as cause:
            self._held_up[step] = cause
            return
        self._held_up.clear()
        # Clearing up after an outage is a step too, but no sign that the outage is over.
        with self.project.ledger.reading() as ledger:
            self._outages = self._outages if ledger.pipeline().interruption else 0

    def _follow_the_forge(self) -> None:
        if (now := self.project.clock()) - self._followed_at >= FOLLOW_SECONDS:
            self._followed_at = now
            try:
                follow_pull_requests(self.project)
            except (RetryLater, InputError) as fault:
                self.project.say(f"Could not follow the pull requests: {fault}")

    def _prune(self) -> None:
        if (now := self.project.clock()) - self._pruned_at < _PRUNE_SECONDS:
            return
        self._pruned_at = now
        self.project.tidy()
        if dagster_home(self.project).exists() and not why_no_room(self.project.home):
            prune_runs(self.project, self._instance)

    def _materialise(self, step: Step) -> None:
        if cause := self.project.why_unwritable():
            raise RetryLater(cause)
        request, run_id = request_for(step), str(uuid.uuid4())
        try:
            reap(self.project, self._instance)
            register(self._instance, step)
            with locked(lease_file(self.project, run_id)):
                self._job_for(request).execute_in_process(
                    run_config=request.run_config,
                    instance=self._instance,
                    partition_key=request.partition_key,
                    tags=request.tags,
                    run_id=run_id,
                )
        except TakeNextIdea as ending:
            self.project.say(str(ending))
        except (HiroError, OSError):
            raise
        except dg.DagsterExecutionInterruptedError:
            raise KeyboardInterrupt from None
        except Exception as error:
            # The ledger counts these, and sets aside an idea that keeps causing them.
            cause = f"the harness itself failed at {step}: {type(error).__name__}: {one_line(str(error))}"
            raise RetryLater(self.project.why_unwritable() or cause) from error
        packet = latest_qualification(self.project) if step.stage is Stage.QUALIFICATION else None
        if packet and (fault := fault_in(packet)):
            raise fault

    def _back_off(self, outage: RetryLater, seconds_left: float) -> None:
        if self._outages == OUTAGE_RETRIES:
            raise outage
        seconds = retry_seconds(self.project, self._outages)
        self._outages += 1
        self.project.say(
            f"Outage: {outage}. Retry {self._outages} of {OUTAGE_RETRIES} in {duration(seconds)}"
        )
        self.sleep(min(seconds, seconds_left))

    @cached_property
    def _instance(self) -> dg.DagsterInstance:
        return open_instance(self.project)

    def _job_for(self, request: dg.RunRequest) -> dg.JobDefinition:
        checks = request.asset_check_keys
        return self._definitions.resolve_job_def(str(request.job_name)).get_subset(
            asset_selection=set(request.asset_selection or ()),
            asset_check_selection=None if checks is None else set(checks),
        )

    @cached_property
    def _definitions(self) -> dg.Definitions:
        return dg.Definitions(assets=ASSETS, jobs=STEP_JOBS, resources={"project": self.project})
