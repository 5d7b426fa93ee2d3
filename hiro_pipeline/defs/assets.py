"""The lifecycle, as assets."""

import inspect
from collections.abc import Callable, Iterator

import dagster as dg

from hiro_pipeline.defs.checks import QUALIFICATION_SPECS, check_specs, qualification_checks
from hiro_pipeline.defs.observations import observation_of
from hiro_pipeline.defs.steps import ATTEMPTS, GROUP, IDEAS, Result, StepRun, register_next
from hiro_pipeline.lifecycle.events import State
from hiro_pipeline.lifecycle.scheduler import Action
from hiro_pipeline.lifecycle.steps import Stage, Step
from hiro_pipeline.project import Project
from hiro_pipeline.records.errors import NotAllowed
from hiro_pipeline.records.markup import diff_block, fenced
from hiro_pipeline.records.privacy import WITHHELD, may_be_shown
from hiro_pipeline.records.record import sha256
from hiro_pipeline.reporting.funnel import funnel_of
from hiro_pipeline.reporting.page import write_report
from hiro_pipeline.reporting.story import story_of
from hiro_pipeline.selftest.qualify import qualify
from hiro_pipeline.steps.advance import advance
from hiro_pipeline.steps.canary import run_checkpoint
from hiro_pipeline.steps.construct import construct
from hiro_pipeline.steps.evaluate import evaluate_candidate
from hiro_pipeline.steps.integrate import integrate
from hiro_pipeline.steps.promote import govern


@dg.asset(partitions_def=IDEAS, group_name=GROUP, kinds={"duckdb"}, output_required=False)
def idea(context: dg.AssetExecutionContext, project: dg.ResourceParam[Project]) -> Iterator[Result]:
    """A bug report, a captured incident or a builder repair. Materialising it takes it up, if it is next.

    It is here from the moment that it joins the queue, and its observations follow its state.
    """
    refusal = {}
    try:
        advance(project, Step(Stage.IDEA, context.partition_key))
        register_next(context, project)
    except NotAllowed as error:
        refusal = {"refused": str(error)}
    story = story_of(project, context.partition_key)
    if not refusal or story.state is not State.WAITING:
        yield dg.MaterializeResult(
            data_version=dg.DataVersion(sha256(story.model_dump_json(include={"title", "body", "replay"}))),
            metadata={
                "severity": story.severity.value,
                "replay_cases": len(story.replay),
                "hidden_peers": story.peers,
                "report": dg.MetadataValue.md(fenced(story.body or story.title)),
            },
        )
    yield observation_of(story, **refusal)


@dg.asset(group_name=GROUP, kinds={"pytest"}, check_specs=QUALIFICATION_SPECS)
def qualification(project: dg.ResourceParam[Project]) -> Iterator[Result]:
    """Shows that the harness works, for this revision, policy and code. Nothing advances without it."""
    packet = qualify(project)
    yield dg.MaterializeResult(
        data_version=dg.DataVersion(packet.basis.digest()),
        metadata={
            "qualified": packet.qualified,
            "revision": packet.basis.revision,
            "isolation": packet.isolation,
            "drill_cycles": len(packet.drill.cycles) if packet.drill else 0,
            "drill_seconds": float(packet.drill.seconds if packet.drill else 0),
        },
        check_results=qualification_checks(packet),
    )


def _candidate_asset(
    stage: Stage, deps: list[dg.AssetDep | dg.AssetsDefinition]
) -> Callable[[Callable[..., Iterator[Result]]], dg.AssetsDefinition]:
    """Not `dg.asset`: only an asset that can be subset may leave a check unanswered."""

    def declare(body: Callable[..., Iterator[Result]]) -> dg.AssetsDefinition:
        spec = dg.AssetSpec(
            stage.value,
            deps=deps,
            description=inspect.getdoc(body),
            group_name=GROUP,
            kinds={"git"},
            partitions_def=ATTEMPTS,
            skippable=True,
        )
        return dg.multi_asset(specs=[spec], check_specs=check_specs(stage, ATTEMPTS), can_subset=True)(body)

    return declare


