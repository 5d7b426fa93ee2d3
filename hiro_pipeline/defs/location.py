"""Everything that Dagster loads, put together."""

from contextlib import suppress

import dagster as dg

from hiro_pipeline.defs.assets import ASSETS
from hiro_pipeline.defs.chores import schedules
from hiro_pipeline.defs.dispatch import STEP_JOBS
from hiro_pipeline.defs.operator_jobs import OPERATOR_JOBS
from hiro_pipeline.defs.resources import named_target, open_named_target, operator, project_resource
from hiro_pipeline.defs.sensors import advance, inbox
from hiro_pipeline.git.repository import Repository
from hiro_pipeline.inputs.policy_file import read_policy
from hiro_pipeline.records.errors import InputError
from hiro_pipeline.records.policy import DiscoveryPolicy


def code_location() -> dg.Definitions:
    return dg.Definitions(
        assets=ASSETS,
        jobs=[*STEP_JOBS, *OPERATOR_JOBS],
        sensors=[advance, inbox],
        schedules=schedules(_discovery().cron),
        resources={"project": project_resource(open_named_target), "operator": operator},
        # A step in a process of its own costs seconds, and steps never run side by side anyway.
        executor=dg.in_process_executor,
    )


def _discovery() -> DiscoveryPolicy:
    """The UI must load with a faulty policy too: the sensor then says what is wrong."""
    with suppress(InputError):
        if target := named_target():
            return read_policy(Repository.around(target).root).discovery
    return DiscoveryPolicy()
