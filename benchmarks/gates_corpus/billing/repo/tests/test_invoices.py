import pytest
from billing import invoices


def test_average():
    assert invoices.average([100, 300]) == 200


def test_average_takes_only_amounts():
    with pytest.raises(TypeError):
        invoices.average(["100"])


def test_months_to_repay():
    assert invoices.months_to_repay(900, 300) == 3


def test_add_line():
    assert invoices.add_line("tea", ["jam"]) == ["jam", "tea"]


def test_discounted():
    assert invoices.discounted(1000, 10) == 900
