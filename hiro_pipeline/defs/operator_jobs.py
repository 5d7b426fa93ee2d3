"""Submitting and the operator's actions as jobs, so that the UI is enough to run the pipeline."""

import dagster as dg
from pydantic import Field

from hiro_pipeline.defs.chores import as_job
from hiro_pipeline.inputs.idea_files import submission_from
from hiro_pipeline.inputs.json_records import json_records
from hiro_pipeline.intake.submit import submit
from hiro_pipeline.project import Project, Workspace
from hiro_pipeline.steps import actions

Target = dg.ResourceParam[Project]
"""Each op takes it as `operator`, the resource that only a run of the operator's gets."""


class NewIdea(dg.Config):
    title: str
    body: str = ""
    id: str = ""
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
def submit_idea(config: NewIdea, operator: Target) -> None:
    """Queue one idea."""
    texts = {"replay": config.replay, "peers": config.peers}
    fields = config.model_dump() | {
        key: [case for _, case in json_records(text, key)] for key, text in texts.items()
    }
    [arrival] = submit(Workspace.of(operator), [submission_from(fields, "the idea", 1)])
    operator.say(f"{arrival.id} is {'queued' if arrival.is_new else 'known already'}")


@dg.op
def approve_idea(config: OneIdea, operator: Target) -> None:
    """Approve an idea's diff. The sensor then lands it."""
    actions.approve(operator, [config.id])


@dg.op
def reject_idea(config: WithReason, operator: Target) -> None:
    """End an idea as rejected."""
    actions.reject(operator, config.id, config.reason)


@dg.op
def retry_idea(config: WithNote, operator: Target) -> None:
    """Give an idea fresh attempts."""
    actions.retry(operator, config.id, config.note)


@dg.op
def prioritize_idea(config: WithPriority, operator: Target) -> None:
    """Move an idea within its lane."""
    actions.prioritize(operator, config.id, config.priority)


@dg.op
def quarantine_idea(config: WithReason, operator: Target) -> None:
    """Void an idea's candidate, and refuse the same edit from now on."""
    actions.quarantine(operator, config.id, config.reason)


@dg.op
def reclassify_idea(config: WithReason, operator: Target) -> None:
    """Move an idea between rejected and artifact_blocked."""
    actions.reclassify(operator, config.id, config.reason)


@dg.op
def rollback_idea(config: WithReason, operator: Target) -> None:
    """Have a promotion reverted by a new commit."""
    actions.rollback(operator, config.id, config.reason)


@dg.op
def pause_pipeline(operator: Target) -> None:
    """Take no further step. Intake goes on."""
    actions.pause(operator)


@dg.op
def resume_pipeline(operator: Target) -> None:
    """End a pause, and close the circuit breaker."""
    actions.resume(operator)


OPERATOR_JOBS = [
    as_job(op, op.name.partition("_")[0])
    for op in (
        *(submit_idea, approve_idea, reject_idea, retry_idea, prioritize_idea),
        *(quarantine_idea, reclassify_idea, rollback_idea, pause_pipeline, resume_pipeline),
    )
]
