import re

PART = re.compile(r"(\d)([hms])")
SECONDS = {"h": 3600, "m": 60, "s": 1}


def duration(text):
    """
    >>> duration("1h5m")
    3900
    """
    return sum(int(amount) * SECONDS[unit] for amount, unit in PART.findall(text))


def ordinal(number):
    suffix = {1: "st", 2: "nd", 3: "rd"}.get(number % 10, "th")
    return f"{number}{suffix}"
