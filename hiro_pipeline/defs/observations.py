"""What changes without a materialisation: each idea's state, and whether the pipeline runs at all."""

import dagster as dg

from hiro_pipeline.defs.steps import GROUP, IDEAS, review_link
from hiro_pipeline.ledger.files import locked
from hiro_pipeline.lifecycle.totals import Pipeline
from hiro_pipeline.project import Project
from hiro_pipeline.records.markup import escaped
from hiro_pipeline.reporting.listing import IdeaSummary, line_of
from hiro_pipeline.reporting.status import flights_of

_NEW_IDEAS = 100
"""An import brings ideas by the thousand, and each costs Dagster several writes."""

supervisor = dg.AssetSpec(
    "supervisor",
    description="The loop that takes the steps. Its check warns while it is paused or held up.",
    group_name=GROUP,
    kinds={"duckdb"},
)


@dg.asset_check(asset=supervisor.key)
def is_running(project: dg.ResourceParam[Project]) -> dg.AssetCheckResult:
    """The pipeline is not paused, its circuit breaker is closed, and no outage holds up a step."""
    with project.ledger.reading() as ledger:
        halt = _why_halted(ledger.pipeline())
    return dg.AssetCheckResult(
        passed=not halt, severity=dg.AssetCheckSeverity.WARN, description=escaped(halt or "running")
    )


def observe_ledger(project: Project, instance: dg.DagsterInstance) -> int:
    """Report what has changed since the last time, and say how many ideas that was."""
    assert IDEAS.name
    with locked(project.home / "observe.lock"):
        seen, earlier_state = _last_observed(instance)
        with project.ledger.reading() as ledger:
            if (last := ledger.last_link()[0]) == seen:
                return 0
            pipeline, counts = ledger.pipeline(), ledger.counts("state")
            changed = [*pipeline.interruptions, *ledger.changed_since(seen if seen < last else 0)]
            known = set(instance.get_dynamic_partitions(IDEAS.name))
            front = {idea.id for idea in ledger.idea_states("in_line", limit=_NEW_IDEAS)}
            ideas = ledger.named({*changed[:_NEW_IDEAS], *known.intersection(changed), *(front - known)})
        instance.add_dynamic_partitions(IDEAS.name, [idea.id for idea in ideas])
        for idea in sorted(ideas, key=lambda idea: idea.updated_at):
            if idea.id not in known:
                # A partition's page shows observations only on top of a materialisation.
                arrival = dg.AssetMaterialization("idea", "It joined the queue.", partition=idea.id)
                instance.report_runless_asset_event(arrival)
            instance.report_runless_asset_event(observation_of(line_of(idea, pipeline)))
        state = (halt := _why_halted(pipeline)) or "running"
        if state != earlier_state:
            instance.report_runless_asset_event(
                dg.AssetCheckEvaluation(
                    supervisor.key,
                    is_running.check_key.name,
                    passed=not halt,
                    severity=dg.AssetCheckSeverity.WARN,
                    description=escaped(state),
                )
            )
        # Last, as it is also the mark from which the next look starts.
        queue = ", ".join(f"{number} {name}" for name, number in counts.items()) or "none"
        flights = "\n".join(f"- {escaped(str(flight))}" for flight in flights_of(project)) or "none"
        instance.report_runless_asset_event(
            dg.AssetObservation(
                supervisor.key,
                metadata={
                    "state": state,
                    "ideas": queue,
                    "in_flight": dg.MetadataValue.md(flights),
                    "events": last,
                },
            )
        )
        return len(ideas)


def observation_of(idea: IdeaSummary, **more: str) -> dg.AssetObservation:
    shown = idea.model_dump(
        mode="json", include={"title", "state", "reason", "attempts", "priority", "occurrences"}
    )
    return dg.AssetObservation(
        "idea", partition=idea.id, metadata=shown | more | {"review": review_link(idea.id)}
    )


def _last_observed(instance: dg.DagsterInstance) -> tuple[int, str | None]:
    for record in instance.fetch_observations(supervisor.key, limit=1).records:
        match record.asset_observation and record.asset_observation.metadata:
            case {"events": dg.IntMetadataValue(value=int(seen)), "state": dg.TextMetadataValue(text=state)}:
                return seen, state
    return -1, None


def _why_halted(pipeline: Pipeline) -> str | None:
    if pipeline.breaker:
        return f"the circuit breaker is open, as {pipeline.breaker}"
    if pipeline.paused:
        return "paused by the operator"
    return f"held up: {pipeline.interruption.latest.cause}" if pipeline.interruption else None
