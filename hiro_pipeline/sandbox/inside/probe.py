"""Describe this interpreter, as one line of JSON."""

from __future__ import annotations

import compileall
import json
import os
import sys
from contextlib import suppress
from importlib import import_module
from pathlib import Path
from zlib import crc32


def pytest_major_version() -> int | None:
    """The inner package tells it, and imports in a fraction of the time."""
    try:
        return int(import_module("_pytest").__version__.partition(".")[0])
    except (ImportError, ValueError):
        return None


def cache_bytecode(packages: list[Path]) -> None:
    """The sandbox cannot write any, so each child would compile pytest, its plugins and our own anew."""
    here = Path(__file__).parent
    compileall.compile_dir(here, quiet=2)
    with suppress(Exception):
        installed = repr([(package, package.stat().st_mtime) for package in packages])
        note = here / "__pycache__" / f"{crc32(installed.encode())}.warm"
        if not note.exists():
            options = ["--version", "--version", "--noconftest", "-c", os.devnull, "-p", "no:cacheprovider"]
            import_module("pytest").main(options)
            note.touch()


def link_targets(path: Path) -> list[Path]:
    """Each link in the executable's chain, alone, and the installation where the chain ends."""
    if not path.is_symlink():
        return [path.resolve().parent.parent]
    return [path, *link_targets(Path(os.path.normpath(path.parent.resolve() / path.readlink())))]


if __name__ == "__main__":
    folders = [sys.prefix, sys.base_prefix, *map(str, link_targets(Path(sys.executable))), *sys.path]
    packages = sorted(file for folder in sys.path for file in Path(folder).glob("*.*-info"))
    cache_bytecode(packages)
    description = {
        "executable": sys.executable,
        "version": sys.version_info[:3],
        "pytest": pytest_major_version(),
        "folders": [name for name in dict.fromkeys(folders) if name not in ("", "/") and Path(name).exists()],
        "packages": sorted({package.name for package in packages}),
    }
    print("\n" + json.dumps(description))
