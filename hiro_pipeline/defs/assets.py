"""The lifecycle, as assets."""

from collections.abc import Sequence

import dagster as dg

from hiro_pipeline.defs.checks import LINEAGE, QUALIFIED, CheckAnswer, check_results, check_specs
from hiro_pipeline.defs.partitions import ATTEMPTS, IDEAS
from hiro_pipeline.defs.steps import Results, attempt, take_step
from hiro_pipeline.gates.registry import GateStage, names_in
from hiro_pipeline.lifecycle.steps import Stage, Step
from hiro_pipeline.project import Project
from hiro_pipeline.records.markup import fenced
from hiro_pipeline.records.packets import DRILL_CHECKS, TARGET_CHECKS
from hiro_pipeline.reporting.funnel import funnel_of
from hiro_pipeline.reporting.page import write_report
from hiro_pipeline.reporting.story import story_of
from hiro_pipeline.selftest.qualify import qualify

_ANY_IDEA = dg.AssetDep("idea", partition_mapping=dg.AllPartitionMapping())


@dg.asset(partitions_def=IDEAS, group_name="intake", kinds={"duckdb"})
def idea(context: dg.AssetExecutionContext, project: dg.ResourceParam[Project]) -> dg.MaterializeResult[None]:
    """A bug report, a captured incident or a builder repair. Materialising it takes it up, if it is next."""
    attempt(context, project, Step(Stage.IDEA, context.partition_key))
    story = story_of(project, context.partition_key)
    return dg.MaterializeResult(
        metadata={
            "title": story.title,
            "state": story.state.value,
            "severity": story.severity.value,
            "occurrences": story.occurrences,
            "replay_cases": len(story.replay),
            "hidden_peers": story.peers,
            "report": dg.MetadataValue.md(fenced(story.body or story.title)),
        }
    )


@dg.asset(
    group_name="intake",
    kinds={"pytest"},
    check_specs=check_specs("qualification", (*TARGET_CHECKS, *DRILL_CHECKS)),
)
def qualification(context: dg.AssetExecutionContext, project: dg.ResourceParam[Project]) -> Results:
    """Shows that the harness works, for this revision, policy and code. Nothing advances without it."""
    packet = qualify(project)
    yield dg.MaterializeResult(
        metadata={
            "qualified": packet.qualified,
            "revision": packet.basis.revision,
            "isolation": packet.isolation,
            "drill_cycles": len(packet.drill.cycles) if packet.drill else 0,
            "drill_seconds": float(packet.drill.seconds if packet.drill else 0),
        }
    )
    unreached = [
        CheckAnswer(name, False, "not reached, because an earlier check failed") for name in DRILL_CHECKS
    ]
    yield from check_results(
        context, [*unreached, *(CheckAnswer(one.name, one.passed, one.detail) for one in packet.findings)]
    )


def _step_asset(
    stage: Stage, after: dg.AssetDep | Stage, group: str, gates: Sequence[str], description: str
) -> dg.AssetsDefinition:
    upstream = after.value if isinstance(after, Stage) else after
    spec = dg.AssetSpec(
        stage.value,
        deps=[upstream, "qualification"] if stage is Stage.FROZEN_CANDIDATE else [upstream],
        description=description,
        group_name=group,
        kinds={"git"},
        partitions_def=ATTEMPTS,
        skippable=True,
    )

    # Only an asset that can be subset may leave a check unanswered, as it must for a gate never reached.
    @dg.multi_asset(
        name=stage.value,
        specs=[spec],
        check_specs=check_specs(stage.value, (LINEAGE, QUALIFIED, *gates), ATTEMPTS),
        can_subset=True,
    )
    def step(context: dg.AssetExecutionContext, project: dg.ResourceParam[Project]) -> Results:
        yield from take_step(context, project, stage)

    return step


frozen_candidate = _step_asset(
    Stage.FROZEN_CANDIDATE,
    _ANY_IDEA,
    "evidence",
    names_in(GateStage.CONSTRUCTION),
    "One attempt's patch, with the proof that it fixes something. A failed attempt is frozen too.",
)
paired_report = _step_asset(
    Stage.PAIRED_REPORT,
    Stage.FROZEN_CANDIDATE,
    "evidence",
    names_in(GateStage.EVALUATION),
    "The base and the candidate measured side by side: does the patch break anything?",
)
integration = _step_asset(
    Stage.INTEGRATION, Stage.PAIRED_REPORT, "release", (), "The candidate's commit, on a ref of its own."
)
canary_receipt = _step_asset(
    Stage.CANARY_RECEIPT,
    Stage.INTEGRATION,
    "release",
    names_in(GateStage.CANARY),
    "One timed checkpoint: tests from the base, the incident's replay and its hidden peers.",
)
promotion = _step_asset(
    Stage.PROMOTION,
    Stage.CANARY_RECEIPT,
    "release",
    names_in(GateStage.PROMOTION),
    "The governor's commit: fast-forwarded onto the branch, or offered for approval.",
)


@dg.asset(deps=[promotion], group_name="reporting", kinds={"duckdb"})
def funnel_report(project: dg.ResourceParam[Project]) -> dg.MaterializeResult[None]:
    """Where ideas are lost on their way. It also writes `report.html` in the state folder."""
    page = project.home / "report.html"
    write_report(project, page)
    with project.ledger.reading() as ledger:
        funnel = funnel_of(ledger.pipeline())
    rows = [
        f"| {name.replace('_', ' ')} | {value} |" for name, value in (funnel.rates | funnel.obstacles).items()
    ]
    return dg.MaterializeResult(
        metadata={
            "funnel": dg.MetadataValue.md("\n".join(["| Rate or obstacle | So far |", "|---|---|", *rows])),
            **{name: value.rate for name, value in funnel.rates.items() if value.rate is not None},
            "attempts": funnel.attempts,
            "promotions": funnel.promotions,
            "page": dg.MetadataValue.path(page),
        }
    )


ASSETS = [
    *(idea, qualification, frozen_candidate, paired_report),
    *(integration, canary_receipt, promotion, funnel_report),
]
