from functools import partial

import pytest

from hiro_pipeline_tests.targets import Target


@pytest.fixture(autouse=True)
def _own_state(tmp_path, monkeypatch):
    """No test touches the state folder of the person who runs it."""
    monkeypatch.setenv("HIRO_HOME", str(tmp_path / "state"))
    monkeypatch.delenv("HIRO_TARGET", raising=False)
    monkeypatch.delenv("DAGSTER_HOME", raising=False)


@pytest.fixture
def make_target(tmp_path):
    return partial(Target.create, tmp_path)


@pytest.fixture
def target(make_target):
    return make_target()
