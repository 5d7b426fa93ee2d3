"""Telling an agent's patch from the logs, caches and scratch files that it leaves beside it."""

from collections.abc import Mapping
from pathlib import Path

from pathspec import GitIgnoreSpec

from hiro_pipeline.records.layout import Layout, Role
from hiro_pipeline.sandbox.folders import files_in

_LITTER = GitIgnoreSpec.from_lines(
    [
        *(".*", "!/.hiro/", "!/.github/", "__pycache__/", "*.pyc", "*.egg-info/", "/venv/", "node_modules/"),
        *("*.log", "*.orig", "*.rej", "*.bak", "*.tmp", "*~", "*.traj.json", "*.lock"),
        *("/build/", "/dist/", "/htmlcov/"),
    ]
)


def snapshot(folder: Path) -> dict[str, int]:
    """When each file was last touched in any way."""
    return {path: (folder / path).lstat().st_ctime_ns for path in files_in(folder)}


def sweep(folder: Path, before: Mapping[str, int], layout: Layout) -> list[str]:
    """Remove and name the new files that are no part of a patch. Old files are left to the gates."""
    strays = [path for path in files_in(folder) if path not in before and _is_stray(path, layout)]
    for path in strays:
        (folder / path).unlink()
    return strays


def _is_stray(path: str, layout: Layout) -> bool:
    # Notes and scripts to reproduce the bug go in the root. A file put further in is meant to stay.
    is_scratch = "/" not in path and layout.role(path) in (Role.OUTSIDE, Role.PROSE)
    return is_scratch or _LITTER.match_file(path)
