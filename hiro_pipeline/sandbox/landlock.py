"""The Landlock level, which needs no installation and no namespaces.

Landlock only grants: it cannot hide a path inside a granted folder, nor tell one host from another.
"""

import json
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path

from hiro_pipeline.sandbox import seccomp
from hiro_pipeline.sandbox.access import SYSTEM, Access
from hiro_pipeline.sandbox.children import why_it_fails
from hiro_pipeline.sandbox.folders import scratch
from hiro_pipeline.sandbox.landlock_child import abi

LIMITS_HOSTS = False
# Without `site`, which would take longer than all the rest.
_START = (
    f"import sys; sys.path.append({str(Path(__file__).parents[2])!r}); "
    "from hiro_pipeline.sandbox.landlock_supervisor import main; main(sys.argv[1], sys.argv[2:])"
)
_MACHINE_FACTS = ("/proc/cpuinfo", "/proc/meminfo", "/proc/stat", "/proc/loadavg", "/proc/version")


@cache
def why_unusable() -> str | None:
    if sys.platform != "linux" or not seccomp.numbers():
        return "it needs Linux on x86-64 or ARM64"
    if abi() < 1:
        return "this kernel does not offer it"
    with scratch() as folder:
        (folder / "probe").touch()
        with confined(Access(folder, sys.executable), ["chmod", "600", "probe"]) as command:
            return why_it_fails(command, folder)


def seen_as(folder: Path) -> Path:
    return folder


@contextmanager
def confined(access: Access, command: Sequence[str]) -> Iterator[list[str]]:
    hidden = [path.resolve() for path in access.hidden if path.exists()]
    readable = {path.resolve() for path in (*SYSTEM, *map(Path, _MACHINE_FACTS), *access.readable)}
    grants = [grant for path in readable for grant in _around(path, hidden)]
    request = {"abi": abi(), "folder": str(access.folder), "network": access.network, "grants": grants}
    # In a file, since a folder that is split up can have more entries than an argument has room for.
    with scratch() as outside:
        (outside / "request").write_text(json.dumps(request))
        yield [sys.executable, "-IS", "-c", _START, str(outside / "request"), *command]


def _around(path: Path, hidden: Sequence[Path]) -> Iterator[tuple[str, str]]:
    """A folder that holds something hidden is granted entry by entry."""
    inside = [one for one in hidden if one.is_relative_to(path)]
    if not inside:
        yield str(path), "read"
    elif path not in inside:
        # The right to list reaches every folder below.
        if not any(one.is_dir() for one in inside):
            yield str(path), "list"
        with suppress(PermissionError):
            for entry in path.iterdir():
                if not entry.is_symlink():
                    yield from _around(entry, inside)
