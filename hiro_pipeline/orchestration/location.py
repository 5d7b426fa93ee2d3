"""Everything that Dagster loads, put together."""

from contextlib import suppress

import dagster as dg

from hiro_pipeline.domain.errors import InputError
from hiro_pipeline.domain.policy import DiscoveryPolicy
from hiro_pipeline.intake.policy_file import read_policy
from hiro_pipeline.orchestration.assets import ASSETS
from hiro_pipeline.orchestration.chores import schedules
from hiro_pipeline.orchestration.dispatch import STEP_JOBS
from hiro_pipeline.orchestration.operator_jobs import OPERATOR_JOBS
from hiro_pipeline.orchestration.resources import harness_resource, named_target, open_named_target, operator
from hiro_pipeline.orchestration.sensors import advance, inbox
from hiro_pipeline.repository.repository import Repository


def code_location() -> dg.Definitions:
    return dg.Definitions(
        assets=ASSETS,
        jobs=[*STEP_JOBS, *OPERATOR_JOBS],
        sensors=[advance, inbox],
        schedules=schedules(_discovery().cron),
        resources={"harness": harness_resource(open_named_target), "operator": operator},
        # A step in a process of its own costs seconds, and steps never run side by side anyway.
        executor=dg.in_process_executor,
    )


def _discovery() -> DiscoveryPolicy:
    """The UI must load with a faulty policy too: the sensor then says what is wrong."""
    with suppress(InputError):
        if target := named_target():
            return read_policy(Repository.around(target).root).discovery
    return DiscoveryPolicy()
