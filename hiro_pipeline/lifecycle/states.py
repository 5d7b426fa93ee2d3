"""The states of an idea, and the one table of legal moves."""

from enum import StrEnum, auto

from hiro_pipeline.records.errors import NotAllowed


class State(StrEnum):
    WAITING = auto()
    BUILDING = auto()
    RETRYING = auto()
    EVALUATING = auto()
    CANARY = auto()
    AWAITING_APPROVAL = auto()
    IMPLEMENTED = auto()
    REJECTED = auto()
    ARTIFACT_BLOCKED = auto()
    SUPERSEDED = auto()
    ROLLED_BACK = auto()


EPISODE = frozenset({State.BUILDING, State.RETRYING, State.EVALUATING, State.CANARY})
"""An idea in one of these has the pipeline to itself."""

OPEN = EPISODE | {State.WAITING, State.AWAITING_APPROVAL}

_SETBACKS = {State.RETRYING, State.WAITING, State.REJECTED, State.ARTIFACT_BLOCKED}

MOVES: dict[State, set[State]] = {
    State.WAITING: {State.BUILDING, State.REJECTED, State.ARTIFACT_BLOCKED, State.SUPERSEDED},
    State.BUILDING: {State.EVALUATING, State.IMPLEMENTED, State.SUPERSEDED, *_SETBACKS},
    State.RETRYING: {State.BUILDING, State.WAITING, State.REJECTED, State.ARTIFACT_BLOCKED},
    State.EVALUATING: {State.CANARY, *_SETBACKS},
    State.CANARY: {State.IMPLEMENTED, State.AWAITING_APPROVAL, *_SETBACKS},
    State.AWAITING_APPROVAL: {State.IMPLEMENTED, State.SUPERSEDED, *_SETBACKS},
    State.IMPLEMENTED: {State.WAITING, State.ROLLED_BACK},
    State.REJECTED: {State.WAITING, State.ARTIFACT_BLOCKED},
    State.ARTIFACT_BLOCKED: {State.WAITING, State.REJECTED},
    State.SUPERSEDED: {State.WAITING},
    State.ROLLED_BACK: {State.WAITING, State.ARTIFACT_BLOCKED},
}


def move(current: State, wanted: State) -> State:
    if wanted not in MOVES[current]:
        remedy = "; `hiro rollback` undoes its promotion" if current is State.IMPLEMENTED else ""
        raise NotAllowed(f"an idea that is {current} cannot become {wanted}{remedy}")
    return wanted
