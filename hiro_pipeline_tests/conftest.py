from functools import partial

import pytest

from hiro_pipeline_tests.targets import Target


@pytest.fixture(autouse=True)
def _own_state(tmp_path, monkeypatch):
    """No test touches the state folder or the cluster of the person who runs it."""
    monkeypatch.setenv("HIRO_HOME", str(tmp_path / "state"))
    for name in ("HIRO_TARGET", "DAGSTER_HOME", "HIRO_REDIS_URL"):
        monkeypatch.delenv(name, raising=False)


@pytest.fixture
def make_target(tmp_path):
    return partial(Target.create, tmp_path)


@pytest.fixture
def target(make_target):
    return make_target()
