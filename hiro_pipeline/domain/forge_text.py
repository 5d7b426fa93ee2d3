"""Outside words in a commit message. Forges, trackers and CI read commands there, and nothing escapes one."""

import re
import unicodedata

from hiro_pipeline.domain.text import clip, one_line

_ADDRESS_OF_AN_ITEM = (
    r"/(?:-/)?(issues?|pulls?|pull-requests|merge_requests|work_items|epics|discussions|browse)/"
)
_NO_ISSUE_KEY = r"(?!(?:UTF|SHA|ISO|CVE|RFC|PEP)-)"

_REWORDINGS = [
    (re.compile(pattern), plain)
    for pattern, plain in (
        # References. A closing keyword does nothing without one.
        (r"(?i)\b(?:https?://|www\.)+", ""),
        (rf"(?i){_ADDRESS_OF_AN_ITEM}", r" \1 "),
        (r"(?<=\w)[#!]+(?=\d)", " no. "),
        (r"[#!]+(?=\d)", "no. "),
        (r"&(?=\d)", "& "),
        (rf"(?<![A-Za-z\d]){_NO_ISSUE_KEY}([A-Z][A-Z\d_]+|(?i:gh))-(?=\d)", r"\1 "),
        # Jira's commands, and mentions. An email address is neither.
        (r"#(?=\w)", "# "),
        (r"(?<![A-Za-z\d])@(?=[\w\"])", "(at)"),
        # Directives to CI.
        (r"(?i)\[(?=[^\[\]]*(?:skip|(?<![a-z])(?:no)?ci(?![a-z])))([^\[\]]*)\]", r"(\1)"),
        (r"(?i)\**NO_CI\**", "NO CI"),
        # What git reads as the end of a message, or as an order to `rebase --autosquash`.
        (r"-{3,}|--(?= ?(?:>8|8<|>%|%<))", "—"),
        (r">8|8<|>%|%<", lambda found: " ".join(found[0])),
        (r"(?i)\b(fixup|squash|amend)!", r"\1"),
        # Trailers, which forges look for in any line.
        (
            r"(?i)\b(?:[a-z]+(?:-[a-z]+)*-(?:by|as|id|to|checks)|hiro(?:-[a-z]+)+)(?= ?:)",
            lambda found: found[0].replace("-", " "),
        ),
    )
]


def inert(text: str, limit: int) -> str:
    """One line that reads much the same, and commands nothing unless a line is begun with part of it."""
    visible = "".join(character for character in text if unicodedata.category(character) != "Cf")
    line = clip(one_line(visible), limit)
    # One rewording may uncover another, as in `[a [skip] skip ci]`.
    while (reworded := _reworded(line)) != line:
        line = reworded
    return line


def _reworded(line: str) -> str:
    for pattern, plain in _REWORDINGS:
        line = pattern.sub(plain, line)
    return line
