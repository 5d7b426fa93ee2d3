"""Ideas and their candidates as partitions. Each is registered when work on it starts."""

import dagster as dg

from hiro_pipeline.lifecycle.steps import ATTEMPT_STAGES, Stage, Step

IDEAS = dg.DynamicPartitionsDefinition(name="ideas")
ATTEMPTS = dg.DynamicPartitionsDefinition(name="attempts")


def partitions_of(stage: Stage) -> dg.DynamicPartitionsDefinition | None:
    return ATTEMPTS if stage in ATTEMPT_STAGES else IDEAS if stage is Stage.IDEA else None


def register(instance: dg.DagsterInstance, step: Step) -> None:
    if (partitions := partitions_of(step.stage)) and partitions.name:
        instance.add_dynamic_partitions(partitions.name, [step.partition])
