"""Lending a machine to a cluster."""

import typer


def worker(context: typer.Context) -> None:
    """Run tests and cases for a coordinator elsewhere. Needs the `cluster` extra."""
    from hiro_pipeline.defs.cluster.switch import ensure_configured

    ensure_configured()
    from hiro_pipeline.defs.cluster.worker import work_in

    work_in(context.obj)
