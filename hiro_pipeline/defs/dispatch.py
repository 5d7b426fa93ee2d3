"""The run that takes a step. The sensor and `hiro run` ask for the very same one."""

import dagster as dg

from hiro_pipeline.lifecycle.steps import ATTEMPT_STAGES, Stage, Step

STEP_TAG, CHORE_TAG = "hiro/step", "hiro/chore"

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
    """Steps that are due together share a run, so it selects all that lies downstream."""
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
        partition_key=step.partition or None,
        tags={STEP_TAG: str(step)},
    )
