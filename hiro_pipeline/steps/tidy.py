"""Clearing away what crashes and old revisions leave behind. Evidence is never touched."""

import shutil
import time
from contextlib import suppress

from hiro_pipeline.project import Project
from hiro_pipeline.sandbox.folders import sweep

_LEFTOVERS = ("baselines/*", ".draft-*", "*/.draft-*", "leases/*", "permits/*", "published/*", "inbox/done/*")
_KEPT_SECONDS = 7 * 86_400


def tidy(project: Project) -> None:
    sweep()
    for path in [path for pattern in _LEFTOVERS for path in project.home.glob(pattern)]:
        with suppress(OSError):
            if time.time() - path.stat().st_mtime > _KEPT_SECONDS:
                shutil.rmtree(path) if path.is_dir() else path.unlink()
