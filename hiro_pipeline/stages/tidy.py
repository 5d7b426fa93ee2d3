"""Clearing away what crashes and old revisions leave behind. Evidence is never touched."""

import shutil
import time
from contextlib import suppress

from hiro_pipeline.execution.scratch import sweep
from hiro_pipeline.stages.harness import Harness

_LEFTOVERS = ("baselines/*", ".draft-*", "*/.draft-*", "leases/*", "permits/*", "published/*", "inbox/done/*")
_KEPT_SECONDS = 7 * 86_400


def tidy(harness: Harness) -> None:
    sweep()
    for path in [path for pattern in _LEFTOVERS for path in harness.home.glob(pattern)]:
        with suppress(OSError):
            if time.time() - path.stat().st_mtime > _KEPT_SECONDS:
                shutil.rmtree(path) if path.is_dir() else path.unlink()
