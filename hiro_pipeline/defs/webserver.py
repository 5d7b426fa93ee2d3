"""Dagster's UI behind the guard, as the process that `hiro up` starts."""

import os
import socket
import sys
from pathlib import Path

import dagster as dg
import uvicorn
from dagster._core.workspace.context import BaseWorkspaceRequestContext, WorkspaceProcessContext
from dagster._core.workspace.load_target import WorkspaceFileTarget
from dagster_webserver.app import create_app_from_workspace_process_context

from hiro_pipeline.defs import permits
from hiro_pipeline.defs.guard import Guard


class _PermittingInstance(dg.DagsterInstance):
    def submit_run(self, run_id: str, workspace: BaseWorkspaceRequestContext) -> dg.DagsterRun:
        if run := self.get_run_by_id(run_id):
            permits.grant(Path(self.root_directory).parent, run)
        return super().submit_run(run_id, workspace)


def _serve(workspace_file: str, listener: str) -> None:
    token = os.environ.pop("HIRO_UI_TOKEN")
    with dg.DagsterInstance.get() as instance:
        # Dagster's own way to name a subclass is in the instance's settings, which every UI would read.
        instance.__class__ = _PermittingInstance
        target = WorkspaceFileTarget(paths=[workspace_file])
        with WorkspaceProcessContext(instance, target, version=dg.__version__) as workspace:
            app = create_app_from_workspace_process_context(workspace, live_data_poll_rate=2000)
            # The access log would hold the token.
            config = uvicorn.Config(Guard(app, token), log_level="warning", access_log=False)
            uvicorn.Server(config).run([socket.socket(fileno=int(listener))])


if __name__ == "__main__":
    _serve(*sys.argv[1:])
