"""Keeping a private idea's cases out of whatever is shown or published."""

from collections.abc import Iterable

from hiro_pipeline.domain.verdicts import Gate, GateResult

WITHHELD = "[private]"

_QUOTING_THE_REPLAY = {
    *(Gate.INCIDENT_REPRODUCES, Gate.PATCH_PROPOSED, Gate.REPLAY, Gate.CONTRAST, Gate.BEHAVIOUR),
    *(Gate.GENERALITY, Gate.CANARY_REPLAY, Gate.CAUSAL_TRIAL),
}


def discreet(gates: Iterable[GateResult], *, private: bool) -> tuple[GateResult, ...]:
    return tuple(
        gate.model_copy(update={"reason": WITHHELD, "detail": ""})
        if private and gate.name in _QUOTING_THE_REPLAY
        else gate
        for gate in gates
    )
