"""Where a target's state is kept."""

import json
import os
from collections.abc import Callable
from pathlib import Path

from platformdirs import user_state_path

from hiro_pipeline.domain.errors import InputError, Outage
from hiro_pipeline.domain.record import sha256
from hiro_pipeline.ledger.files import write_whole
from hiro_pipeline.ledger.locks import locked


def state_folder(root: Path, first_commit: Callable[[], str]) -> Path:
    """`HIRO_HOME` belongs to the first target that uses it. Any other gets a folder inside it."""
    own_name = f"{root.name}-{sha256(os.fsencode(root))[:8]}"
    if not (named := os.environ.get("HIRO_HOME")):
        return user_state_path("hiro-pipeline") / own_name
    home = Path(named).expanduser().resolve()
    if home.is_relative_to(root):
        raise InputError(f"HIRO_HOME ({home}) is inside the repository; state must be kept outside it")
    other = home / "targets" / own_name
    try:
        return home if not other.exists() and _claim(home, root, first_commit) else other
    except (NotADirectoryError, FileExistsError, PermissionError) as error:
        raise InputError(
            f"HIRO_HOME ({home}) is not a folder that can be written: {error.strerror}"
        ) from None
    except OSError as error:
        raise Outage(f"cannot write in {home}: {error.strerror}") from None


def _claim(home: Path, root: Path, first_commit: Callable[[], str]) -> bool:
    deed = home / "target"
    with locked(home / "target.lock"):
        owner, history = json.loads(deed.read_bytes()) if deed.exists() else (None, None)
        if owner == str(root):
            return True
        has_moved_here = owner is not None and not Path(owner).exists() and history == first_commit()
        if owner is None or has_moved_here:
            write_whole(deed, json.dumps([str(root), first_commit()]).encode())
        return owner is None or has_moved_here
