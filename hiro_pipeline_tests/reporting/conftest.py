import pytest

from hiro_pipeline_tests.reporting.nights import add_five_more, copy_of, five_outcomes


@pytest.fixture(scope="session")
def night(tmp_path_factory):
    """Five ideas. Tests only read it."""
    return five_outcomes(tmp_path_factory.mktemp("night"))


@pytest.fixture(scope="session")
def long_night(night, tmp_path_factory):
    """Ten ideas. Tests only read it."""
    add_five_more(target := copy_of(night, tmp_path_factory.mktemp("long-night")))
    return target


@pytest.fixture
def morning(long_night, tmp_path):
    """The ten, for a test to act on."""
    return copy_of(long_night, tmp_path)
