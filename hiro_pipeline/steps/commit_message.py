"""The messages of the commits that Hiro puts on a branch."""

import re
import textwrap

from hiro_pipeline.gates.rulings import redacted
from hiro_pipeline.lifecycle.idea_state import CandidateProgress, IdeaState
from hiro_pipeline.records.ideas import Idea, slug
from hiro_pipeline.records.markup import inert
from hiro_pipeline.records.packets import Evidence
from hiro_pipeline.records.privacy import WITHHELD
from hiro_pipeline.records.verdicts import CAUSAL_TRIAL, Outcome

_WORTH_TELLING = ("contrast", "regression", "held_out_score", "superiority", CAUSAL_TRIAL)
_TITLE_CHARACTERS, _PARAGRAPH_CHARACTERS = 500, 1200

PRIVATE_TITLE = "Address a private report"


def commit_message(idea: Idea, progress: CandidateProgress, evidence: Evidence) -> str:
    assert evidence.candidate and evidence.report
    story = () if idea.private else (idea.body, evidence.candidate.summary)
    findings = [
        f"{gate.name.replace('_', ' ').capitalize()}: {gate.reason}"
        for gate in redacted(evidence.gates, private=idea.private)
        if gate.reason != WITHHELD
        and ((gate.name in _WORTH_TELLING and gate.outcome is Outcome.PASS) or not gate.clear)
    ]
    trailers = [
        *_id_trailer("Hiro-Idea", idea),
        f"Hiro-Candidate: {progress.candidate}",
        f"Hiro-Report: {progress.report}",
        *(f"Hiro-Canary-Receipt: {receipt}" for receipt in progress.receipts),
    ]
    paragraphs = [
        _subject(idea),
        # As quotations, so that no line begins with an outsider's word.
        *(_wrapped(text, "> ", "> ") for text in story),
        "\n".join(_wrapped(line, "- ", "  ") for line in findings),
        "\n".join(trailers),
    ]
    return "\n\n".join(filter(None, paragraphs))


def revert_message(idea: IdeaState) -> str:
    title = PRIVATE_TITLE if idea.private else inert(idea.title, _TITLE_CHARACTERS)
    paragraphs = [f'Revert "{title}"', f"This reverts commit {idea.progress.commit}."]
    return "\n\n".join([*paragraphs, *_id_trailer("Hiro-Reverts", idea)])


def _id_trailer(name: str, idea: Idea | IdeaState) -> list[str]:
    """An idea that was public at first may have been named after its title."""
    tells_the_title = idea.private and idea.id.startswith(slug(idea.title) or " ")
    return [] if tells_the_title else [f"{name}: {idea.id}"]


def _subject(idea: Idea) -> str:
    if idea.private:
        return PRIVATE_TITLE
    title = inert(idea.title, _TITLE_CHARACTERS)
    if idea.evidence == "targeted":
        return title if re.match(r"(?i)fix(e[sd])?\b", title) else f"Fix: {title}"
    return title if title[:1].isalnum() else f"Improve: {title}"


def _wrapped(text: str, first: str, later: str) -> str:
    # GitLab takes a line that begins with a slash for an action, so no line is broken before one.
    glued = inert(text, _PARAGRAPH_CHARACTERS).replace(" /", "\0/")
    lines = textwrap.fill(
        glued,
        72,
        initial_indent=first,
        subsequent_indent=later,
        break_long_words=False,
        break_on_hyphens=False,
    )
    return lines.replace("\0", " ")
