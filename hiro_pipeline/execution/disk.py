"""Asking beforehand whether there is room: a full disk cannot record that it is full."""

import shutil
from pathlib import Path

_MARGIN_BYTES = 16 * 2**20


def why_no_room(folder: Path) -> str | None:
    is_full = shutil.disk_usage(folder).free < _MARGIN_BYTES
    return f"the disk that holds {folder} is full" if is_full else None
