"""Evidence as Markdown, for pull requests and the Dagster UI. Outside text stays text."""

import re
from collections.abc import Iterable

from hiro_pipeline.domain.text import clip, one_line, printable
from hiro_pipeline.domain.verdicts import GateResult, Outcome

_DIFF_CHARACTERS = 50_000
_MARKS = {Outcome.PASS: "✅", Outcome.FAIL: "❌", Outcome.NOT_CONFIGURED: "⚪"}


def escaped(text: str) -> str:
    # The joiner keeps a forge from turning @name into a notification.
    return re.sub(r"([\\`*_\[\]<>|#~&!$])", r"\\\1", one_line(text)).replace("@", "@\u2060")


def fenced(text: str, language: str = "") -> str:
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{fence}{language}\n{printable(text).rstrip()}\n{fence}"


def gate_table(gates: Iterable[GateResult]) -> str:
    rows = [
        f"| `{gate.name}` | {_MARKS.get(gate.outcome, '⚠️')} {gate.outcome} | {escaped(gate.reason)} |"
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
