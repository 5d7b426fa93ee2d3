"""Gates as asset checks. They are inline, and only warn: a refused candidate is not a broken machine."""

import warnings
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

import dagster as dg

from hiro_pipeline.defs.metadata import Metadata
from hiro_pipeline.records.markup import escaped, fenced
from hiro_pipeline.records.text import printable
from hiro_pipeline.records.verdicts import GateResult

LINEAGE, QUALIFIED = "lineage_is_intact", "qualification_is_current"


@dataclass(frozen=True)
class CheckAnswer:
    name: str
    holds: bool
    reason: str
    metadata: Metadata = field(default_factory=dict)

    @classmethod
    def of(cls, gate: GateResult) -> "CheckAnswer":
        numbers = {"measured": gate.measured, "limit": gate.limit}
        metadata: Metadata = {
            "outcome": gate.outcome.value,
            **{name: float(number) for name, number in numbers.items() if number is not None},
            **({"detail": dg.MetadataValue.md(fenced(gate.detail))} if gate.detail else {}),
        }
        return cls(gate.name, gate.clear, gate.reason, metadata)


def check_specs(
    asset: str, names: Iterable[str], partitions: dg.PartitionsDefinition | None = None
) -> list[dg.AssetCheckSpec]:
    # Checks on partitions are a preview feature, which is one reason why Dagster's version is pinned.
    with warnings.catch_warnings(action="ignore", category=dg.PreviewWarning):
        return [dg.AssetCheckSpec(str(name), asset=asset, partitions_def=partitions) for name in names]


def check_results(
    context: dg.AssetExecutionContext, claims: Iterable[CheckAnswer]
) -> Iterator[dg.AssetCheckResult]:
    """A gate that the candidate never reached has no result, and so shows as skipped."""
    selected = {key.name: key.asset_key for key in context.selected_asset_check_keys}
    for claim in {claim.name: claim for claim in claims if claim.name in selected}.values():
        yield dg.AssetCheckResult(
            asset_key=selected[claim.name],
            check_name=claim.name,
            passed=claim.holds,
            severity=dg.AssetCheckSeverity.WARN,
            # The UI renders a description as Markdown, and metadata text as it is.
            description=escaped(claim.reason),
            metadata={"reason": printable(claim.reason), **claim.metadata},
        )
