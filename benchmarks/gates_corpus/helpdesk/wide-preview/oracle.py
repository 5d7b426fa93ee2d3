from helpdesk.previews import preview

for length in range(80):
    text = preview("x" * length + " 4111111111111111 thanks")
    assert len(text) <= 40
    assert "4" not in text
