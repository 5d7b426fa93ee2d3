"""The resources: the target's project, for any run and for the operator's alone.

Neither has settings, since whoever can launch a run can set those.
"""

import json
import os
import sys
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from typing import Concatenate, ParamSpec

import dagster as dg

from hiro_pipeline.defs.instance import lease_file
from hiro_pipeline.example.standing_example import standing_example
from hiro_pipeline.ledger.files import locked
from hiro_pipeline.project import Project, silence, with_any_cluster
from hiro_pipeline.records.errors import HiroError, NotAllowed
from hiro_pipeline.records.record import sha256

P = ParamSpec("P")

# Never closed. Dagster tears resources down before it records a run's end, and a run has its own process.
_UNTIL_EXIT = ExitStack()


def named_target() -> Path | None:
    return Path(named).expanduser() if (named := os.environ.get("HIRO_TARGET")) else None


class ProjectResource(dg.ConfigurableResource[Project]):
    """The repository that HIRO_TARGET names, and its ledger."""

    def create_resource(self, context: dg.InitResourceContext) -> Project:
        say = context.log.info if context.log else silence
        project = with_any_cluster(Project.at(named_target() or standing_example(), say))
        if context.run:
            _UNTIL_EXIT.enter_context(locked(lease_file(project, context.run.run_id)))
        return project


class Operator(dg.ConfigurableResource["Operator"]):
    """Acts on the project, if the operator launched the run."""

    project: dg.ResourceDependency[Project]

    def act(
        self, action: Callable[Concatenate[Project, P], None], *arguments: P.args, **options: P.kwargs
    ) -> None:
        try:
            self._redeem_permit()
            action(self.project, *arguments, **options)
        except HiroError as fault:
            refusal = str(fault)
        else:
            return
        # Dagster shows the stack of any failure, and has no switch for it. The teardown undoes this.
        sys.tracebacklimit = 0
        raise dg.Failure(refusal)

    def teardown_after_execution(self, context: dg.InitResourceContext) -> None:
        vars(sys).pop("tracebacklimit", None)

    def _redeem_permit(self) -> None:
        run = self.get_resource_context().run
        assert run
        # A run with no remote origin was started by its own process, and not by a request.
        if run.remote_job_origin is None:
            return
        try:
            _permit(self.project.home, run).unlink()
        except FileNotFoundError:
            if named_target() or self.project.policy().sandbox.isolation == "process":
                raise NotAllowed(
                    "This UI has no login, so it cannot act for the operator: "
                    "use `hiro up` or the `hiro` command."
                ) from None


def grant_permit(home: Path, run: dg.DagsterRun) -> None:
    """Nothing in the run itself would do: an open UI on the same instance can read it, and queue its like."""
    (permit := _permit(home, run)).parent.mkdir(exist_ok=True)
    permit.touch()


def _permit(home: Path, run: dg.DagsterRun) -> Path:
    return home / "permits" / sha256(json.dumps([run.run_id, run.job_name, run.run_config], sort_keys=True))
