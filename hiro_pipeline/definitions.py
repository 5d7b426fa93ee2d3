"""The module that Dagster loads. `HIRO_TARGET` names the repository; unset, it is the bundled example."""

from contextlib import suppress

import dagster as dg

from hiro_pipeline.defs.assets import ASSETS
from hiro_pipeline.defs.automation import advance, inbox, observe, schedules
from hiro_pipeline.defs.jobs import OPERATOR_JOBS, STEP_JOBS
from hiro_pipeline.defs.observations import is_running, supervisor
from hiro_pipeline.defs.resources import Operator, ProjectResource, named_target
from hiro_pipeline.git.repository import Repository
from hiro_pipeline.inputs.policy_file import read_policy
from hiro_pipeline.records.errors import InputError
from hiro_pipeline.records.policy import DiscoveryPolicy


def _discovery() -> DiscoveryPolicy:
    """The UI must load with a faulty policy too: the sensor then says what is wrong."""
    with suppress(InputError):
        if target := named_target():
            return read_policy(Repository.around(target).root).discovery
    return DiscoveryPolicy()


_project = ProjectResource()

defs = dg.Definitions(
    assets=[*ASSETS, supervisor],
    asset_checks=[is_running],
    jobs=[*STEP_JOBS, *OPERATOR_JOBS],
    sensors=[advance, observe, inbox],
    schedules=schedules(_discovery().cron),
    resources={"project": _project, "operator": Operator(project=_project)},
    # A step in a process of its own costs seconds, and steps never run side by side anyway.
    executor=dg.in_process_executor,
)
