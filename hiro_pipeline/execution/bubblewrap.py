"""The bubblewrap command line: an allow-list of mounts, and nothing else."""

import os
import shutil
import subprocess
from collections.abc import Iterable
from functools import cache
from pathlib import Path

ROOM = Path("/hiro")
"""Where a run's folder appears, whichever side it is."""

_SYSTEM = (
    *("/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/nix/store"),
    *("/etc/alternatives", "/etc/ld.so.cache", "/etc/ld.so.conf", "/etc/ld.so.conf.d", "/etc/fonts"),
    *("/etc/passwd", "/etc/group", "/etc/nsswitch.conf", "/etc/hosts", "/etc/resolv.conf"),
    *("/etc/localtime", "/etc/timezone", "/etc/mime.types", "/etc/services", "/etc/protocols"),
    *("/etc/os-release", "/etc/ssl/certs", "/etc/ssl/openssl.cnf", "/etc/pki/tls/certs", "/etc/pki/ca-trust"),
)
_CONFINE = ("--unshare-all", "--cap-drop", "ALL", "--die-with-parent", "--proc", "/proc", "--dev", "/dev")


@cache
def why_unusable() -> str | None:
    """Being installed is not enough: containers often forbid the namespaces that it needs."""
    if not shutil.which("bwrap"):
        return "bwrap is not installed"
    mounts = [word for path in _SYSTEM for word in ("--ro-bind-try", path, path)]
    trial = subprocess.run(["bwrap", *_CONFINE, *mounts, "true"], capture_output=True, text=True, check=False)
    return None if trial.returncode == 0 else trial.stderr.strip() or "bwrap does not start"


def confine(room: Path, readable: Iterable[Path], hidden: Iterable[Path], *, network: bool) -> list[str]:
    """The words to put before a command. `hidden` paths are covered where a mount would show them."""
    shown = {*map(Path, _SYSTEM), *readable}
    covered = {
        mount / path.relative_to(mount.resolve())
        for path in hidden
        for mount in shown
        if path.exists() and path.is_relative_to(mount.resolve())
    }
    words = [shutil.which("bwrap") or "bwrap", *_CONFINE, *(["--share-net"] if network else [])]
    words += ["--bind", str(room), str(ROOM), "--bind", str(room / "tmp"), "/tmp"]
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
    return [*words, "--remount-ro", "/", "--chdir", str(ROOM / "tree"), "--"]


def _show(path: Path, shown: Iterable[Path]) -> list[str]:
    """A link to a program stays a link: Python finds its library by following it."""
    target = path.resolve()
    is_program = path.is_symlink() and target.is_file() and os.access(target, os.X_OK)
    if is_program and any(folder in target.parents for folder in shown):
        return ["--symlink", str(target), str(path)]
    return ["--ro-bind-try", str(path), str(path)]
