"""The messages of the commits that Hiro puts on a branch."""

import re
import textwrap

from hiro_pipeline.gates.rulings import redacted
from hiro_pipeline.lifecycle.idea_state import IdeaState
from hiro_pipeline.records.ideas import Idea, slug
from hiro_pipeline.records.markup import inert
from hiro_pipeline.records.packets import Evidence
from hiro_pipeline.records.privacy import WITHHELD
from hiro_pipeline.records.text import one_line
from hiro_pipeline.records.verdicts import CAUSAL_TRIAL, NEEDS_APPROVAL, GateResult, Outcome

_WORTH_TELLING = ("contrast", "regression", "held_out_score", "superiority", CAUSAL_TRIAL)
_SUBJECT_LENGTHS, _TRAILER_CHARACTERS = range(10, 73), 160
_TITLE_CHARACTERS, _PARAGRAPH_CHARACTERS = 500, 500

PRIVATE_TITLE = "Address a private report"


def commit_message(idea: Idea, state: IdeaState, evidence: Evidence) -> str:
    """A subject that says what changed, the cause in a few lines, and the evidence in trailers."""
    progress, amendment = state.progress, state.amendment
    trailers = [
        *_id_trailer("Hiro-Idea", idea),
        *(
            _trailer(gate)
            for gate in redacted(evidence.gates, private=idea.private)
            if gate.reason != WITHHELD
            and (gate.holds or (gate.name in _WORTH_TELLING and gate.outcome is Outcome.PASS))
        ),
        f"Hiro-Candidate: {progress.candidate}",
        f"Hiro-Report: {progress.report}",
        *(f"Hiro-Canary-Receipt: {receipt}" for receipt in progress.receipts),
        *(["Hiro-Amended: a person wrote this version"] if amendment.patch_event else []),
        *([f"Co-authored-by: {one_line(amendment.author)}"] if amendment.author else []),
    ]
    closes = f"Closes {idea.closes}" if idea.closes and not idea.private else ""
    return "\n\n".join(
        filter(None, [amendment.message or _explanation(idea, evidence), closes, "\n".join(trailers)])
    )


def _trailer(gate: GateResult) -> str:
    name = "Held" if gate.holds else gate.name.replace("_", "-").title()
    return f"Hiro-{name}: {inert(gate.reason.removesuffix(NEEDS_APPROVAL), _TRAILER_CHARACTERS)}"


def _explanation(idea: Idea, evidence: Evidence) -> str:
    assert evidence.candidate
    if idea.private:
        return PRIVATE_TITLE
    summary = "" if evidence.candidate.summary == idea.title else inert(evidence.candidate.summary, 2000)
    subject, _, cause = summary.removesuffix(".").partition(". ")
    if subject[:1].isupper() and len(subject) in _SUBJECT_LENGTHS:
        story = [
            subject,
            _wrapped(f"{cause}." if cause else "", ""),
            _wrapped(f"Reported as: {idea.title}", ""),
        ]
    else:
        story = [_subject(idea), _wrapped(summary, "")]
    # Where nobody has given the cause, the report stands in, quoted so that it begins no line.
    return "\n\n".join(filter(None, [*story, "" if cause else _wrapped(idea.body, "> ")]))


def revert_message(idea: IdeaState) -> str:
    title = PRIVATE_TITLE if idea.private else inert(idea.title, _TITLE_CHARACTERS)
    paragraphs = [f'Revert "{title}"', f"This reverts commit {idea.progress.commit}."]
    return "\n\n".join([*paragraphs, *_id_trailer("Hiro-Reverts", idea)])


def _id_trailer(name: str, idea: Idea | IdeaState) -> list[str]:
    """An idea that was public at first may have been named after its title."""
    tells_the_title = idea.private and idea.id.startswith(slug(idea.title) or " ")
    return [] if tells_the_title else [f"{name}: {idea.id}"]


def _subject(idea: Idea) -> str:
    title = inert(idea.title, _TITLE_CHARACTERS)
    if idea.kind != "fix":
        return f"{idea.kind.capitalize()}: {title}"
    if idea.evidence == "targeted":
        return title if re.match(r"(?i)fix(e[sd])?\b", title) else f"Fix: {title}"
    return title if title[:1].isalnum() else f"Improve: {title}"


def _wrapped(text: str, indent: str) -> str:
    # GitLab takes a line that begins with a slash for an action, so no line is broken before one.
    glued = inert(text, _PARAGRAPH_CHARACTERS).replace(" /", "\0/")
    indent = "> " if glued.startswith("/") else indent
    lines = textwrap.fill(
        glued,
        72,
        initial_indent=indent,
        subsequent_indent=indent,
        break_long_words=False,
        break_on_hyphens=False,
    )
    return lines.replace("\0", " ")
