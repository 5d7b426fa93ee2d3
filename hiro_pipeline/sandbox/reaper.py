"""A script that stands between Hiro and a child, and leaves none of its processes behind.

    reaper.py MEMORY_BYTES FILE_BYTES COMMAND...

Hiro holds the other end of standard input. It closes at a time-out, and also when Hiro is
killed, which is the case that no code in Hiro could handle.
"""

import ctypes
import os
import resource
import signal
import sys
import threading
import time
from contextlib import suppress

_PR_SET_CHILD_SUBREAPER = 36
_DYING_SECONDS = 0.05


def main(memory: int, file_size: int, command: list[str]) -> int:
    if sys.platform == "linux":
        # Orphans become our children, so a new session or a double fork hides nothing.
        ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    child = os.fork() or _become(command, memory, file_size)
    threading.Thread(target=_kill_when_released, args=(child,), daemon=True).start()
    code = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    _kill_group(child)
    _kill_orphans()
    return code if code >= 0 else 128 - code


def _become(command: list[str], memory: int, file_size: int) -> int:
    os.setsid()
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    for kind, limit in ((resource.RLIMIT_DATA, memory), (resource.RLIMIT_FSIZE, file_size)):
        # Refused where a stricter limit already holds, and for memory on macOS.
        with suppress(ValueError, OSError):
            resource.setrlimit(kind, (limit, limit))
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    try:
        os.execvp(command[0], command)
    except OSError as error:
        print(f"cannot run {command[0]}: {error.strerror}", file=sys.stderr, flush=True)
        os._exit(127)


def _kill_when_released(child: int) -> None:
    os.read(0, 1)
    with suppress(ProcessLookupError):
        os.kill(child, signal.SIGKILL)


def _kill_group(leader: int) -> None:
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(leader, signal.SIGKILL)


def _kill_orphans() -> None:
    # bubblewrap's own first process is usually still dying, which is over sooner than a search for it.
    patience = time.monotonic() + _DYING_SECONDS
    with suppress(ChildProcessError):
        while True:
            if os.waitpid(-1, os.WNOHANG)[0]:
                continue
            if time.monotonic() < patience:
                time.sleep(0.001)
            else:
                _kill_descendants()
                os.wait()


def _kill_descendants() -> None:
    # Finding packages and importing psutil is slow, and most children leave nothing behind.
    import site

    site.main()
    import psutil

    for process in psutil.Process().children(recursive=True):
        with suppress(psutil.Error):
            process.kill()


if __name__ == "__main__":
    os._exit(main(int(sys.argv[1]), int(sys.argv[2]), sys.argv[3:]))
