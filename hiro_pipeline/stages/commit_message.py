"""The message of a promoted commit."""

import textwrap

from hiro_pipeline.domain.ideas import Idea
from hiro_pipeline.domain.privacy import WITHHELD, discreet
from hiro_pipeline.domain.standing import Work
from hiro_pipeline.domain.text import clip, one_line
from hiro_pipeline.domain.verdicts import Gate, Outcome
from hiro_pipeline.gates.lineage import Dossier

_WORTH_TELLING = (Gate.CONTRAST, Gate.REGRESSION, Gate.HELD_OUT_SCORE, Gate.SUPERIORITY, Gate.CAUSAL_TRIAL)


def commit_message(idea: Idea, work: Work, dossier: Dossier) -> str:
    assert dossier.candidate and dossier.report
    story = (
        []
        if idea.private
        else [clip(one_line(text), 1200) for text in (idea.body, dossier.candidate.summary)]
    )
    evidence = [
        f"{gate.name.replace('_', ' ').capitalize()}: {one_line(gate.reason)}"
        for gate in discreet(dossier.gates, private=idea.private)
        if gate.reason != WITHHELD
        and ((gate.name in _WORTH_TELLING and gate.outcome is Outcome.PASS) or not gate.clear)
    ]
    trailers = [
        f"Hiro-Idea: {idea.id}",
        f"Hiro-Candidate: {work.candidate}",
        f"Hiro-Report: {work.report}",
        *(f"Hiro-Canary-Receipt: {receipt}" for receipt in work.receipts),
    ]
    paragraphs = [
        idea.title
        if idea.title.lower().startswith("fix") or idea.evidence != "targeted"
        else f"Fix: {idea.title}",
        *map(_wrapped, story),
        "\n".join(_wrapped(f"- {line}", "  ") for line in evidence),
        "\n".join(trailers),
    ]
    return "\n\n".join(filter(None, paragraphs))


def _wrapped(text: str, indent: str = "") -> str:
    return textwrap.fill(text, 72, subsequent_indent=indent, break_long_words=False, break_on_hyphens=False)
