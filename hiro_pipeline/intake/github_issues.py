"""Issues as `gh issue list --json` prints them, and as trackers export them."""

import re
from collections.abc import Mapping

from hiro_pipeline.domain.ideas import Severity

ISSUE_FIELDS = frozenset(
    {
        *("number", "url", "labels", "state", "stateReason", "author", "assignees", "comments", "milestone"),
        *("createdAt", "updatedAt", "closedAt", "closed", "isPinned", "reactionGroups"),
        *("projectCards", "projectItems", "closedByPullRequestsReferences"),
    }
)

_SEVERITIES = {
    **dict.fromkeys(("critical", "blocker", "urgent", "highest", "security", "p0"), Severity.CRITICAL),
    **dict.fromkeys(("high", "major", "important", "p1"), Severity.HIGH),
    **dict.fromkeys(("medium", "normal", "moderate", "p2"), Severity.MEDIUM),
    **dict.fromkeys(("low", "minor", "trivial", "lowest", "p3", "p4"), Severity.LOW),
}
_NUMBER = re.compile(r"#?(\d+)(\.0+)?")
_FILLER = {"priority", "prio", "severity", "sev", "impact", "bug", "type", "p", "s"}


def with_issue_fields(fields: Mapping[str, object]) -> dict[str, object]:
    """Adds the id, the severity and the link that an issue's own fields imply."""
    implied = dict(fields)
    if severity := _severity(fields.get("priority")) or _severity(fields.get("labels")):
        implied.setdefault("severity", severity)
    # An issue's `id` is GitHub's internal one; people know it by its number.
    number = _NUMBER.fullmatch(str(fields.get("number")))
    if number and re.fullmatch(r"|I_.*|MDU6.*|\d{9,}", str(fields.get("id", ""))):
        implied["id"] = f"issue-{number[1]}"
    body, url = fields.get("body", ""), fields.get("html_url") or fields.get("url")
    if url and isinstance(body, str):
        implied["body"] = f"{body.rstrip()}\n\nReported at {url}".lstrip("\n")
    return implied


def _severity(labels: object) -> Severity | None:
    """The gravest label that says nothing else: `priority: high` counts, `high-dpi` does not."""
    found = []
    for label in labels if isinstance(labels, list) else re.split(r"[,;]", str(labels or "")):
        text = str(label.get("name") if isinstance(label, dict) else label)
        words = set(re.findall(r"[a-z0-9]+", text.lower())) - _FILLER
        if words <= _SEVERITIES.keys():
            found += [_SEVERITIES[word] for word in words]
    return max(found, key=lambda severity: severity.weight, default=None)
