"""What a candidate's five assets share. Dagster asks for a step; the ledger decides whether it is due.

- A step that was taken, now or earlier, is a materialisation.
- A side action in its place, such as a health poll, is an observation.
- So is the refusal of a step that a person asked for.
- A step that is not due, and only lies downstream in a dispatched run, leaves no trace.
"""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from urllib.parse import quote

import dagster as dg

from hiro_pipeline.defs.checks import gate_checks, lineage_is_intact, qualification_is_current
from hiro_pipeline.lifecycle.idea_state import IdeaState
from hiro_pipeline.lifecycle.scheduler import Action, plan
from hiro_pipeline.lifecycle.steps import ATTEMPT_STAGES, Stage, Step
from hiro_pipeline.project import Project, Workspace
from hiro_pipeline.records.errors import NotAllowed, Tampering
from hiro_pipeline.records.markup import gate_table
from hiro_pipeline.steps.advance import due, perform
from hiro_pipeline.steps.results import StepRecord, recorded
from hiro_pipeline.steps.situation import survey

STEP_TAG = "hiro/step"
"""On a run that the sensor or `hiro run` dispatched."""

GROUP = "hiro"
"""One for all: with several, the lineage page opens with every asset folded away."""

IDEAS = dg.DynamicPartitionsDefinition(name="ideas")
ATTEMPTS = dg.DynamicPartitionsDefinition(name="attempts")

Metadata = Mapping[str, dg.MetadataValue[str] | str | int | float | bool]
Result = dg.MaterializeResult[None] | dg.AssetObservation | dg.AssetCheckResult | dg.AssetCheckEvaluation


def register(instance: dg.DagsterInstance, step: Step) -> None:
    if step.partition and (name := (IDEAS if step.stage is Stage.IDEA else ATTEMPTS).name):
        instance.add_dynamic_partitions(name, [step.partition])


def register_next(context: dg.AssetExecutionContext, project: Project) -> None:
    """So that a person who works by hand finds the next step's partition."""
    if STEP_TAG not in context.run.tags and (following := plan(survey(project), project.clock()).step):
        register(context.instance, following)


@dataclass
class StepRun:
    context: dg.AssetExecutionContext
    step: Step
    record: StepRecord
    unqualified: str | None = None
    """As it stood before the step, since a promotion itself makes the qualification stale."""
    side_action: Action | None = None
    refusal: str | None = None
    tampering: Tampering | None = None

    @classmethod
    def take(
        cls,
        context: dg.AssetExecutionContext,
        project: Project,
        stage: Stage,
        action: Action,
        work: Callable[[Workspace, IdeaState], None],
    ) -> "StepRun":
        """Do `work` if `action` is due, or else the side action that is due in its place."""
        run = cls(context, Step.at(stage, context.partition_key), StepRecord())
        with project.work_lock.held():
            try:
                run.unqualified = survey(project).unqualified
                # A run can also ask for the checks alone.
                if context.selected_asset_keys:
                    with due(project, run.step) as asked:
                        if asked.action is action:
                            work(asked.workspace, asked.idea)
                        else:
                            run.side_action = asked.action
                            perform(asked)
                    register_next(context, project)
            except NotAllowed as refusal:
                run.refusal = str(refusal)
                context.log.info(f"Nothing was changed: {refusal}")
            except Tampering as fault:
                run.tampering, run.record = fault, StepRecord(damage=str(fault))
            if not (run.tampering or run.is_passed_over):
                run.record = recorded(project, run.step)
        return run

    @property
    def is_passed_over(self) -> bool:
        return self.refusal is not None and STEP_TAG in self.context.run.tags

    @property
    def has_result(self) -> bool:
        is_asked_for = bool(self.context.selected_asset_keys) and self.side_action is None
        return is_asked_for and self.record.has_reached(self.step.stage)

    def materialised(self, version: str, metadata: Metadata) -> dg.MaterializeResult[None]:
        return dg.MaterializeResult(
            data_version=dg.DataVersion(version), metadata={**self._common_metadata(), **metadata}
        )

    def observed(self) -> Iterator[dg.AssetObservation]:
        """For a run that made nothing."""
        if self.is_passed_over or not self.context.selected_asset_keys:
            return
        idea = self.record.idea
        told = {
            "refused": self.record.damage or self.refusal,
            "action": self.side_action and self.side_action.name.lower(),
            "outcome": idea and f"The idea was then {idea.state}. {idea.reason}".strip(),
        }
        said = {name: text for name, text in told.items() if text}
        yield dg.AssetObservation(
            self.step.stage.value, partition=self.step.partition, metadata={**said, **self._common_metadata()}
        )

    def checks(self) -> Iterator[dg.AssetCheckResult | dg.AssetCheckEvaluation]:
        if self.is_passed_over:
            return
        # What is owed after a promotion needs no qualification, and goes on whatever these say.
        blocks, stage = self.side_action is None or self.tampering is not None, self.step.stage
        planned = {key.name for key in self.context.selected_asset_check_keys}
        for result in (
            lineage_is_intact(self.step, self.record, blocks=blocks),
            qualification_is_current(self.unqualified, blocks=blocks),
            *gate_checks(stage, self.record.gates_at(stage)),
        ):
            if result.check_name in planned:
                yield result
            elif blocks and self.context.selected_asset_keys:
                yield result.to_asset_check_evaluation(self.context.get_step_execution_context())
        if self.tampering:
            raise self.tampering

    def _common_metadata(self) -> Metadata:
        step, gates = self.step, self.record.gates_at(self.step.stage)
        if self.record.idea is None:
            return {}
        idea, earlier = Step(Stage.IDEA, step.idea_id), ATTEMPT_STAGES[: ATTEMPT_STAGES.index(step.stage)]
        return {
            "title": self.record.idea.title,
            "idea": _link(idea),
            "review": review_link(step.idea_id),
            "parent": _link(Step(earlier[-1], step.idea_id, step.serial) if earlier else idea),
            **({"gates": dg.MetadataValue.md(gate_table(gates))} if gates else {}),
        }


def review_link(idea_id: str) -> dg.MetadataValue[str]:
    return dg.MetadataValue.md(f"[On the review page of `hiro up`](/hiro/ideas/{idea_id})")


def _link(step: Step) -> dg.MetadataValue[str]:
    address = f"/assets/{step.stage}?view=partitions&partition={quote(step.partition)}"
    return dg.MetadataValue.md(f"[`{step}`]({address})")
