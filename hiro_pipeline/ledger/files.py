"""Files that survive a crash: written whole or not at all, and locked only while their holder lives."""

import fcntl
import os
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path


def write_whole(path: Path, content: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=path.parent, prefix=".draft-") as folder:
        draft = Path(folder, "file")
        with draft.open("wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)


@contextmanager
def locked(path: Path, on_contention: Callable[[], None] | None = None) -> Iterator[None]:
    """Wait for the lock. `on_contention` is called first if someone else has it, and may raise."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("a") as file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            if on_contention:
                on_contention()
            fcntl.flock(file, fcntl.LOCK_EX)
        yield


@contextmanager
def attended(path: Path) -> Iterator[None]:
    """Make `is_held` true for a while, without shutting out others who do the same."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("a") as file:
        fcntl.flock(file, fcntl.LOCK_SH)
        yield


def is_held(path: Path) -> bool:
    try:
        with path.open() as file:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except OSError as error:
        return isinstance(error, BlockingIOError)
    return False


class ReentrantLock:
    """Lets a driver keep the lock from choosing a step until the step, which also takes it, is done."""

    def __init__(self, path: Path, on_contention: Callable[[], None]) -> None:
        self.path, self._on_contention, self._is_ours = path, on_contention, False

    @contextmanager
    def held(self) -> Iterator[None]:
        if self._is_ours:
            yield
            return
        with locked(self.path, self._on_contention):
            self._is_ours = True
            try:
                yield
            finally:
                self._is_ours = False
