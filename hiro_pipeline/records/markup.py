"""Keeping outside text plain text, in Markdown and in commit messages, where forges read commands."""

import re
import unicodedata
from collections.abc import Iterable

from hiro_pipeline.records.text import clip, one_line, printable
from hiro_pipeline.records.verdicts import BehaviourChange, GateResult, Outcome, differences_in

_DIFF_CHARACTERS = 50_000
_MARKS: dict[str, str] = {Outcome.PASS: "✅", Outcome.FAIL: "❌", Outcome.NOT_CONFIGURED: "⚪"}
_MARKUP = re.compile(r"[\\`*_\[\]<>|#~&!$]")
# Code cannot hold a backtick, nor in a table a bar.
_WORD_OR_MARK = re.compile(r"[^\s`|\\]+|[`|\\]")
_LIVE = re.compile(r"@\S|[#!&%$~][\w\"]|:/|(?i:www\.|gh-\d)|[A-Z][A-Z\d_]-\d|(?<!:):[\w+-]+:(?!:)")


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


def escaped(text: str) -> str:
    """A forge finds mentions, references and links after it has undone the backslashes, but never in code."""
    return _WORD_OR_MARK.sub(_as_text, one_line(text))


def _as_text(found: re.Match[str]) -> str:
    return f"`{found[0]}`" if _LIVE.search(found[0]) else _MARKUP.sub(r"\\\g<0>", found[0])


def fenced(text: str, language: str = "") -> str:
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{fence}{language}\n{printable(text).rstrip()}\n{fence}"


def gate_table(gates: Iterable[GateResult]) -> str:
    rows = [
        f"| `{gate.name}` | {_MARKS.get(gate.label, '⚠️')} {gate.label} | {escaped(gate.reason)} |"
        for gate in gates
    ]
    return "\n".join(["| Gate | Outcome | Reason |", "|---|---|---|", *rows])


def difference_list(differences: Iterable[BehaviourChange]) -> str:
    return "\n\n".join(
        f"Difference {number}{' (held)' * one.holds}:\n\n{fenced(one.as_code(), 'python')}"
        for number, one in enumerate(differences, 1)
    )


def diff_block(diff: str) -> str:
    return fenced(clip(diff, _DIFF_CHARACTERS), "diff")


def evidence_page(heading: str, gates: Iterable[GateResult], diff: str = "") -> str:
    gates = list(gates)
    details = [f"`{gate.name}`:\n\n{fenced(gate.shown_detail)}" for gate in gates if gate.shown_detail]
    if differences := differences_in(gates):
        details += ["### What else changed", difference_list(differences)]
    table = ["### Gates", gate_table(gates)] if gates else []
    parts = [f"## {escaped(heading)}", *details, *table, *([diff_block(diff)] if diff else [])]
    return "\n\n".join(parts) + "\n"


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
