"""Why an idea stands as it does, in one sentence, and what a person can do about it."""

from hiro_pipeline.lifecycle.events import Duty, State
from hiro_pipeline.lifecycle.idea_state import IdeaState
from hiro_pipeline.records.building import Failure
from hiro_pipeline.records.verdicts import Category, Obstacle
from hiro_pipeline.records.wording import capitalised, plain

_LONGER = "Raise the builder's limits in hiro.toml, or narrow the report."
_BY_CAUSE: dict[Obstacle | Category | None, str] = {
    Obstacle.CONTEXT_OVERFLOW: _LONGER,
    Obstacle.CUT_OFF: _LONGER,
    Obstacle.BUILDER_TIMEOUT: _LONGER,
    Obstacle.BUILDER_FAILED: "Run `hiro doctor` to check the builder, then retry it.",
    Obstacle.GAVE_UP: "Amend it with a patch of your own, or name a stronger builder in hiro.toml.",
    Obstacle.PATCH_APPLICATION: "Amend it with a patch that is made from the branch as it is now.",
    Obstacle.SCOPE: "Amend it with a narrower patch, or widen `target.editable` and retry it.",
    Obstacle.NO_CONTRAST: "Amend it with a test that fails without the fix.",
    Obstacle.HOLLOW_PROOF: "Amend it with a general fix, and a test of what the code does.",
    Obstacle.CHANGED_BEHAVIOUR: "Amend it, or edit its kind if the change is meant.",
    Obstacle.NO_EVIDENCE: "Run `hiro doctor` to check the tests, then retry it.",
    Category.INFRASTRUCTURE_BLOCKED: "Run `hiro doctor` to find the fault, then retry it.",
    Category.EVALUATION_REJECTION: "Leave it, or amend it with a patch that loses no case.",
    Category.SAFETY_REJECTION: "Leave it, or amend it with a patch that does without that.",
    Category.HYPOTHESIS_DISPROVEN: "Leave it, or report it again with a case that fails.",
    Category.OPERATOR_REJECTION: "Retry it if you change your mind.",
    Category.ROLLED_BACK: "Its bug is back, and stays until you retry it.",
}


def explanation(idea: IdeaState, reason: str) -> str:
    """The reason names the gate that stopped a patch. This says what that means."""
    if idea.question or (failure := _decisive(idea, reason)) is None:
        return reason
    cause, finding = plain(failure.obstacle or failure.category), failure.reason.rstrip(".")
    said = cause if idea.private else finding if finding.startswith(cause) else f"{cause}: {finding}"
    return f"{capitalised(said)}."


def next_step(idea: IdeaState) -> str:
    """Empty where nothing is asked of a person."""
    if idea.state is State.AWAITING_APPROVAL and not idea.approved:
        return "Read its diff, then approve or reject it."
    if idea.state not in (State.ARTIFACT_BLOCKED, State.REJECTED, State.ROLLED_BACK):
        return ""
    if idea.question:
        return "Retry it with your answer as the note, or reject it."
    failure = _decisive(idea, idea.reason)
    otherwise = "Retry it with a note, or amend it" if idea.reported.buildable else "Amend it"
    return _BY_CAUSE.get(
        (failure and failure.obstacle) or idea.category, f"{otherwise} with a patch of your own."
    )


def label(idea: IdeaState) -> str:
    """Its state, or what matters more than that."""
    if idea.state is State.AWAITING_APPROVAL and idea.approved:
        return "approved"
    if idea.state is State.ARTIFACT_BLOCKED and idea.question:
        return "needs an answer"
    return "being rolled back" if Duty.REVERT in idea.owed.duties else plain(idea.state)


def _decisive(idea: IdeaState, reason: str) -> Failure | None:
    """None where the reason is another, such as an operator's word that came after the failures."""
    failures = (idea.round.lost_measurement, *(attempt.failure for attempt in idea.round.failed[-1:]))
    return next((one for one in failures if one and one.describe(private=idea.private) in reason), None)
