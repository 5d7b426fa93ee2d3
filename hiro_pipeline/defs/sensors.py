"""The sensors. They only read and request; the work is done in runs."""

import uuid

import dagster as dg

from hiro_pipeline.defs.chores import import_inbox
from hiro_pipeline.defs.dispatch import STEP_JOBS, STEP_TAG, request_for
from hiro_pipeline.defs.leases import IN_FLIGHT, reap
from hiro_pipeline.defs.partitions import partitions_of
from hiro_pipeline.intake.inbox import dropped_files
from hiro_pipeline.ledger.files import is_held
from hiro_pipeline.lifecycle.scheduler import plan
from hiro_pipeline.project import Project
from hiro_pipeline.records.errors import HiroError
from hiro_pipeline.records.text import duration
from hiro_pipeline.steps.situation import survey

_ON = dg.DefaultSensorStatus.RUNNING


@dg.sensor(jobs=STEP_JOBS, minimum_interval_seconds=3, default_status=_ON)
def advance(
    context: dg.SensorEvaluationContext, project: dg.ResourceParam[Project]
) -> dg.SensorResult | dg.SkipReason:
    """Asks for the step that the ledger says is due, and fails runs whose process is gone."""
    try:
        return _request_what_is_due(context, project)
    except HiroError as fault:
        return dg.SkipReason(f"Waiting: {fault}")


def _request_what_is_due(
    context: dg.SensorEvaluationContext, project: Project
) -> dg.SensorResult | dg.SkipReason:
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
    step, partitions = planned.step, partitions_of(planned.step.stage)
    return dg.SensorResult(
        # A run that failed has used up its key, so each dispatch gets a new one.
        run_requests=[request_for(step, f"{step} {uuid.uuid4().hex[:8]}")],
        dynamic_partitions_requests=[partitions.build_add_request([step.partition])] if partitions else [],
    )


@dg.sensor(job=import_inbox, minimum_interval_seconds=10, default_status=_ON)
def inbox(
    context: dg.SensorEvaluationContext, project: dg.ResourceParam[Project]
) -> dg.RunRequest | dg.SkipReason:
    """Queues the idea files that are dropped into `inbox/` in the state folder."""
    if not dropped_files(project):
        return dg.SkipReason(f"{project.inbox} holds no idea file.")
    if context.instance.get_runs(dg.RunsFilter(job_name=import_inbox.name, statuses=IN_FLIGHT), limit=1):
        return dg.SkipReason("The inbox is being emptied.")
    try:
        project.policy()
    except HiroError as fault:
        return dg.SkipReason(f"Waiting: {fault}")
    return dg.RunRequest()
