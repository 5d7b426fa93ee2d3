"""Evidence as Markdown, for pull requests and the Dagster UI. Outside text stays text."""

import re
from collections.abc import Iterable

from hiro_pipeline.domain.text import clip, one_line, printable
from hiro_pipeline.domain.verdicts import GateResult, Outcome

_DIFF_CHARACTERS = 50_000
_MARKS: dict[str, str] = {Outcome.PASS: "✅", Outcome.FAIL: "❌", Outcome.NOT_CONFIGURED: "⚪"}
_MARKUP = re.compile(r"[\\`*_\[\]<>|#~&!$]")
# Code cannot hold a backtick, nor in a table a bar.
_WORD_OR_MARK = re.compile(r"[^\s`|\\]+|[`|\\]")
_LIVE = re.compile(r"@\S|[#!&%$~][\w\"]|:/|(?i:www\.|gh-\d)|[A-Z][A-Z\d_]-\d|(?<!:):[\w+-]+:(?!:)")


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


def diff_block(diff: str) -> str:
    return fenced(clip(diff, _DIFF_CHARACTERS), "diff")


def evidence_page(heading: str, gates: Iterable[GateResult], diff: str = "") -> str:
    gates = list(gates)
    details = [f"`{gate.name}`:\n\n{fenced(gate.detail)}" for gate in gates if gate.detail and not gate.clear]
    return (
        "\n\n".join(
            [
                f"## {escaped(heading)}",
                *([gate_table(gates)] if gates else []),
                *details,
                *([diff_block(diff)] if diff else []),
            ]
        )
        + "\n"
    )
