"""The resources: the harness of the target, for any run and for the operator's alone."""

import os
from collections.abc import Callable, Iterator
from contextlib import nullcontext
from pathlib import Path

import dagster as dg

from hiro_pipeline.example.standing_example import standing_example
from hiro_pipeline.orchestration import permits
from hiro_pipeline.orchestration.cluster.switch import with_any_cluster
from hiro_pipeline.orchestration.leases import lease
from hiro_pipeline.stages.harness import Harness, silence

OpenHarness = Callable[[Callable[[str], None]], Harness]


def named_target() -> Path | None:
    return Path(named).expanduser() if (named := os.environ.get("HIRO_TARGET")) else None


def open_named_target(say: Callable[[str], None]) -> Harness:
    return with_any_cluster(Harness.at(named_target() or standing_example(), say))


def harness_resource(open_harness: OpenHarness) -> dg.ResourceDefinition:
    @dg.resource(description="The repository that HIRO_TARGET names, and its ledger.")
    def harness(context: dg.InitResourceContext) -> Iterator[Harness]:
        opened = open_harness(context.log.info if context.log else silence)
        with lease(opened, context.run.run_id) if context.run else nullcontext():
            yield opened

    return harness


@dg.resource(required_resource_keys={"harness"}, description="The harness, if the operator launched the run.")
def operator(context: dg.InitResourceContext) -> Harness:
    harness: Harness = context.resources.harness
    assert context.run
    # A run with no remote origin was started by its own process, and not by a request.
    if context.run.remote_job_origin is None or permits.redeem(harness.home, context.run):
        return harness
    if named_target() is None and harness.policy().sandbox.isolation != "process":
        return harness
    raise dg.Failure(
        "This UI has no login, so it cannot act for the operator: use `hiro up` or the `hiro` command."
    )
