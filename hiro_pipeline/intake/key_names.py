"""The names that people and trackers give to an idea's keys."""

import re
from collections.abc import Sequence

_OTHER_NAMES = {
    **dict.fromkeys(("summary", "subject", "short_desc"), "title"),
    "description": "body",
    "issue_key": "id",
    "bug_status": "status",
    "bug_severity": "severity",
}
_LONGEST = 200


def usual_names(written: Sequence[str]) -> list[str]:
    """`Patch file` and `patchFile` are `patch_file`, and `Summary` is `title` unless there is a title too."""
    names = ["number" if name.strip() == "#" else _in_snake_case(name[:_LONGEST]) for name in written]
    present = set(names)
    return [name if _OTHER_NAMES.get(name) in present else _OTHER_NAMES.get(name, name) for name in names]


def _in_snake_case(name: str) -> str:
    apart = re.sub(r"(?<=[a-z]{2})(?=[A-Z][a-z])", " ", name)
    return "_".join(re.findall(r"[^\W_]+", apart.lower()))
