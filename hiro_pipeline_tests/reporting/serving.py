"""The review page behind its guard, on a loopback port of its own, with no Dagster."""

import socket
from contextlib import contextmanager
from threading import Thread

import uvicorn

from hiro_pipeline.defs.guard import Guard
from hiro_pipeline.reporting.live import review_app

TOKEN = "a-token"


@contextmanager
def serving(project):
    """Gives the page's address, without the token."""
    config = uvicorn.Config(Guard(review_app(project), TOKEN), log_level="warning", ws="none")
    with socket.create_server(("127.0.0.1", 0)) as listener:
        server = uvicorn.Server(config)
        thread = Thread(target=server.run, args=([listener],), daemon=True)
        thread.start()
        try:
            yield f"http://127.0.0.1:{listener.getsockname()[1]}/hiro"
        finally:
            server.should_exit = True
            thread.join()
