"""What materialising a lifecycle asset does. Dagster asks; the ledger decides whether it is due."""

from collections.abc import Iterator

import dagster as dg

from hiro_pipeline.domain.errors import Refusal, Tampering
from hiro_pipeline.domain.steps import Stage, Step
from hiro_pipeline.orchestration.checks import LINEAGE, QUALIFIED, Claim, check_results
from hiro_pipeline.orchestration.dispatch import STEP_TAG
from hiro_pipeline.orchestration.metadata import gates_at, metadata_at
from hiro_pipeline.orchestration.partitions import register
from hiro_pipeline.stages.harness import Harness
from hiro_pipeline.stages.lifecycle import advance
from hiro_pipeline.stages.results import recorded
from hiro_pipeline.stages.situation import survey
from hiro_pipeline.supervision.agenda import plan

Results = Iterator[dg.MaterializeResult[None] | dg.AssetCheckResult]


def take_step(context: dg.AssetExecutionContext, harness: Harness, stage: Stage) -> Results:
    step = Step.at(stage, context.partition_key)
    refusal = attempt(context, harness, step)
    if refusal and STEP_TAG in context.run.tags:
        # A dispatched run goes on down the lineage for as long as steps are due, and this one is not.
        return
    try:
        found = recorded(harness, step)
    except Tampering as fault:
        found, refusal = None, str(fault)
    if found and found[0].has_reached(stage):
        if context.selected_asset_keys:
            yield dg.MaterializeResult(asset_key=stage.value, metadata=metadata_at(stage, *found))
        claims = [
            Claim(LINEAGE, True, "the ledger allowed the step, and every packet matches its digest"),
            Claim(QUALIFIED, True, "the step was taken under a current qualification"),
        ]
    else:
        claims = _claims_on_a_refusal(harness, refusal) if refusal else []
    yield from check_results(context, [*claims, *map(Claim.of, gates_at(stage, *found) if found else ())])


def attempt(context: dg.AssetExecutionContext, harness: Harness, step: Step) -> str | None:
    """Take the step, or say why not."""
    if not context.selected_asset_keys:
        return f"{step} has not been taken, and this run only asks for its checks"
    try:
        advance(harness, step)
    except Refusal as refusal:
        context.log.info(f"Nothing was changed: {refusal}")
        return str(refusal)
    if STEP_TAG not in context.run.tags and (following := plan(survey(harness), harness.clock()).step):
        register(context.instance, following)
    return None


def _claims_on_a_refusal(harness: Harness, refusal: str) -> list[Claim]:
    unqualified = survey(harness).unqualified
    return [
        Claim(LINEAGE, False, refusal),
        Claim(QUALIFIED, unqualified is None, unqualified or "the qualification is current"),
    ]
