"""Dagster's own event log in the same files, with its connections kept open.

Dagster makes a new engine for each event, which for one candidate's checks takes longer than a small suite.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any

import dagster as dg
import sqlalchemy as db
from dagster._core.storage.event_log import SqliteEventLogStorage
from dagster._core.storage.sqlite import SQLITE_BUSY_TIMEOUT_SECONDS

_NO_SYNC_ON_COMMIT = "PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL"


class EventLog(SqliteEventLogStorage):
    @classmethod
    def from_config_value(cls, inst_data: Any, config_value: Any) -> "EventLog":
        return cls(inst_data=inst_data, **config_value)

    def store_event(self, event: dg.EventLogEntry) -> None:
        super().store_event(event)
        # A run's page in the UI watches this file, which an open connection leaves unchanged.
        Path(self.path_for_shard(event.run_id)).touch()

    @contextmanager
    def _connect(self, shard: str) -> Iterator[db.Connection]:
        with self._db_lock, self._kept_engine(shard).begin() as connection:
            yield connection

    @cached_property
    def _kept_engine(self) -> Callable[[str], db.Engine]:
        """Two are in use at a time: the index's, and the current run's."""
        return lru_cache(maxsize=2)(self._new_engine)

    def _new_engine(self, shard: str) -> db.Engine:
        patience = {"timeout": SQLITE_BUSY_TIMEOUT_SECONDS}
        engine = db.create_engine(self.conn_string_for_shard(shard), connect_args=patience)
        # A power cut may then lose the latest events, but damages nothing. The ledger has the last word.
        db.event.listen(engine, "connect", lambda connection, _: connection.executescript(_NO_SYNC_ON_COMMIT))
        if shard not in self._initialized_dbs:
            self._initdb(engine)
            self._initialized_dbs.add(shard)
        return engine
