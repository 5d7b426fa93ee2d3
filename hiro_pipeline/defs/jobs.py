"""The jobs: the lifecycle's steps, the chores beside it, and the operator's actions."""

import dagster as dg
from pydantic import Field

from hiro_pipeline.defs.instance import prune_runs
from hiro_pipeline.defs.resources import Operator
from hiro_pipeline.defs.steps import STEP_TAG
from hiro_pipeline.inputs.idea_files import submission_from
from hiro_pipeline.inputs.json_records import json_records
from hiro_pipeline.intake.discovery import discover_ideas
from hiro_pipeline.intake.inbox import take_inbox
from hiro_pipeline.intake.submit import submit
from hiro_pipeline.lifecycle.steps import ATTEMPT_STAGES, Stage, Step
from hiro_pipeline.project import Project, Workspace
from hiro_pipeline.records.text import count
from hiro_pipeline.steps import actions
from hiro_pipeline.steps.pull_requests import follow_pull_requests

CHORE_TAG = "hiro/chore"

STEP_JOBS = [
    dg.define_asset_job("qualify", ["qualification"], description="Qualify the branch head."),
    dg.define_asset_job("take_up", ["idea"], description="Give the next idea the pipeline."),
    dg.define_asset_job(
        "advance_attempt",
        [stage.value for stage in ATTEMPT_STAGES],
        description="Take one candidate as far as the ledger allows.",
    ),
]


def request_for(step: Step, run_key: str | None = None) -> dg.RunRequest:
    """For the sensor and `hiro run` alike. Steps that are due together share a run."""
    if step.stage in ATTEMPT_STAGES:
        job, stages = "advance_attempt", ATTEMPT_STAGES[ATTEMPT_STAGES.index(step.stage) :]
    else:
        job, stages = "take_up" if step.stage is Stage.IDEA else "qualify", (step.stage,)
    return dg.RunRequest(
        run_key=run_key,
        # The UI has every event. On a console they would drown the progress, or fill a log file.
        run_config={"loggers": {"console": {"config": {"log_level": "CRITICAL"}}}},
        job_name=job,
        asset_selection=[dg.AssetKey(stage.value) for stage in stages],
        # Dagster shows a check that was planned and not answered as skipped, over its last real result.
        # So none of a candidate's is planned, and each step reports the gates that it reached.
        asset_check_keys=[] if step.stage in ATTEMPT_STAGES else None,
        partition_key=step.partition or None,
        tags={STEP_TAG: str(step)},
    )


def _as_job(op: dg.OpDefinition, name: str) -> dg.JobDefinition:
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
def read_pull_requests(project: dg.ResourceParam[Project]) -> None:
    """Fetch the branch, and take in the merges, reviews and pushes that the pull requests have had."""
    follow_pull_requests(project)


@dg.op
def delete_old_runs(context: dg.OpExecutionContext, project: dg.ResourceParam[Project]) -> None:
    """Delete old Dagster runs and leftover trees. The ledger and the packets are kept for good."""
    project.tidy()
    prune_runs(project, context.instance)


import_inbox_job = _as_job(empty_the_inbox, "import_inbox")
discover_ideas_job = _as_job(search_for_ideas, "discover_ideas")
follow_pull_requests_job = _as_job(read_pull_requests, "follow_pull_requests")
prune_history_job = _as_job(delete_old_runs, "prune_history")
write_report_job = dg.define_asset_job("write_report", ["funnel_report"], tags={CHORE_TAG: "write_report"})


class NewIdea(dg.Config):
    title: str
    body: str = ""
    id: str = ""
    kind: str = "fix"
    severity: str = "medium"
    patch: str = Field(default="", description="A unified diff, to be tried first.")
    replay: str = Field(default="[]", description="The failing cases, as a JSON list.")
    peers: str = Field(default="[]", description="Cases of the same kind that the builder never sees.")


class OneIdea(dg.Config):
    id: str = Field(description="The idea's id.")


class WithReason(OneIdea):
    reason: str = ""


class WithNote(OneIdea):
    note: str = Field(default="", description="Advice that the builder is shown.")


class WithPriority(OneIdea):
    priority: int = Field(description="Higher goes first. Every idea starts at 0.")


@dg.op
def submit_idea(config: NewIdea, operator: Operator) -> None:
    """Queue one idea."""
    operator.act(_submit, config)


def _submit(project: Project, config: NewIdea) -> None:
    texts = {"replay": config.replay, "peers": config.peers}
    fields = config.model_dump() | {
        key: [case for _, case in json_records(text, key)] for key, text in texts.items()
    }
    [arrival] = submit(Workspace.of(project), [submission_from(fields, "the idea", 1)])
    project.say(f"{arrival.id} is {'queued' if arrival.is_new else 'known already'}")


@dg.op
def approve_idea(config: OneIdea, operator: Operator) -> None:
    """Approve an idea's diff. The sensor then lands it."""
    operator.act(actions.approve, [config.id])


@dg.op
def reject_idea(config: WithReason, operator: Operator) -> None:
    """End an idea as rejected."""
    operator.act(actions.reject, config.id, config.reason)


@dg.op
def retry_idea(config: WithNote, operator: Operator) -> None:
    """Give an idea fresh attempts."""
    operator.act(actions.retry, config.id, config.note)


@dg.op
def prioritize_idea(config: WithPriority, operator: Operator) -> None:
    """Move an idea within its lane."""
    operator.act(actions.prioritize, config.id, config.priority)


@dg.op
def quarantine_idea(config: WithReason, operator: Operator) -> None:
    """Void an idea's candidate, and refuse the same edit from now on."""
    operator.act(actions.quarantine, config.id, config.reason)


@dg.op
def reclassify_idea(config: WithReason, operator: Operator) -> None:
    """Move an idea between rejected and artifact_blocked."""
    operator.act(actions.reclassify, config.id, config.reason)


@dg.op
def rollback_idea(config: WithReason, operator: Operator) -> None:
    """Have a promotion reverted by a new commit."""
    operator.act(actions.rollback, config.id, config.reason)


@dg.op
def pause_pipeline(operator: Operator) -> None:
    """Take no further step. Intake goes on."""
    operator.act(actions.pause)


@dg.op
def resume_pipeline(operator: Operator) -> None:
    """End a pause, and close the circuit breaker."""
    operator.act(actions.resume)


OPERATOR_JOBS = [
    _as_job(op, op.name.partition("_")[0])
    for op in (
        *(submit_idea, approve_idea, reject_idea, retry_idea, prioritize_idea),
        *(quarantine_idea, reclassify_idea, rollback_idea, pause_pipeline, resume_pipeline),
    )
]
