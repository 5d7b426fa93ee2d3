"""The names that people and trackers give to an idea's keys."""

import re
from collections.abc import Sequence

_OTHER_NAMES = {"summary": "title", "subject": "title", "description": "body", "issue_key": "id"}


def usual_names(written: Sequence[str]) -> list[str]:
    """`Patch file` is `patch_file`, and `Summary` is `title` unless there is a title too."""
    names = ["_".join(re.findall(r"[^\W_]+", name.lower())) for name in written]
    present = set(names)
    return [name if _OTHER_NAMES.get(name) in present else _OTHER_NAMES.get(name, name) for name in names]
