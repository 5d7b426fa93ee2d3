"""The sensors and schedules. They change nothing in the ledger; the work is done in runs."""

import uuid
from contextlib import suppress

import dagster as dg

from hiro_pipeline.defs.instance import IN_FLIGHT, reap
from hiro_pipeline.defs.jobs import (
    STEP_JOBS,
    discover_ideas_job,
    follow_pull_requests_job,
    import_inbox_job,
    prune_history_job,
    request_for,
    write_report_job,
)
from hiro_pipeline.defs.observations import observe_ledger
from hiro_pipeline.defs.steps import STEP_TAG, register
from hiro_pipeline.intake.inbox import dropped_files
from hiro_pipeline.ledger.files import is_held
from hiro_pipeline.lifecycle.scheduler import plan
from hiro_pipeline.project import Project
from hiro_pipeline.records.errors import HiroError, InputError
from hiro_pipeline.records.text import count, duration
from hiro_pipeline.steps.pull_requests import FOLLOW_SECONDS
from hiro_pipeline.steps.situation import survey

_ON = dg.DefaultSensorStatus.RUNNING


@dg.sensor(jobs=STEP_JOBS, minimum_interval_seconds=3, default_status=_ON)
def advance(
    context: dg.SensorEvaluationContext, project: dg.ResourceParam[Project]
) -> dg.RunRequest | dg.SkipReason:
    """Asks for the step that the ledger says is due, and fails runs whose process is gone."""
    try:
        return _request_what_is_due(context, project)
    except HiroError as fault:
        return dg.SkipReason(f"Waiting: {fault}")


def _request_what_is_due(
    context: dg.SensorEvaluationContext, project: Project
) -> dg.RunRequest | dg.SkipReason:
    if cause := project.why_unwritable():
        return dg.SkipReason(f"Waiting: {cause}")
    reap(project, context.instance)
    runs = context.instance.get_runs(dg.RunsFilter(statuses=IN_FLIGHT))
    if is_held(project.work_lock.path) or any(STEP_TAG in run.tags for run in runs):
        return dg.SkipReason("A step is under way.")
    planned = plan(survey(project), now := project.clock())
    if planned.step is None:
        return dg.SkipReason(f"Idle: {planned.why}")
    if planned.next_at > now:
        return dg.SkipReason(f"In {duration(planned.next_at - now)}: {planned.why}")
    register(context.instance, planned.step)
    # A run that failed has used up its key, so each dispatch gets a new one.
    return request_for(planned.step, f"{planned.step} {uuid.uuid4().hex[:8]}")


@dg.sensor(minimum_interval_seconds=5, default_status=_ON)
def observe(context: dg.SensorEvaluationContext, project: dg.ResourceParam[Project]) -> dg.SkipReason:
    """Shows on `idea` and `supervisor` what has changed in the ledger, whoever changed it."""
    try:
        return dg.SkipReason(f"Observed {count(observe_ledger(project, context.instance), 'idea')}.")
    except HiroError as fault:
        return dg.SkipReason(f"Waiting: {fault}")


@dg.sensor(job=import_inbox_job, minimum_interval_seconds=10, default_status=_ON)
def inbox(
    context: dg.SensorEvaluationContext, project: dg.ResourceParam[Project]
) -> dg.RunRequest | dg.SkipReason:
    """Queues the idea files that are dropped into `inbox/` in the state folder."""
    if not dropped_files(project):
        return dg.SkipReason(f"{project.inbox} holds no idea file.")
    if _is_under_way(context.instance, import_inbox_job):
        return dg.SkipReason("The inbox is being emptied.")
    try:
        project.policy()
    except HiroError as fault:
        return dg.SkipReason(f"Waiting: {fault}")
    return dg.RunRequest()


def schedules(discovery_cron: str) -> list[dg.ScheduleDefinition]:
    on = dg.DefaultScheduleStatus.RUNNING

    @dg.schedule(job=discover_ideas_job, cron_schedule=discovery_cron, default_status=on)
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
        if _is_under_way(context.instance, discover_ideas_job):
            return dg.SkipReason("The last search is still under way.")
        return dg.RunRequest()

    @dg.schedule(
        job=follow_pull_requests_job, cron_schedule=f"*/{FOLLOW_SECONDS // 60} * * * *", default_status=on
    )
    def follow(
        context: dg.ScheduleEvaluationContext, project: dg.ResourceParam[Project]
    ) -> dg.RunRequest | dg.SkipReason:
        """Follows the pull requests, where `promotion.forge` is set."""
        with suppress(InputError):
            if project.policy().promotion.forge and not _is_under_way(
                context.instance, follow_pull_requests_job
            ):
                return dg.RunRequest()
        return dg.SkipReason("There is no forge to follow, or the last look is still under way.")

    return [
        discover,
        follow,
        dg.ScheduleDefinition("report", job=write_report_job, cron_schedule="7 * * * *", default_status=on),
        dg.ScheduleDefinition("prune", job=prune_history_job, cron_schedule="37 3 * * *", default_status=on),
    ]


def _is_under_way(instance: dg.DagsterInstance, job: dg.JobDefinition) -> bool:
    return bool(instance.get_runs(dg.RunsFilter(job_name=job.name, statuses=IN_FLIGHT), limit=1))
