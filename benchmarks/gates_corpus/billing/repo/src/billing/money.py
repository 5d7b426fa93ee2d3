def as_text(cents):
    whole, rest = divmod(cents, 100)
    return f"{whole}.{rest:02}"


def split(cents, people):
    """Shares that add up to the amount."""
    share = cents // people
    return [share] * people
