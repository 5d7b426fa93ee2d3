"""Confining the calling process: Landlock for files, and seccomp for all that Landlock does not cover.

What an older Landlock lacks, seccomp makes up for, so that every version stops the same things.
"""

import ctypes
import errno
import os
import struct
from collections.abc import Iterable, Iterator
from contextlib import suppress

from hiro_pipeline.sandbox import seccomp
from hiro_pipeline.sandbox.seccomp import ALLOW, ASK, Rule, fail

LIBC = ctypes.CDLL(None, use_errno=True)
SIGNALS = "kill tkill tgkill rt_sigqueueinfo rt_tgsigqueueinfo"
SETTINGS = "prlimit64 sched_setparam sched_setscheduler sched_setaffinity sched_setattr"
"""These calls, like the signals, name a process in their first argument."""

_CREATE_RULESET, _ADD_RULE, _RESTRICT_SELF = 444, 445, 446
_EXECUTE, _WRITE, _READ, _LIST, _TRUNCATE = 1, 2, 4, 8, 1 << 14
_FILE_RIGHTS = _EXECUTE | _WRITE | _READ | _TRUNCATE
_RIGHTS = {"list": _LIST, "read": _EXECUTE | _READ | _LIST, "write": -1}
_RIGHTS_KNOWN_BY_ABI = {1: 13, 2: 14, 3: 15}
_ABI_WITH_TRUNCATE, _ABI_WITH_SCOPES = 3, 6
_SIGNALS_AND_ABSTRACT_SOCKETS = 0b11
_DEVICES = ("/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom")

_NO_NEW_PRIVILEGES, _CAPABILITIES_VERSION = 38, 0x2008_0522
_SET_FILTER, _WITH_LISTENER, _WAIT_KILLABLE = 1, 8, 32
_AF_INET, _AF_INET6, _AF_NETLINK, _SOCK_STREAM, _SOCK_SEQPACKET = 2, 10, 16, 1, 5
_SET_FILE_FLAGS, _SET_OWNER_BY_IOCTL, _SET_OWNER = (0x4008_6602, 0x401C_5820), (0x8901, 0x8902), (8, 15)


def abi() -> int:
    """The version of Landlock that the kernel offers. Negative for none."""
    return int(LIBC.syscall(_CREATE_RULESET, None, ctypes.c_size_t(0), 1))


def checked(result: int) -> int:
    if result < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    return result


def drop_privileges() -> None:
    """Root keeps its name, and loses its capabilities for good."""
    checked(LIBC.prctl(_NO_NEW_PRIVILEGES, *map(ctypes.c_ulong, (1, 0, 0, 0))))
    checked(LIBC.syscall(seccomp.numbers()["capset"], struct.pack("Ii", _CAPABILITIES_VERSION, 0), bytes(24)))


def restrict_files(version: int, folder: str, grants: Iterable[tuple[str, str]]) -> None:
    handled = (1 << _RIGHTS_KNOWN_BY_ABI[min(version, _ABI_WITH_TRUNCATE)]) - 1
    scopes = _SIGNALS_AND_ABSTRACT_SOCKETS if version >= _ABI_WITH_SCOPES else 0
    attributes = struct.pack("QQQ", handled, 0, scopes)
    ruleset = checked(LIBC.syscall(_CREATE_RULESET, attributes, ctypes.c_size_t(len(attributes)), 0))
    writable = [(path, "write") for path in (folder, *_DEVICES, "/dev/stdout", "/dev/stderr")]
    for path, kind in (*grants, *writable, ("/proc/self", "read")):
        # A path that cannot be granted, such as one that this system lacks, stays closed.
        with suppress(OSError):
            rights = _RIGHTS[kind] & handled & (-1 if os.path.isdir(path) else _FILE_RIGHTS)  # noqa: PTH112
            descriptor = os.open(path, os.O_PATH)
            LIBC.syscall(_ADD_RULE, ruleset, 1, struct.pack("=Qi", rights, descriptor), 0)
            os.close(descriptor)
    checked(LIBC.syscall(_RESTRICT_SELF, ruleset, 0))


def restrict_calls(version: int, *, network: bool) -> int:
    """Gives the descriptor on which the calls that need a ruling arrive."""
    program = ctypes.create_string_buffer(
        code := seccomp.compiled(_rules(version, network=network)), len(code)
    )
    header = struct.pack("HP", len(code) // 8, ctypes.addressof(program))
    # The flag that keeps a signal from interrupting the wait came with the same kernel as version 2.
    flags = _WITH_LISTENER | (_WAIT_KILLABLE if version > 1 else 0)
    return checked(LIBC.syscall(seccomp.numbers()["seccomp"], _SET_FILTER, flags, header))


def _rules(version: int, *, network: bool) -> Iterator[Rule]:
    refuse, absent = fail(errno.EPERM), fail(errno.ENOSYS)
    yield seccomp.KERNEL_STORES

    if network:
        yield from (Rule("socket", ALLOW, 0, family) for family in (_AF_INET, _AF_INET6, _AF_NETLINK))
    # A pair of datagram sockets could still send to any path.
    yield from (Rule("socketpair", ALLOW, 1, kind, mask=0xF) for kind in (_SOCK_STREAM, _SOCK_SEQPACKET))
    yield Rule("socket socketpair io_uring_setup inotify_add_watch fanotify_init", refuse)
    yield Rule("shmget shmat shmctl semget semop semctl semtimedop", refuse)
    yield Rule("msgget msgsnd msgrcv msgctl mq_open mq_unlink", refuse)

    # Landlock guards a file's content, but not its mode, times, owner or attributes.
    yield Rule("chmod fchmod fchmodat utimensat", ASK)
    yield Rule("fchmodat2 utime utimes futimesat openat2", absent)
    yield Rule("chown fchown lchown fchownat", refuse)
    yield Rule("setxattr lsetxattr fsetxattr removexattr lremovexattr fremovexattr", fail(errno.ENOTSUP))
    yield from (Rule("ioctl", refuse, 1, request) for request in _SET_FILE_FLAGS)
    if version < _ABI_WITH_TRUNCATE:
        yield Rule("truncate", refuse)
        for call, flags_at in (("open", 1), ("openat", 2)):
            for access in (os.O_RDONLY, os.O_ACCMODE):
                yield Rule(call, refuse, flags_at, os.O_TRUNC | access, mask=os.O_TRUNC | os.O_ACCMODE)

    yield Rule(SETTINGS, ALLOW, 0, equals=0)
    yield Rule(f"{SETTINGS} setpriority ioprio_set", ASK)
    if version < _ABI_WITH_SCOPES:
        yield Rule(SIGNALS, ASK)
        yield Rule("pidfd_send_signal", absent)
        # A file's owner is sent a signal when the file is ready.
        yield from (Rule("fcntl", refuse, 1, command) for command in _SET_OWNER)
        yield from (Rule("ioctl", refuse, 1, request) for request in _SET_OWNER_BY_IOCTL)
