"""One message in, one reply out."""

import re

from deskbot import catalogue, fees, hours
from deskbot.topics import topic_of

HELP = "I can help with opening hours, late fees and finding a book."


def answer(message):
    replies = {"fees": about_fees, "hours": about_hours, "books": about_books}
    topic = topic_of(message)
    return replies[topic](message) if topic else HELP


def about_fees(message):
    days = re.search(r"(\d+) days?", message)
    if days is None:
        return "For how many days have you had the book?"
    cents = fees.late_fee(int(days[1]))
    return f"You owe ${cents / 100:.2f}." if cents else "You owe nothing."


def about_hours(message):
    day = hours.day_named_in(message)
    return hours.describe(day) if day else "Which day would you like to come?"


def about_books(message):
    query = re.search(r"(?:have|find|for) (.+)", message, re.IGNORECASE)
    titles = catalogue.search(query[1]) if query else []
    return f"We have: {'; '.join(titles)}." if titles else "I could not find that book."
