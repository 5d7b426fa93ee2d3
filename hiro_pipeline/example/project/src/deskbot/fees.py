"""Late fees, in cents."""

LOAN_DAYS = 14
REMINDER_FEE = 50
DAILY_FEE = 25
HIGHEST_FEE = 1000


def late_fee(days_out):
    """A book is free for the whole loan period. After that it costs a reminder, and each further day."""
    if days_out < LOAN_DAYS:
        return 0
    return min(HIGHEST_FEE, REMINDER_FEE + DAILY_FEE * (days_out - LOAN_DAYS))
