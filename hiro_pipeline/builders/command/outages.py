"""Telling from an agent's last words that it could not use its model, which is no fault of the idea."""

import re

from hiro_pipeline.records.text import clip, one_line
from hiro_pipeline.sandbox.children import Child

_CAUSE = re.compile(
    r"(usage|rate|weekly|session|spend(ing)?)[ _-]?limit|hit your \w* ?limit|too many requests|quota"
    r"|credit balance|insufficient credits|overloaded|high demand|service ?unavailable|bad ?gateway"
    r"|internal ?server ?error|(error|status|http|code|rejected)\W{1,3}(40[124]|429|50[0234]|529)\b"
    r"|connection ?(error|refused|reset|dropped|lost|closed|failed)|(unable to|could not|cannot) connect"
    r"|\bE(CONN[A-Z]+|NOTFOUND|TIMEDOUT)\b|stream disconnected|error sending request|request timed out"
    r"|authenticat(e|ion)|unauthorized|invalid api key|litellm\.(timeout|notfounderror)",
    re.IGNORECASE,
)
# How agents and their client libraries begin a fault of their own.
_OWN_FAULT = re.compile(
    r"(API Error|ERROR|Error): |(litellm|openai|anthropic)\.\w+: |The API provider|You(.ve| have) hit your"
)
_FILE_NAME = re.compile(r"\S+\.(py|pyi|md|rst|txt|toml|html|sql)\b\S*")
_TEST_REPORT = re.compile(r"(FAILED|ERROR|E) |.*\.py::")
# aider follows an error with advice, and with a question for each address in it.
_LINES_WITH_ADVICE, _LAST_LINES = 8, 2


def complaint_of(child: Child, prompt: str, *, has_edits: bool) -> str | None:
    """The bug itself may be about limits or connections, so only the end counts, and no echo of the task."""
    lines = [line.strip() for line in child.output.splitlines() if line.strip()][-_LINES_WITH_ADVICE:]
    has_failed = bool(child.exit_code) or child.timed_out
    for back, line in enumerate(reversed(lines)):
        # After work that ended well, a bare "Error:" is more likely the target's own, as the agent ran it.
        is_the_targets = has_edits and not has_failed and line.lower().startswith("error: ")
        is_its_own = (_OWN_FAULT.match(line) and not is_the_targets) or (has_failed and back < _LAST_LINES)
        if (
            is_its_own
            and _CAUSE.search(_FILE_NAME.sub("", line))
            and line not in prompt
            and not _TEST_REPORT.match(line)
        ):
            return clip(one_line(line), 300)
    return None
