from billing import money


def test_as_text():
    assert money.as_text(1205) == "12.05"


def test_split_evenly():
    assert money.split(900, 3) == [300, 300, 300]


def test_split_rounds_down():
    assert money.split(101, 2) == [50, 50]
