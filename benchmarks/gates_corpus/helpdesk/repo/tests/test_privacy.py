from helpdesk.previews import preview


def test_no_part_of_a_card_number_shows():
    assert "4111" not in preview("please charge my other card, 4111111111111111, from now on")
