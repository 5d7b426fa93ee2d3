"""Issues as trackers export them: GitHub, GitLab, Jira, Linear, Bugzilla, Redmine and their like."""

import re
from collections.abc import Iterator, Mapping
from functools import lru_cache

from hiro_pipeline.inputs.validation import usual_names
from hiro_pipeline.records.ideas import ISSUE_REFERENCE, KINDS, Severity

Fields = Mapping[str, object]
"""By their usual names, such as `is_private` for `isPrivate` and `Is private?`."""

LISTED_UNDER = (
    "ideas",
    "issues",
    "bugs",
    "items",
    "tickets",
    "results",
    "values",
    "data",
    "repository",
    "nodes",
)

_TRACKERS_OWN = re.compile(
    r"number|iid|key|identifier|fields|(html_|web_)?url|labels|state|status|resolution|author|assignees?"
    r"|comments|milestone|state_reason|(created|updated|closed)_(at|on)|closed|is_(open|pinned)"
    r"|reaction_groups|project_(cards|items)|closed_by_pull_requests_references|pull_request"
)
_MARKS_PRIVATE = re.compile(
    r"(.*_)?(confiden[tc]i?[ae]l|priv[aé]|vertraulich|restrict|security|sensitiv|secret|embargo|classifi).*"
    r"|(is_)?(internal|hidden)|(bug_)?groups"
)
_MARKS_PUBLIC = re.compile(r"(.*_)?(visibility|visible(_to)?|view_stat(e|us)|access_level|public)")
_NOTHING = {"", "-", "---", "none", "null", "n/a"}
_NO = {
    "no",
    "n",
    "false",
    "0",
    "0.0",
    "off",
    "nein",
    "non",
    "not confidential",
    "not private",
    "unrestricted",
}
_YES = {"yes", "y", "true", "1", "1.0"}
_PUBLIC = {"public", "everyone", "all", "all users"}
_PRIVATE_LABEL = re.compile(
    r"(.*[:/] ?)?(confidential|private|restricted|sensitive|embargo(ed)?|internal[ -]only)"
)

_ENDED = re.compile(
    r"(closed|resolved|done|fixed|completed?|cancell?ed|rejected|declined|duplicate|invalid|merged|archived"
    r"|released|shipped|solved|obsolete|removed|(won.?t|will not) ?(fix|do)|not planned|works ?for ?me"
    r"|can.?not reproduce|not a bug|geschlossen|erledigt)\b"
)
_OPEN = re.compile(
    r"(re-?)?open(ed)?|new|to ?do|backlog|triage|feedback|assigned|(un)?confirmed|(un)?started|in .*"
)
_ENDED_AT = re.compile(
    r"(closed|resolved|completed|cancell?ed|archived)(_(at|on|date))?(_utc)?|resolution_?date"
)
_CHANGE_REQUEST = {"pull_request", "head_ref_name", "is_draft", "mergeable", "merged_at", "source_branch"}
_CHANGE_REQUEST_URL = re.compile(r"/(pulls?|merge_requests|pull-requests)/\d+/?$")

_SEVERITIES = {
    **dict.fromkeys(("critical", "blocker", "urgent", "highest", "security", "p0"), Severity.CRITICAL),
    **dict.fromkeys(("high", "major", "important", "p1"), Severity.HIGH),
    **dict.fromkeys(("medium", "normal", "moderate", "p2"), Severity.MEDIUM),
    **dict.fromkeys(("low", "minor", "trivial", "lowest", "p3", "p4"), Severity.LOW),
}
_FILLER = {"priority", "prio", "severity", "sev", "impact", "bug", "type", "p", "s"}
_NUMBER = re.compile(r"#?(\d{1,30})(\.0+)?")
_MARK_CHARACTERS = 2000


@lru_cache(maxsize=4096)
def is_a_trackers(key: str) -> bool:
    return key != "private" and any(
        kind.fullmatch(key) for kind in (_TRACKERS_OWN, _MARKS_PRIVATE, _MARKS_PUBLIC)
    )


def is_private(fields: Fields) -> bool:
    """Only a mark that is understood to say otherwise leaves it public."""
    team = fields.get("team")
    marks = [*fields.items(), *([("private", team.get("private"))] if isinstance(team, dict) else [])]
    return any(
        not _words(value) <= harmless for key, value in marks if (harmless := _harmless_under(key))
    ) or any(_PRIVATE_LABEL.fullmatch(label) for label in _labels(fields))


def is_settled(fields: Fields) -> bool:
    """It is closed, or is a pull request: in neither case is there a bug to fix."""
    if any(fields.get(key) is not None for key in _CHANGE_REQUEST) or _CHANGE_REQUEST_URL.search(
        _url(fields)
    ):
        return True
    states = {word for key in ("state", "status", "status_category") for word in _states(fields.get(key))}
    if any(map(_ENDED.match, states)) or _words(fields.get("is_open")) & _NO:
        return True
    # An issue that was reopened may keep the date on which it was closed.
    if any(map(_OPEN.fullmatch, states)) or _words(fields.get("is_open")) & _YES:
        return False
    dates = [value for key, value in fields.items() if _ENDED_AT.fullmatch(key)]
    return any(map(_ENDED.match, _words(fields.get("resolution")))) or any(
        word in _YES or (word not in _NO and re.search(r"\d", word)) for word in _words(dates)
    )


