"""Describe this interpreter, as one line of JSON."""

from __future__ import annotations

import json
import os
import sys
from contextlib import suppress
from pathlib import Path


def pytest_major_version() -> int | None:
    try:
        import pytest
    except ImportError:
        return None
    # Loading its plugins here lets Python cache their bytecode, which the sandbox cannot write.
    with suppress(Exception):
        pytest.main(["--version", "--version", "--noconftest", "-c", os.devnull, "-p", "no:cacheprovider"])
    return int(pytest.__version__.partition(".")[0])


def link_targets(path: Path) -> list[Path]:
    """Each installation that the executable's chain of links passes through."""
    if not path.is_symlink():
        return [path.resolve().parent.parent]
    return [path.parent.parent, *link_targets(path.parent / path.readlink())]


if __name__ == "__main__":
    folders = [sys.prefix, sys.base_prefix, *map(str, link_targets(Path(sys.executable))), *sys.path]
    description = {
        "executable": sys.executable,
        "version": sys.version_info[:3],
        "pytest": pytest_major_version(),
        "folders": [name for name in dict.fromkeys(folders) if name not in ("", "/") and Path(name).exists()],
        "packages": sorted({file.name for folder in sys.path for file in Path(folder).glob("*.*-info")}),
    }
    print("\n" + json.dumps(description))
