"""Filters on system calls, written as rules and compiled to the kernel's BPF."""

import errno
import os
import struct
from collections.abc import Iterable
from typing import NamedTuple

ALLOW, ASK = 0x7FFF_0000, 0x7FC0_0000
_FAIL = 0x0005_0000
_LOAD, _AND, _IF_EQUAL, _IF_ABOVE, _RETURN = 0x20, 0x54, 0x15, 0x25, 0x06
_NUMBER_AT, _ARCHITECTURE_AT, _ARGUMENTS_AT = 0, 4, 16
_NEWEST_REVIEWED = 462
"""Later calls are refused, since nobody has checked what they reach. Libraries fall back on older ones."""

_ARCHITECTURES = {"x86_64": 0xC000_003E, "aarch64": 0xC000_00B7}
# In the order of the architectures. None where one lacks the call.
_NUMBERS: dict[str, tuple[int, int | None]] = {
    "seccomp": (317, 277),
    "capset": (126, 91),
    "ioctl": (16, 29),
    "fcntl": (72, 25),
    "socket": (41, 198),
    "socketpair": (53, 199),
    "io_uring_setup": (425, 425),
    "add_key": (248, 217),
    "request_key": (249, 218),
    "keyctl": (250, 219),
    "syslog": (103, 116),
    "bpf": (321, 280),
    "perf_event_open": (298, 241),
    "inotify_add_watch": (254, 27),
    "fanotify_init": (300, 262),
    "shmget": (29, 194),
    "shmat": (30, 196),
    "shmctl": (31, 195),
    "semget": (64, 190),
    "semop": (65, 193),
    "semctl": (66, 191),
    "semtimedop": (220, 192),
    "msgget": (68, 186),
    "msgsnd": (69, 189),
    "msgrcv": (70, 188),
    "msgctl": (71, 187),
    "mq_open": (240, 180),
    "mq_unlink": (241, 181),
    "open": (2, None),
    "openat": (257, 56),
    "openat2": (437, 437),
    "truncate": (76, 45),
    "chmod": (90, None),
    "fchmod": (91, 52),
    "fchmodat": (268, 53),
    "fchmodat2": (452, 452),
    "chown": (92, None),
    "fchown": (93, 55),
    "lchown": (94, None),
    "fchownat": (260, 54),
    "utime": (132, None),
    "utimes": (235, None),
    "futimesat": (261, None),
    "utimensat": (280, 88),
    "setxattr": (188, 5),
    "lsetxattr": (189, 6),
    "fsetxattr": (190, 7),
    "removexattr": (197, 14),
    "lremovexattr": (198, 15),
    "fremovexattr": (199, 16),
    "kill": (62, 129),
    "tkill": (200, 130),
    "tgkill": (234, 131),
    "pidfd_send_signal": (424, 424),
    "rt_sigqueueinfo": (129, 138),
    "rt_tgsigqueueinfo": (297, 240),
    "prlimit64": (302, 261),
    "setpriority": (141, 140),
    "ioprio_set": (251, 30),
    "sched_setparam": (142, 118),
    "sched_setscheduler": (144, 119),
    "sched_setaffinity": (203, 122),
    "sched_setattr": (314, 274),
}


class Rule(NamedTuple):
    calls: str
    """Their names, with spaces between."""
    action: int
    argument: int = 0
    equals: int | None = None
    """If given, the rule holds only where the argument, under the mask, has this value."""
    mask: int = 0xFFFF_FFFF


def fail(code: int) -> int:
    return _FAIL | code


KERNEL_STORES = Rule("add_key request_key keyctl syslog bpf perf_event_open", fail(errno.EPERM))
"""No namespace hides the user's keyring or the kernel's log."""


def numbers() -> dict[str, int]:
    """The calls that this machine has. Empty on a processor whose numbers are not listed."""
    if (machine := os.uname().machine) not in _ARCHITECTURES:
        return {}
    column = list(_ARCHITECTURES).index(machine)
    return {name: number for name, row in _NUMBERS.items() if (number := row[column]) is not None}


def compiled(rules: Iterable[Rule]) -> bytes:
    """The first rule that holds decides, and a call that none names is allowed."""
    # Another architecture's calls have other numbers, and would pass every rule.
    program = [
        (_LOAD, 0, 0, _ARCHITECTURE_AT),
        (_IF_EQUAL, 0, 2, _ARCHITECTURES[os.uname().machine]),
        (_LOAD, 0, 0, _NUMBER_AT),
        (_IF_ABOVE, 0, 1, _NEWEST_REVIEWED),
        (_RETURN, 0, 0, fail(errno.ENOSYS)),
    ]
    known = numbers()
    for rule in rules:
        body = [(_RETURN, 0, 0, rule.action)]
        if rule.equals is not None:
            argument = (_LOAD, 0, 0, _ARGUMENTS_AT + 8 * rule.argument)
            body = [argument, (_AND, 0, 0, rule.mask), (_IF_EQUAL, 0, 1, rule.equals), *body]
        for name in rule.calls.split():
            if name in known:
                program += [(_LOAD, 0, 0, _NUMBER_AT), (_IF_EQUAL, 0, len(body), known[name]), *body]
    return b"".join(struct.pack("HBBI", *step) for step in [*program, (_RETURN, 0, 0, ALLOW)])