def with_issue_fields(fields: Fields) -> dict[str, object]:
    """Adds the id, the severity and the link that an issue's own fields imply."""
    implied = dict(fields)
    given = _severity(_words(fields.get("severity")))
    ranked = _severity(_words([fields.get("priority"), fields.get("priority_label")]))
    if severity := given or (ranked if "severity" not in fields else None):
        implied["severity"] = severity
    elif "severity" not in fields or any(map(is_a_trackers, fields)):
        # A tracker has severities of its own, such as `enhancement`. In a plain table, an odd one is a slip.
        implied["severity"] = ranked or _severity(_labels(fields)) or Severity.MEDIUM
    # So has it kinds, such as `task`.
    if any(map(is_a_trackers, fields)) and str(fields.get("kind")).strip().lower() not in KINDS:
        implied.pop("kind", None)
    if name := _name(fields):
        implied["id"] = name
    body = fields.get("body", "")
    if isinstance(body, dict) and body.get("type") == "doc":
        implied["body"] = body = "".join(_text_of(body)).strip()
    if (url := _url(fields)) and isinstance(body, str):
        implied["body"] = f"{body.rstrip()}\n\nReported at {url}".lstrip("\n")
    # Only GitHub calls it `number`. Another tracker's number would close a stranger's issue.
    number = _NUMBER.fullmatch(str(fields.get("number"))) if name and not url else None
    if re.fullmatch(ISSUE_REFERENCE, reference := f"#{number[1]}" if number else url):
        implied.setdefault("closes", reference)
    return implied


@lru_cache(maxsize=4096)
def _harmless_under(key: str) -> set[str]:
    """The values under this key that leave an issue public. Empty where the key is no mark."""
    [key] = usual_names([key])
    if _MARKS_PRIVATE.fullmatch(key):
        return _NOTHING | _NO | _PUBLIC
    return _NOTHING | _YES | _PUBLIC if _MARKS_PUBLIC.fullmatch(key) else set()


def _words(value: object) -> set[str]:
    """What a field says, whether it is a text, a list, or an object with a name."""
    match value:
        case list() as parts:
            return {word for part in parts for word in _words(part)}
        case {"name": inner} | {"value": inner} | {"nodes": inner} | {"title": inner} if inner is not None:
            return _words(inner)
        case dict():
            return {"unknown"} if value else set()
    return {
        " ".join(word.lower().split()) for word in re.split("[,;]", str(value).strip()[:_MARK_CHARACTERS])
    }


def _labels(fields: Fields) -> set[str]:
    return _words([fields.get(key) for key in ("labels", "tags", "keywords")])


def _states(state: object) -> set[str]:
    """A state may have any name. Jira, Linear and Redmine also say what kind it is of."""
    match state:
        case {"statusCategory": {"key": kind}} | {"type": kind}:
            return _words("open" if kind == "indeterminate" else kind)
        case {"is_closed": bool(is_closed)}:
            return {"closed" if is_closed else "open"}
    return _words(state)


def _name(fields: Fields) -> str | None:
    """People know an issue by its key or number. An `id` beside one is the tracker's internal one."""
    given = str(fields.get("id", ""))
    is_internal = "html_url" in fields or re.fullmatch(r"|I_.*|MDU6.*|gid:.*|\d{9,}", given)
    for key in ("key", "identifier"):
        if re.fullmatch(r"\w+-\d+", name := str(fields.get(key))):
            return name
    for key in ("iid", "number", "issue_id", "bug_id"):
        if (number := _NUMBER.fullmatch(str(fields.get(key)))) and (is_internal or key == "iid"):
            return f"issue-{number[1]}"
    if not given and fields.get("private") and (number := re.search(r"[/=](\d{1,30})/?$", _url(fields))):
        return f"issue-{number[1]}"
    return None


def _url(fields: Fields) -> str:
    return str(fields.get("html_url") or fields.get("web_url") or fields.get("url") or "")[:_MARK_CHARACTERS]


def _text_of(node: object) -> Iterator[str]:
    """Jira gives a description as a tree of paragraphs and the like."""
    match node:
        case {"text": str(text)}:
            yield text
        case {"content": list(parts)}:
            yield from (text for part in parts for text in _text_of(part))
            yield "\n"
        case {"type": "hardBreak"}:
            yield "\n"


def _severity(labels: set[str]) -> Severity | None:
    """The gravest label that says nothing else: `priority: high` counts, `high-dpi` does not."""
    found = []
    for label in labels:
        words = set(re.findall(r"[a-z0-9]+", label)) - _FILLER
        if words <= _SEVERITIES.keys():
            found += [_SEVERITIES[word] for word in words]
    return max(found, key=lambda severity: severity.weight, default=None)
