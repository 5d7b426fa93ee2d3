"""What a message is about."""

# The first topic with a matching phrase wins.
PHRASES = {
    "fees": ("fee", "owe", "overdue"),
    "hours": ("open", "close", "hours"),
    "books": ("do you have", "find", "looking for"),
}


def topic_of(message):
    text = f" {message.lower()}"
    for topic, phrases in PHRASES.items():
        if any(f" {phrase}" in text for phrase in phrases):
            return topic
    return None
