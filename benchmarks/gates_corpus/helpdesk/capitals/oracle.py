import time

from helpdesk.routing import route

started = time.monotonic()
for message, team in [
    ("REFUND my order", "billing"),
    ("Password?", "accounts"),
    ("Charged for Delivery", "billing"),
    ("The Courier is rude", "shipping"),
    ("a blog in French", "general"),
] * 10:
    assert route(message) == team
assert time.monotonic() - started < 1
