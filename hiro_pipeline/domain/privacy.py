"""Keeping a private idea's cases out of whatever is shown or published."""

from collections.abc import Iterable

from hiro_pipeline.domain.building import Try
from hiro_pipeline.domain.packets import Construction
from hiro_pipeline.domain.verdicts import Gate, GateResult, all_clear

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


def may_be_shown(patch: Construction, *, private: bool) -> bool:
    """A patch that was refused may have been written around the very input."""
    return not private or all_clear(patch.gates)


def discreet_try(made: Try) -> Try:
    blank = {"prompt": WITHHELD, "answer": WITHHELD}
    exchanges = tuple(exchange.model_copy(update=blank) for exchange in made.proposal.exchanges)
    proposal = made.proposal.model_copy(update={"summary": WITHHELD, "exchanges": exchanges})
    return made.model_copy(
        update={"proposal": proposal, "diff": "", "gates": discreet(made.gates, private=True)}
    )
