from deskbot.assistant import HELP, answer


def test_gives_the_hours_of_a_day():
    assert answer("When are you open on Saturday?") == "On Saturday we are open from 10:00 to 14:00."


def test_asks_for_what_it_needs():
    assert answer("What are your hours?") == "Which day would you like to come?"
    assert answer("What do I owe?") == "For how many days have you had the book?"


def test_works_out_a_fee():
    assert answer("What is the fee after 20 days?") == "You owe $2.00."


def test_finds_a_book():
    assert answer("Do you have Persuasion?") == "We have: Persuasion."


def test_offers_help_with_anything_else():
    assert answer("Is there coffee?") == HELP
