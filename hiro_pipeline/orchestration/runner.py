"""`hiro run`: materialising each due step in the foreground, as the sensor would ask for it."""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property

import dagster as dg

from hiro_pipeline.domain.errors import HiroError, Obstruction, Outage, SetAside
from hiro_pipeline.domain.steps import Stage, Step
from hiro_pipeline.domain.text import duration, one_line
from hiro_pipeline.execution.disk import why_no_room
from hiro_pipeline.ledger.locks import attended
from hiro_pipeline.orchestration.assets import ASSETS
from hiro_pipeline.orchestration.cluster.switch import with_any_cluster
from hiro_pipeline.orchestration.dispatch import STEP_JOBS, request_for
from hiro_pipeline.orchestration.instance import dagster_home, open_instance, prune_runs
from hiro_pipeline.orchestration.leases import reap
from hiro_pipeline.orchestration.partitions import register
from hiro_pipeline.orchestration.resources import harness_resource
from hiro_pipeline.qualification.qualify import fault_in, latest_qualification
from hiro_pipeline.stages.harness import Harness
from hiro_pipeline.stages.inbox import take_inbox
from hiro_pipeline.stages.interruptions import as_outages, retry_seconds
from hiro_pipeline.stages.situation import survey
from hiro_pipeline.stages.tidy import tidy
from hiro_pipeline.supervision.agenda import Facts, Plan, plan

Wanted = Callable[[Facts, Step], bool]

OUTAGE_RETRIES = 3
_PRUNE_SECONDS = 86_400
_LOOK_UP_SECONDS = 3
"""While it waits, an operator may act or the branch may move."""


@dataclass
class Runner:
    harness: Harness
    sleep: Callable[[float], None] = time.sleep
    _outages: int = field(default=0, init=False)
    _pruned_at: float = field(default=-math.inf, init=False)

    def __post_init__(self) -> None:
        self.harness = with_any_cluster(self.harness)

    def run(self, seconds: float = math.inf, wanted: Wanted = lambda facts, step: True) -> str:
        """Work until nothing that is wanted can advance, and say why it stopped."""
        clock, awaited = self.harness.clock, None
        deadline = clock() + seconds
        with attended(self.harness.run_lock):
            while (left := deadline - clock()) > 0:
                try:
                    planned = self._take_what_is_due(wanted)
                except Obstruction as obstruction:
                    return str(obstruction)
                except Outage as outage:
                    self._back_off(outage, left)
                    continue
                if planned.step is None:
                    return planned.why
                if (wait := planned.due - clock()) > 0:
                    if planned != awaited:
                        self.harness.say(f"In {duration(wait)}: {planned.why}")
                    awaited = planned
                    self.sleep(min(wait, left, _LOOK_UP_SECONDS))
        return "the time is up"

    def _take_what_is_due(self, wanted: Wanted) -> Plan:
        with as_outages(), self.harness.work_lock.held():
            self._prune()
            take_inbox(self.harness)
            facts = survey(self.harness)
            planned = plan(facts, now := self.harness.clock())
            if planned.step is None or not wanted(facts, planned.step):
                return Plan(None, planned.why)
            if planned.due <= now:
                self._materialise(planned.step)
                # Clearing up after an outage is a step too, but no sign that the outage is over.
                with self.harness.ledger.reading() as book:
                    self._outages = self._outages if book.pipeline().interruption else 0
            return planned

    def _prune(self) -> None:
        if (now := self.harness.clock()) - self._pruned_at < _PRUNE_SECONDS:
            return
        self._pruned_at = now
        tidy(self.harness)
        if dagster_home(self.harness).exists() and not why_no_room(self.harness.home):
            prune_runs(self.harness, self._instance)

    def _materialise(self, step: Step) -> None:
        if cause := self.harness.why_unwritable():
            raise Outage(cause)
        request = request_for(step)
        try:
            reap(self.harness, self._instance)
            register(self._instance, step)
            self._jobs[request.job_name].execute_in_process(
                run_config=request.run_config,
                instance=self._instance,
                partition_key=request.partition_key,
                asset_selection=request.asset_selection,
                tags=request.tags,
            )
        except SetAside as ending:
            self.harness.say(str(ending))
        except (HiroError, OSError):
            raise
        except dg.DagsterExecutionInterruptedError:
            raise KeyboardInterrupt from None
        except Exception as error:
            # The ledger counts these, and sets aside an idea that keeps causing them.
            cause = f"the harness itself failed at {step}: {type(error).__name__}: {one_line(str(error))}"
            raise Outage(self.harness.why_unwritable() or cause) from error
        packet = latest_qualification(self.harness) if step.stage is Stage.QUALIFICATION else None
        if packet and (fault := fault_in(packet)):
            raise fault

    def _back_off(self, outage: Outage, seconds_left: float) -> None:
        if self._outages == OUTAGE_RETRIES:
            raise outage
        seconds = retry_seconds(self.harness, self._outages)
        self._outages += 1
        self.harness.say(
            f"Outage: {outage}. Retry {self._outages} of {OUTAGE_RETRIES} in {duration(seconds)}"
        )
        self.sleep(min(seconds, seconds_left))

    @cached_property
    def _instance(self) -> dg.DagsterInstance:
        return open_instance(self.harness)

    @cached_property
    def _jobs(self) -> dict[str | None, dg.JobDefinition]:
        resources = {"harness": harness_resource(lambda say: self.harness)}
        definitions = dg.Definitions(assets=ASSETS, jobs=STEP_JOBS, resources=resources)
        return {job.name: definitions.resolve_job_def(job.name) for job in STEP_JOBS}
