"""What a confined child may reach, whichever level enforces it."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from hiro_pipeline.records.errors import InputError, RetryLater
from hiro_pipeline.records.policy import Confinement

SYSTEM = tuple(
    map(
        Path,
        (
            *("/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/nix/store"),
            *("/etc/alternatives", "/etc/ld.so.cache", "/etc/ld.so.conf", "/etc/ld.so.conf.d", "/etc/fonts"),
            *("/etc/passwd", "/etc/group", "/etc/nsswitch.conf", "/etc/hosts", "/etc/resolv.conf"),
            *("/etc/localtime", "/etc/timezone", "/etc/mime.types", "/etc/services", "/etc/protocols"),
            *("/etc/os-release", "/etc/ssl/certs", "/etc/ssl/openssl.cnf", "/etc/ssl/cert.pem"),
            *("/etc/ssl/ca-bundle.pem", "/etc/ca-certificates", "/var/lib/ca-certificates"),
            *("/etc/pki/tls/certs", "/etc/pki/tls/cert.pem", "/etc/pki/ca-trust", "/sys/devices/system/cpu"),
        ),
    )
)
"""What programs need in order to start. None of it is a user's own."""


@dataclass(frozen=True)
class Access:
    folder: Path
    """The one place where it may write. It holds `tree`, `home` and `tmp`."""
    python: str
    readable: tuple[Path, ...] = ()
    hidden: tuple[Path, ...] = ()
    """Kept out of sight even inside a readable folder. A readable path inside one of these still shows."""
    network: bool = False
    hosts: tuple[tuple[str, int], ...] = ()


def mounts_of(policy: Confinement, checkout: Path, hidden: Sequence[Path]) -> list[Path]:
    key, mounts = f"{policy.section}.mounts", []
    for name in policy.mounts:
        mounts.append(path := Path(os.path.normpath(checkout / Path(name).expanduser())))
        if not path.exists():
            raise RetryLater(f"{key} names {name}, which does not exist")
        if (real := path.resolve()) in (checkout.resolve(), Path.home().resolve(), Path("/")):
            raise InputError(f"{key} cannot show all of {real}; list the folders in it that are needed")
        if any(map(real.is_relative_to, hidden)):
            raise InputError(f"{key} cannot show {name}: Hiro's state, logs and held-out cases stay hidden")
    return mounts
