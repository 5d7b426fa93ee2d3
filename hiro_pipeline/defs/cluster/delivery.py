"""Seeing a step through to its end, although the worker that took it may die.

Celery notices a dead machine only when a visibility timeout ends, which has to be longer than any suite.
"""

import time
from collections.abc import Callable
from typing import Any

from celery import Celery
from celery.exceptions import WorkerLostError
from celery.result import AsyncResult

from hiro_pipeline.records.errors import RetryLater, RetryOrSetAside

_SENDINGS = 3
_REPLY_SECONDS = 2
_SECONDS_BETWEEN_LOOKS = 3
_LOOKS_BEFORE_LOST = 3


def workers(app: Celery) -> dict[str, list[str]]:
    """Each worker that replies, with the tasks that it is running."""
    replies = app.control.inspect(timeout=_REPLY_SECONDS).active() or {}
    return {name: [task["id"] for task in tasks] for name, tasks in replies.items()}


def is_astray(task: str, running: dict[str, list[str]]) -> bool:
    """Nobody runs it, and it is not just waiting its turn: an idle worker would have taken it."""
    everyone_is_busy = bool(running) and all(running.values())
    return not everyone_is_busy and not any(task in tasks for tasks in running.values())


class Delivery:
    """Stands in for Celery's result in dagster-celery's loop, which polls it."""

    def __init__(self, app: Celery, send: Callable[[], AsyncResult]) -> None:
        self._app, self._send = app, send
        self._result, self._sendings = send(), 1
        self._looked_at, self._misses = time.monotonic(), 0
        self._revoked = False

    def ready(self) -> bool:
        if self._revoked or self._result.successful():
            return True
        if self._result.ready() or self._is_lost():
            self._send_again()
        return False

    def get(self) -> Any:
        return [] if self._revoked else self._result.get()

    def revoke(self) -> None:
        self._result.revoke(terminate=True)
        self._revoked = True

    def _is_lost(self) -> bool:
        if time.monotonic() - self._looked_at >= _SECONDS_BETWEEN_LOOKS:
            self._misses = self._misses + 1 if is_astray(self._result.id, workers(self._app)) else 0
            self._looked_at = time.monotonic()
        return self._misses >= _LOOKS_BEFORE_LOST and not self._result.successful()

    def _send_again(self) -> None:
        cause = repr(self._result.result) if self._result.failed() else "its worker stopped answering"
        kills_workers = not self._result.failed() or isinstance(self._result.result, WorkerLostError)
        self._result.revoke(terminate=True)
        if not workers(self._app):
            raise RetryLater("every worker has stopped answering")
        if self._sendings == _SENDINGS:
            fault = RetryOrSetAside if kills_workers else RetryLater
            raise fault(f"a run was sent to workers {_SENDINGS} times and never came back: {cause}")
        self._result, self._sendings, self._misses = self._send(), self._sendings + 1, 0
