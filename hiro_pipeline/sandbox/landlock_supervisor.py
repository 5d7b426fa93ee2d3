"""The parent of a child under Landlock. It rules on the calls that seccomp cannot judge by their numbers.

A call that names a process goes ahead if that process is the child's own. One that changes a file's mode or
times is made here, on a descriptor: were it let through, the child could swap the path after the check.
"""

import ctypes
import errno
import fcntl
import json
import os
import signal
import socket
import struct
import sys
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NoReturn

from hiro_pipeline.sandbox import landlock_child as child
from hiro_pipeline.sandbox import seccomp
from hiro_pipeline.sandbox.landlock_child import LIBC, checked

_RECEIVE, _SEND, _GO_AHEAD = 0xC050_2100, 0xC018_2101, 1
_QUESTION, _ANSWER = struct.Struct("QIIiIQ6Q"), struct.Struct("QqiI")
_SET_CHILD_SUBREAPER, _AT_CWD, _AT_NO_FOLLOW = 36, -100, 0x100
_ONE_PROCESS = {"setpriority": 0, "ioprio_set": 1}
_LONGEST_PATH, _TWO_TIMES = 4096, 32


def main(request_file: str, command: list[str]) -> NoReturn:
    request = json.loads(Path(request_file).read_bytes())
    child.drop_privileges()
    # Orphans come to us, so the child's processes are exactly our descendants.
    LIBC.prctl(_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    ours, theirs = socket.socketpair()
    if not (pid := os.fork()):
        os.setsid()
        child.restrict_files(request["abi"], request["folder"], request["grants"])
        listener = child.restrict_calls(request["abi"], network=request["network"])
        socket.send_fds(theirs, [b"."], [listener])
        _become(command)
    theirs.close()
    for listener in socket.recv_fds(ours, 1, 1)[1]:
        threading.Thread(target=_answer_calls, args=(listener, request["folder"]), daemon=True).start()
    while (ended := os.wait())[0] != pid:
        pass
    code = os.waitstatus_to_exitcode(ended[1])
    os._exit(code if code >= 0 else 128 - code)


def _become(command: list[str]) -> NoReturn:
    # Python ignores it, and a program would inherit that.
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    try:
        os.execvp(command[0], command)
    except OSError as error:
        print(f"cannot run {command[0]}: {error.strerror}", file=sys.stderr, flush=True)
        os._exit(127)


def _answer_calls(listener: int, folder: str) -> None:
    names = {number: name for name, number in seccomp.numbers().items()}
    while True:
        # Either fails where the caller has died meanwhile.
        with suppress(OSError):
            question = fcntl.ioctl(listener, _RECEIVE, bytes(_QUESTION.size))
            key, pid, _, number, _, _, *arguments = _QUESTION.unpack(question)
            try:
                answer = 0, _rule_on(names[number], pid, arguments, folder)
            except (OSError, ValueError, OverflowError) as error:
                answer = -(getattr(error, "errno", None) or errno.EINVAL), 0
            fcntl.ioctl(listener, _SEND, _ANSWER.pack(key, 0, *answer))


def _rule_on(call: str, pid: int, arguments: Sequence[int], folder: str) -> int:
    """Refuse it, make it, or tell the kernel to go ahead."""
    first, second = (ctypes.c_int(argument).value for argument in arguments[:2])
    if call == "utimensat":
        times = _memory(pid, arguments[2], _TWO_TIMES).ljust(_TWO_TIMES, b"\0") if arguments[2] else None
        with _own_file(folder, pid, first, arguments[1], follow=not arguments[3] & _AT_NO_FOLLOW) as file:
            return checked(LIBC.utimensat(_AT_CWD, bytes(file), times, 0))
    if "chmod" in call:
        start, path, mode = {
            "chmod": (_AT_CWD, *arguments[:2]),
            "fchmod": (first, 0, arguments[1]),
            "fchmodat": (first, *arguments[1:3]),
        }[call]
        with _own_file(folder, pid, start, path) as file:
            return checked(LIBC.chmod(bytes(file), mode & 0o1777))
    if call in _ONE_PROCESS:
        is_own = first == _ONE_PROCESS[call] and _is_ours(second or pid)
    else:
        is_own = _is_our_group(-first) if first < 0 else _is_ours(first or pid)
    if not is_own:
        raise OSError(errno.EPERM, call)
    return _GO_AHEAD


@contextmanager
def _own_file(folder: str, pid: int, start: int, path_at: int, *, follow: bool = True) -> Iterator[Path]:
    """The file that a call names, held open, if it lies in the child's folder."""
    path = os.fsdecode(_memory(pid, path_at, _LONGEST_PATH).partition(b"\0")[0]) if path_at else ""
    origin = f"/proc/{pid}/cwd" if start == _AT_CWD else f"/proc/{pid}/fd/{start}"
    named = Path(origin, path.replace("/proc/self/", f"/proc/{pid}/", 1))
    descriptor = os.open(named, os.O_PATH | (os.O_NOFOLLOW if path and not follow else 0))
    try:
        held = Path(f"/proc/self/fd/{descriptor}")
        if Path(folder) not in held.readlink().parents:
            raise OSError(errno.EPERM, path)
        yield held
    finally:
        os.close(descriptor)


def _memory(pid: int, address: int, size: int) -> bytes:
    with Path(f"/proc/{pid}/mem").open("rb", buffering=0) as memory:
        return os.pread(memory.fileno(), size, address)


def _is_ours(pid: int) -> bool:
    while pid > 1:
        if (pid := _parent_and_group(pid)[0]) == os.getpid():
            return True
    return False


def _is_our_group(group: int) -> bool:
    """A group lies within one session, and the child has its own, so one member tells for all."""
    for pid in (int(entry.name) for entry in Path("/proc").glob("[0-9]*")):
        with suppress(OSError):
            if _parent_and_group(pid)[1] == group:
                return _is_ours(pid)
    raise OSError(errno.ESRCH, "no such group")


def _parent_and_group(pid: int) -> tuple[int, int]:
    try:
        _, parent, group, *_ = Path(f"/proc/{pid}/stat").read_bytes().rpartition(b")")[2].split()
    except FileNotFoundError:
        raise OSError(errno.ESRCH, "no such process") from None
    return int(parent), int(group)
