import dagster as dg
import pytest

from hiro_pipeline.defs.assets import ASSETS


@pytest.fixture
def by_hand():
    """On an instance in memory, where an event costs less."""

    def materialise(target, asset, partition=None, *, succeeds=True):
        if partition:
            instance.add_dynamic_partitions("ideas" if asset == "idea" else "attempts", [partition])
        result = dg.materialize(
            ASSETS,
            selection=[asset],
            partition_key=partition,
            instance=instance,
            resources={"project": target.project},
            raise_on_error=False,
        )
        assert result.success is succeeds
        checks = {check.check_name: check for check in result.get_asset_check_evaluations()}
        return [event.materialization for event in result.get_asset_materialization_events()], checks

    with dg.DagsterInstance.ephemeral() as instance:
        materialise.instance = instance
        yield materialise
