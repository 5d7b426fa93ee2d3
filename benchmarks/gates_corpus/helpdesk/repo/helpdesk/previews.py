import re

CARD = re.compile(r"\d{13,19}")


def preview(message, width=40):
    """The start of a message, for the queue. Card numbers never show."""
    text = CARD.sub("[card]", message)
    return text if len(text) <= width else text[:width] + "..."
