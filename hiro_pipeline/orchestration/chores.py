"""Work beside the lifecycle: the inbox, discovery, the report and pruning, with their schedules."""

import dagster as dg

from hiro_pipeline.domain.errors import InputError
from hiro_pipeline.domain.text import count
from hiro_pipeline.orchestration.dispatch import CHORE_TAG
from hiro_pipeline.orchestration.instance import prune_runs
from hiro_pipeline.orchestration.leases import IN_FLIGHT
from hiro_pipeline.stages.discover import discover_ideas
from hiro_pipeline.stages.harness import Harness
from hiro_pipeline.stages.inbox import take_inbox
from hiro_pipeline.stages.tidy import tidy

_ON = dg.DefaultScheduleStatus.RUNNING


def as_job(op: dg.OpDefinition, name: str) -> dg.JobDefinition:
    @dg.job(name=name, description=op.description, tags={CHORE_TAG: name})
    def job() -> None:
        op()

    return job


@dg.op
def empty_the_inbox(harness: dg.ResourceParam[Harness]) -> None:
    """Queue the idea files in the inbox."""
    take_inbox(harness)


@dg.op
def search_for_ideas(harness: dg.ResourceParam[Harness]) -> None:
    """Queue the failing public and logged cases, and the ideas that `discovery.command` prints."""
    harness.say(f"Found {count(sum(arrival.is_new for arrival in discover_ideas(harness)), 'new idea')}")


@dg.op
def delete_old_runs(context: dg.OpExecutionContext, harness: dg.ResourceParam[Harness]) -> None:
    """Delete old Dagster runs and leftover trees. The ledger and the packets are kept for good."""
    tidy(harness)
    prune_runs(harness, context.instance)


import_inbox = as_job(empty_the_inbox, "import_inbox")
_discover_ideas = as_job(search_for_ideas, "discover_ideas")
_prune_history = as_job(delete_old_runs, "prune_history")
_write_report = dg.define_asset_job("write_report", ["funnel_report"], tags={CHORE_TAG: "write_report"})


def schedules(discovery_cron: str) -> list[dg.ScheduleDefinition]:
    @dg.schedule(job=_discover_ideas, cron_schedule=discovery_cron, default_status=_ON)
    def discover(
        context: dg.ScheduleEvaluationContext, harness: dg.ResourceParam[Harness]
    ) -> dg.RunRequest | dg.SkipReason:
        """Looks for ideas, on `discovery.cron`."""
        try:
            policy = harness.policy()
        except InputError as fault:
            return dg.SkipReason(f"Waiting: {fault}")
        if not (policy.suites.public or policy.discovery.logs or policy.discovery.command):
            return dg.SkipReason("The policy names no public suite, logs or command to search.")
        if context.instance.get_runs(
            dg.RunsFilter(job_name=_discover_ideas.name, statuses=IN_FLIGHT), limit=1
        ):
            return dg.SkipReason("The last search is still under way.")
        return dg.RunRequest()

    return [
        discover,
        dg.ScheduleDefinition("report", job=_write_report, cron_schedule="7 * * * *", default_status=_ON),
        dg.ScheduleDefinition("prune", job=_prune_history, cron_schedule="37 3 * * *", default_status=_ON),
    ]
