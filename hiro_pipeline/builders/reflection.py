"""What the next attempt is told of the earlier ones."""

from collections.abc import Sequence

from hiro_pipeline.gates.registry import gate_named, position
from hiro_pipeline.records.building import Failure, Reflection, Strategy
from hiro_pipeline.records.packets import Construction

_PATCH_CHARACTERS = 4000


def reflect(failed: Sequence[tuple[Failure, Construction]]) -> tuple[Reflection, ...]:
    return tuple(
        Reflection(
            attempt=number,
            stage=gate_named(failure.gate).stage.value,
            failure=failure,
            baseline_excerpt=candidate.proof.baseline_excerpt,
            candidate_excerpt=candidate.proof.candidate_excerpt,
            progress=_progress(failed[number - 2][0], failure) if number > 1 else "",
            next_strategy=list(Strategy)[min(number, len(Strategy) - 1)],
            changed_files=candidate.changed_files,
            patch_excerpt=candidate.diff[:_PATCH_CHARACTERS],
            searched=candidate.tries[-1].proposal.searched if candidate.tries else None,
            fit=candidate.tries[-1].proposal.fit if candidate.tries else None,
        )
        for number, (failure, candidate) in enumerate(failed, 1)
    )


def peer_to_disclose(missed: Sequence[int], disclosed: Sequence[int], peers: int) -> int | None:
    """One peer that the canary missed, as long as another stays hidden."""
    hidden = [peer for peer in missed if peer not in disclosed]
    return hidden[0] if hidden and peers - len(disclosed) > 1 else None


def _progress(earlier: Failure, later: Failure) -> str:
    if later.fingerprint == earlier.fingerprint:
        return "The last attempt failed in the same way as the one before it."
    if position(later.gate) > position(earlier.gate):
        return f"The last attempt got further than the one before it, which stopped at {earlier.gate}."
    return f"The last attempt got no further than the one before it, which stopped at {earlier.gate}."
