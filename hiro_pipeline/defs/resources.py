"""The resources: the harness of the target, for any run and for the operator's alone."""

import os
from collections.abc import Callable, Iterator
from contextlib import nullcontext
from pathlib import Path

import dagster as dg

from hiro_pipeline.defs import permits
from hiro_pipeline.defs.leases import lease
from hiro_pipeline.example.standing_example import standing_example
from hiro_pipeline.project import Project, silence, with_any_cluster

OpenHarness = Callable[[Callable[[str], None]], Project]


def named_target() -> Path | None:
    return Path(named).expanduser() if (named := os.environ.get("HIRO_TARGET")) else None


def open_named_target(say: Callable[[str], None]) -> Project:
    return with_any_cluster(Project.at(named_target() or standing_example(), say))


def project_resource(open_project: OpenHarness) -> dg.ResourceDefinition:
    @dg.resource(description="The repository that HIRO_TARGET names, and its ledger.")
    def project(context: dg.InitResourceContext) -> Iterator[Project]:
        opened = open_project(context.log.info if context.log else silence)
        with lease(opened, context.run.run_id) if context.run else nullcontext():
            yield opened

    return project


@dg.resource(required_resource_keys={"project"}, description="The harness, if the operator launched the run.")
def operator(context: dg.InitResourceContext) -> Project:
    project: Project = context.resources.project
    assert context.run
    # A run with no remote origin was started by its own process, and not by a request.
    if context.run.remote_job_origin is None or permits.redeem(project.home, context.run):
        return project
    if named_target() is None and project.policy().sandbox.isolation != "process":
        return project
    raise dg.Failure(
        "This UI has no login, so it cannot act for the operator: use `hiro up` or the `hiro` command."
    )
