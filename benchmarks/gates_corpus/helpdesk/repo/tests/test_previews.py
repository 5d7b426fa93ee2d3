from helpdesk.previews import preview


def test_a_short_message_is_whole():
    assert preview("hello") == "hello"
