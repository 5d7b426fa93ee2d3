import pytest
from billing import fees


@pytest.mark.parametrize(
    ("days", "fee"),
    [
        (0, 0),
        (29, 0),
        (40, 500),
    ],
)
def test_basic_plan(days, fee):
    assert fees.late_fee(days) == fee


def test_business_plan():
    assert fees.late_fee(40, "business") == 0
    assert fees.late_fee(46, "business") == 500
