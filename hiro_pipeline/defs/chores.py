"""Work beside the lifecycle: the inbox, discovery, the report and pruning, with their schedules."""

import dagster as dg

from hiro_pipeline.defs.dispatch import CHORE_TAG
from hiro_pipeline.defs.instance import prune_runs
from hiro_pipeline.defs.leases import IN_FLIGHT
from hiro_pipeline.intake.discovery import discover_ideas
from hiro_pipeline.intake.inbox import take_inbox
from hiro_pipeline.project import Project
from hiro_pipeline.records.errors import InputError
from hiro_pipeline.records.text import count
from hiro_pipeline.steps.tidy import tidy

_ON = dg.DefaultScheduleStatus.RUNNING


def as_job(op: dg.OpDefinition, name: str) -> dg.JobDefinition:
    @dg.job(name=name, description=op.description, tags={CHORE_TAG: name})
    def job() -> None:
        op()

    return job


@dg.op
def empty_the_inbox(project: dg.ResourceParam[Project]) -> None:
    """Queue the idea files in the inbox."""
    take_inbox(project)


@dg.op
def search_for_ideas(project: dg.ResourceParam[Project]) -> None:
    """Queue the failing public and logged cases, and the ideas that `discovery.command` prints."""
    project.say(f"Found {count(sum(arrival.is_new for arrival in discover_ideas(project)), 'new idea')}")


@dg.op
def delete_old_runs(context: dg.OpExecutionContext, project: dg.ResourceParam[Project]) -> None:
    """Delete old Dagster runs and leftover trees. The ledger and the packets are kept for good."""
    tidy(project)
    prune_runs(project, context.instance)


import_inbox = as_job(empty_the_inbox, "import_inbox")
_discover_ideas = as_job(search_for_ideas, "discover_ideas")
_prune_history = as_job(delete_old_runs, "prune_history")
_write_report = dg.define_asset_job("write_report", ["funnel_report"], tags={CHORE_TAG: "write_report"})


def schedules(discovery_cron: str) -> list[dg.ScheduleDefinition]:
    @dg.schedule(job=_discover_ideas, cron_schedule=discovery_cron, default_status=_ON)
    def discover(
        context: dg.ScheduleEvaluationContext, project: dg.ResourceParam[Project]
    ) -> dg.RunRequest | dg.SkipReason:
        """Looks for ideas, on `discovery.cron`."""
        try:
            policy = project.policy()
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
