"""What materialising a lifecycle asset does. Dagster asks; the ledger decides whether it is due."""

from collections.abc import Iterator

import dagster as dg

from hiro_pipeline.defs.checks import LINEAGE, QUALIFIED, CheckAnswer, check_results
from hiro_pipeline.defs.dispatch import STEP_TAG
from hiro_pipeline.defs.metadata import gates_at, metadata_at
from hiro_pipeline.defs.partitions import register
from hiro_pipeline.lifecycle.scheduler import plan
from hiro_pipeline.lifecycle.steps import Stage, Step
from hiro_pipeline.project import Project
from hiro_pipeline.records.errors import NotAllowed, Tampering
from hiro_pipeline.steps.advance import advance
from hiro_pipeline.steps.results import recorded
from hiro_pipeline.steps.situation import survey

Results = Iterator[dg.MaterializeResult[None] | dg.AssetCheckResult]


def take_step(context: dg.AssetExecutionContext, project: Project, stage: Stage) -> Results:
    step = Step.at(stage, context.partition_key)
    refusal = attempt(context, project, step)
    if refusal and STEP_TAG in context.run.tags:
        # A dispatched run goes on down the lineage for as long as steps are due, and this one is not.
        return
    try:
        found = recorded(project, step)
    except Tampering as fault:
        found, refusal = None, str(fault)
    if found and found[0].has_reached(stage):
        if context.selected_asset_keys:
            yield dg.MaterializeResult(asset_key=stage.value, metadata=metadata_at(stage, *found))
        claims = [
            CheckAnswer(LINEAGE, True, "the ledger allowed the step, and every packet matches its digest"),
            CheckAnswer(QUALIFIED, True, "the step was taken under a current qualification"),
        ]
    else:
        claims = _claims_on_a_refusal(project, refusal) if refusal else []
    yield from check_results(
        context, [*claims, *map(CheckAnswer.of, gates_at(stage, *found) if found else ())]
    )


def attempt(context: dg.AssetExecutionContext, project: Project, step: Step) -> str | None:
    """Take the step, or say why not."""
    if not context.selected_asset_keys:
        return f"{step} has not been taken, and this run only asks for its checks"
    try:
        advance(project, step)
    except NotAllowed as refusal:
        context.log.info(f"Nothing was changed: {refusal}")
        return str(refusal)
    if STEP_TAG not in context.run.tags and (following := plan(survey(project), project.clock()).step):
        register(context.instance, following)
    return None


def _claims_on_a_refusal(project: Project, refusal: str) -> list[CheckAnswer]:
    unqualified = survey(project).unqualified
    return [
        CheckAnswer(LINEAGE, False, refusal),
        CheckAnswer(QUALIFIED, unqualified is None, unqualified or "the qualification is current"),
    ]