@_candidate_asset(
    Stage.FROZEN_CANDIDATE,
    [dg.AssetDep(idea, partition_mapping=dg.AllPartitionMapping()), qualification],
)
def frozen_candidate(
    context: dg.AssetExecutionContext, project: dg.ResourceParam[Project]
) -> Iterator[Result]:
    """One attempt's patch, with the proof that it fixes something. A failed attempt is frozen too."""
    run = StepRun.take(context, project, Stage.FROZEN_CANDIDATE, Action.BUILD, construct)
    if run.has_result and (candidate := run.record.evidence.candidate):
        diff = candidate.diff if may_be_shown(candidate, private=run.record.private) else WITHHELD
        yield run.materialised(
            str(run.record.progress.candidate),
            {
                "attempt": candidate.attempt,
                "strategy": candidate.strategy.value,
                "origin": candidate.origin.value,
                "base_commit": candidate.base_commit,
                "tries": len(candidate.tries),
                "tokens": sum(made.proposal.tokens for made in candidate.tries),
                "packet": str(run.record.progress.candidate),
                **({"diff": dg.MetadataValue.md(diff_block(diff))} if diff else {}),
            },
        )
    else:
        yield from run.observed()
    yield from run.checks()


@_candidate_asset(Stage.PAIRED_REPORT, [frozen_candidate])
def paired_report(context: dg.AssetExecutionContext, project: dg.ResourceParam[Project]) -> Iterator[Result]:
    """The base and the candidate measured side by side: does the patch break anything?"""
    run = StepRun.take(context, project, Stage.PAIRED_REPORT, Action.EVALUATE, evaluate_candidate)
    if run.has_result and (report := run.record.evidence.report):
        figures = {
            f"{measured.suite}_{figure}_{side}": float(value)
            for measured in report.measurements
            for side, total in (("baseline", measured.baseline), ("candidate", measured.candidate))
            for figure, value in (("score", total.score), ("p95_ms", total.p95_ms))
        }
        packet = str(run.record.progress.report)
        yield run.materialised(packet, {**figures, "isolation": report.isolation, "packet": packet})
    else:
        yield from run.observed()
    yield from run.checks()


@_candidate_asset(Stage.INTEGRATION, [paired_report])
def integration(context: dg.AssetExecutionContext, project: dg.ResourceParam[Project]) -> Iterator[Result]:
    """The candidate's commit, on a ref of its own for the length of its canary."""
    run = StepRun.take(context, project, Stage.INTEGRATION, Action.INTEGRATE, integrate)
    if run.has_result and (candidate := run.record.evidence.candidate):
        yield run.materialised(str(candidate.commit), {"commit": str(candidate.commit)})
    else:
        yield from run.observed()
    yield from run.checks()


@_candidate_asset(Stage.CANARY_RECEIPT, [integration])
def canary_receipt(context: dg.AssetExecutionContext, project: dg.ResourceParam[Project]) -> Iterator[Result]:
    """One timed checkpoint: tests from the base, the incident's replay and its hidden peers."""
    run = StepRun.take(context, project, Stage.CANARY_RECEIPT, Action.CHECKPOINT, run_checkpoint)
    progress = run.record.progress
    # Between two checkpoints, the earlier receipt would look like the one that was asked for.
    if run.has_result and not (run.refusal and len(progress.receipts) < len(progress.waits)):
        yield run.materialised(
            progress.receipts[-1],
            {
                "minute": float(run.record.evidence.receipts[-1].minute),
                "checkpoints": f"{len(progress.receipts)} of {len(progress.waits)}",
                "packet": progress.receipts[-1],
            },
        )
    else:
        yield from run.observed()
    yield from run.checks()


@_candidate_asset(Stage.PROMOTION, [canary_receipt])
def promotion(context: dg.AssetExecutionContext, project: dg.ResourceParam[Project]) -> Iterator[Result]:
    """The governor's commit on the branch, materialised once, when it lands.

    An offer for approval, a health poll and a rollback are observations.
    """
    run = StepRun.take(context, project, Stage.PROMOTION, Action.GOVERN, govern)
    # A landing that a crash cut short ends in a side action, so the ledger is asked and not the run.
    stands = context.selected_asset_keys and run.record.has_reached(Stage.PROMOTION)
    this_one = dg.AssetRecordsFilter(dg.AssetKey("promotion"), asset_partitions=[context.partition_key])
    if stands and not context.instance.fetch_materializations(this_one, limit=1).records:
        commit = str(run.record.progress.commit)
        yield run.materialised(commit, {"commit": commit})
    else:
        yield from run.observed()
    yield from run.checks()


@dg.asset(deps=[promotion], group_name=GROUP, kinds={"duckdb"})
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
