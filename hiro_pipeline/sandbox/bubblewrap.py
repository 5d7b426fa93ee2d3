"""The bubblewrap level: namespaces of its own, and an allow-list of mounts."""

import os
import shutil
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import cache
from pathlib import Path

from hiro_pipeline.sandbox import seccomp
from hiro_pipeline.sandbox.access import SYSTEM, Access
from hiro_pipeline.sandbox.children import why_it_fails
from hiro_pipeline.sandbox.folders import scratch
from hiro_pipeline.sandbox.gateway import Gateway

LIMITS_HOSTS = True
_RUN_FOLDER, _GATEWAY = Path("/hiro"), Path("/hiro-gateway")
_CONFINE = ("--unshare-all", "--cap-drop", "ALL", "--die-with-parent", "--proc", "/proc", "--dev", "/dev")


@cache
def why_unusable() -> str | None:
    """Being installed is not enough: containers often forbid the namespaces that it needs."""
    if not (bwrap := shutil.which("bwrap")):
        return "bwrap is not installed"
    mounts = [word for path in map(str, SYSTEM) for word in ("--ro-bind-try", path, path)]
    return why_it_fails([bwrap, *_CONFINE, *mounts, "true"], Path("/"))


def seen_as(folder: Path) -> Path:
    """The same for the base and the candidate."""
    return _RUN_FOLDER


@contextmanager
def confined(access: Access, command: Sequence[str]) -> Iterator[list[str]]:
    words = [shutil.which("bwrap") or "bwrap", *_CONFINE, *(["--share-net"] if access.network else [])]
    words += ["--bind", str(access.folder), str(_RUN_FOLDER), "--bind", str(access.folder / "tmp"), "/tmp"]
    words += _mounts(access)
    with scratch() as outside, ExitStack() as stack:
        if access.hosts:
            stack.enter_context((gateway := Gateway(access.hosts)).serving(outside))
            (outside / "hosts").write_text(gateway.hosts_file())
            words += [
                "--ro-bind",
                str(outside),
                str(_GATEWAY),
                "--ro-bind",
                str(outside / "hosts"),
                "/etc/hosts",
            ]
            command = [*gateway.prefix(access.python, _GATEWAY), *command]
        if seccomp.numbers():
            (outside / "filter").write_bytes(seccomp.compiled([seccomp.KERNEL_STORES]))
            # bubblewrap takes a filter only from a descriptor.
            words = ["/bin/sh", "-c", 'exec "$@" 3<"$0"', str(outside / "filter"), *words, "--seccomp", "3"]
        yield [*words, "--remount-ro", "/", "--chdir", str(_RUN_FOLDER / "tree"), "--", *command]


def _mounts(access: Access) -> list[str]:
    """A hidden path is covered wherever a mount would show it."""
    shown = {*SYSTEM, *access.readable}
    sources = {mount: mount.resolve() for mount in shown}
    covered = {
        mount / path.relative_to(source)
        for path in filter(Path.exists, map(Path.resolve, access.hidden))
        for mount, source in sources.items()
        if path.is_relative_to(source)
    }
    words: list[str] = []
    # Outer paths first, so that an environment inside a covered checkout shows through.
    for path in sorted(shown | covered):
        if path not in covered:
            # A link cannot be mounted over, and there is no need where its folder shows it.
            around = next((parent for parent in path.parents if parent in shown | covered), None)
            if not (path.is_symlink() and around in shown - covered):
                words += _show(path, shown)
        elif path.is_dir():
            words += ["--tmpfs", str(path)]
        else:
            words += ["--ro-bind", "/dev/null", str(path)]
    return words


def _show(path: Path, shown: Iterable[Path]) -> list[str]:
    """A link to a program stays a link: Python finds its library by following it."""
    target = path.resolve()
    is_program = path.is_symlink() and target.is_file() and os.access(target, os.X_OK)
    if is_program and any(folder in target.parents for folder in shown):
        return ["--symlink", str(target), str(path)]
    return ["--ro-bind-try", str(path), str(path)]
