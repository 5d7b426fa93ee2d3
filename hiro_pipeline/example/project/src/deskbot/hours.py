"""Opening hours."""

WEEK = {
    "Monday": (9, 18),
    "Tuesday": (9, 18),
    "Wednesday": (9, 18),
    "Thursday": (9, 21),
    "Friday": (9, 18),
    "Saturday": (10, 14),
    "Sunday": None,
}


def day_named_in(message):
    return next((day for day in WEEK if day.lower() in message.lower()), None)


def describe(day):
    if WEEK[day] is None:
        return f"We are closed on {day}."
    opens, closes = WEEK[day]
    return f"On {day} we are open from {opens}:00 to {closes}:00."
