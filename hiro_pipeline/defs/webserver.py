"""The review page and Dagster's UI, as the process that `hiro up` starts. Neither checks who asks."""

import os
import socket
import sys
from pathlib import Path

import dagster as dg
import uvicorn
from dagster._core.workspace.context import BaseWorkspaceRequestContext, WorkspaceProcessContext
from dagster._core.workspace.load_target import WorkspaceFileTarget
from dagster_webserver.app import create_app_from_workspace_process_context
from starlette.routing import Route

from hiro_pipeline.defs.guard import Guard
from hiro_pipeline.defs.resources import grant_permit
from hiro_pipeline.project import Project, with_any_cluster
from hiro_pipeline.reporting.live import review_app


class _PermittingInstance(dg.DagsterInstance):
    def submit_run(self, run_id: str, workspace: BaseWorkspaceRequestContext) -> dg.DagsterRun:
        if run := self.get_run_by_id(run_id):
            grant_permit(Path(self.root_directory).parent, run)
        return super().submit_run(run_id, workspace)


def _serve(workspace_file: str, listener: str) -> None:
    token = os.environ.pop("HIRO_UI_TOKEN")
    with dg.DagsterInstance.get() as instance:
        # Dagster's own way to name a subclass is in the instance's settings, which every UI would read.
        instance.__class__ = _PermittingInstance
        target = WorkspaceFileTarget(paths=[workspace_file])
        with WorkspaceProcessContext(instance, target, version=dg.__version__) as workspace:
            app = create_app_from_workspace_process_context(workspace, live_data_poll_rate=2000)
            review = review_app(with_any_cluster(Project.at(Path(os.environ["HIRO_TARGET"]))))
            # First, since Dagster's UI answers at every path.
            app.router.routes[:0] = [Route("/hiro", review), Route("/hiro/{rest:path}", review)]
            # The access log would hold the token.
            config = uvicorn.Config(Guard(app, token), log_level="warning", access_log=False)
            uvicorn.Server(config).run([socket.socket(fileno=int(listener))])


if __name__ == "__main__":
    _serve(*sys.argv[1:])
