"""Opening the ledger. DuckDB allows one process at a time, so it is attached only for a moment."""

import errno
import os
import re
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cached_property
from itertools import count
from pathlib import Path

import duckdb

from hiro_pipeline.ledger.files import locked
from hiro_pipeline.ledger.tables import FORMAT_VERSION, TABLES, LedgerReader, LedgerWriter
from hiro_pipeline.lifecycle.events import Event
from hiro_pipeline.records.errors import InputError, RetryLater
from hiro_pipeline.records.redaction import Redaction
from hiro_pipeline.records.text import clip, one_line

_READERS_PATIENCE_SECONDS, _WRITERS_PATIENCE_SECONDS = 3, 20
_HOLDER = re.compile(r"Conflicting lock is held in (.*?\(PID \d+\)|PID \d+)")
_SETTINGS = {"threads": "1", "autoinstall_known_extensions": "false", "python_enable_replacements": "false"}
# Closing rewrites the last row group of each table that changed, so small groups keep writes cheap.
_LAYOUT = "ROW_GROUP_SIZE 4096, STORAGE_VERSION 'v1.2.0'"


@dataclass(frozen=True)
class Ledger:
    path: Path
    clock: Callable[[], float]
    say: Callable[[str], None]
    secrets: Callable[[], Redaction] = Redaction
    """Asked for only when something is written."""

    @contextmanager
    def reading(self) -> Iterator[LedgerReader]:
        with self._open("READ_ONLY", _READERS_PATIENCE_SECONDS):
            yield LedgerReader(self._connection)

    @contextmanager
    def writing(self) -> Iterator[LedgerWriter]:
        """One transaction. Never hold it across a test or a model call."""
        secrets = self.secrets()
        with self._open("READ_WRITE", _WRITERS_PATIENCE_SECONDS), self._transaction():
            yield LedgerWriter(self._connection, self.clock, secrets)

    def append(self, *events: Event) -> None:
        with self.writing() as ledger:
            ledger.append(*events)

    def why_unwritable(self) -> str | None:
        """A notebook that only reads lets others read too, and shuts out every writer."""
        try:
            with self._open("READ_WRITE", patience=0):
                return None
        except RetryLater as outage:
            return str(outage)

    @cached_property
    def _connection(self) -> duckdb.DuckDBPyConnection:
        return duckdb.connect(config={**_SETTINGS})

    @contextmanager
    def _open(self, access: str, patience: int) -> Iterator[None]:
        try:
            with locked(self.path.with_suffix(".lock")):
                if not self.path.exists():
                    self._create()
                with self._attached(self.path, access, patience):
                    if self._is_current():
                        yield
                        return
                with self._attached(self.path, "READ_WRITE", patience):
                    with self._transaction():
                        LedgerWriter(self._connection, self.clock, Redaction()).upgrade()
                    yield
        except (duckdb.IOException, duckdb.FatalException, duckdb.TransactionException) as error:
            # A failed write can leave the connection unusable.
            vars(self).pop("_connection").close()
            if os.strerror(errno.ENOSPC) in str(error):
                raise RetryLater(f"the disk that holds {self.path} is full; free some space") from None
            raise RetryLater(
                f"the ledger {self.path} cannot be used: {clip(one_line(str(error)), 300)}"
            ) from None

    def _is_current(self) -> bool:
        [(version,)] = LedgerReader(self._connection).query("SELECT format_version FROM meta")
        if version > FORMAT_VERSION:
            raise InputError(f"the ledger {self.path} has format {version}; upgrade Hiro to open it")
        return bool(version == FORMAT_VERSION)

    @contextmanager
    def _transaction(self) -> Iterator[None]:
        self._connection.begin()
        try:
            yield
        except BaseException:
            with suppress(duckdb.Error):
                self._connection.rollback()
            raise
        self._connection.commit()

    def _create(self) -> None:
        with tempfile.TemporaryDirectory(dir=self.path.parent, prefix=".draft-") as folder:
            draft = Path(folder, self.path.name)
            with self._attached(draft, "READ_WRITE", patience=0):
                self._connection.execute(TABLES)
                LedgerWriter(self._connection, self.clock, Redaction()).rebuild_summaries()
            draft.replace(self.path)

    @contextmanager
    def _attached(self, path: Path, access: str, patience: int) -> Iterator[None]:
        self._wait_to_attach(f"ATTACH {sql_text(str(path))} AS ledger ({access}, {_LAYOUT})", patience)
        try:
            self._connection.execute("USE ledger")
            yield
        finally:
            self._connection.execute("USE memory; DETACH ledger")

    def _wait_to_attach(self, statement: str, patience: int) -> None:
        for second in count():
            try:
                self._connection.execute(statement)
                return
            except duckdb.IOException as error:
                if not (holder := _HOLDER.search(str(error))):
                    raise
                cause = (
                    f"the ledger is held open by {holder[1]}; close it, and give notebooks a `hiro export`"
                )
            if second == patience:
                raise RetryLater(cause)
            if second == 0:
                self.say(f"Waiting: {cause}")
            time.sleep(1)


def sql_text(text: str) -> str:
    """For statements that take no parameters, such as ATTACH."""
    return "'" + text.replace("'", "''") + "'"
