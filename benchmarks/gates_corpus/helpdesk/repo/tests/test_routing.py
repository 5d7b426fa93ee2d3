from helpdesk.routing import route


def test_a_keyword_picks_the_team():
    assert route("where is my parcel?") == "shipping"


def test_the_rest_is_general():
    assert route("hello") == "general"
