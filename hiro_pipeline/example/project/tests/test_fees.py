from deskbot.fees import late_fee


def test_a_book_back_early_is_free():
    assert late_fee(3) == 0


def test_a_late_book_costs_the_reminder_and_each_day():
    assert late_fee(16) == 100


def test_the_fee_stops_growing():
    assert late_fee(400) == 1000
