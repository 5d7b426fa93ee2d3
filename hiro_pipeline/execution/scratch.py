"""Temporary folders that do not pile up after a crash."""

import fcntl
import os
import shutil
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

_PREFIX = "hiro-scratch-"
# A folder that was made this instant is not locked yet, and the draft of a git index never is.
_GRACE_SECONDS = {_PREFIX: 60, "hiro-draft-": 86_400}


@contextmanager
def scratch() -> Iterator[Path]:
    """A folder that stays locked while it is in use, which is how `sweep` knows to leave it."""
    with tempfile.TemporaryDirectory(prefix=_PREFIX, ignore_cleanup_errors=True) as name, _locked(name):
        yield Path(name).resolve()


def sweep() -> None:
    """Remove the folders of processes that were killed."""
    for prefix, seconds in _GRACE_SECONDS.items():
        for folder in Path(tempfile.gettempdir()).glob(f"{prefix}*"):
            with suppress(OSError):
                if time.time() - folder.stat().st_mtime > seconds:
                    with _locked(folder):
                        shutil.rmtree(folder)


@contextmanager
def _locked(folder: str | Path) -> Iterator[None]:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        yield
    finally:
        os.close(descriptor)
