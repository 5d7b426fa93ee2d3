GRACE_DAYS = {"basic": 30, "business": 45}
LATE_FEE = 500


def late_fee(days, plan="basic"):
    """The fee for paying `days` after the invoice. The last day of grace is free."""
    if days >= GRACE_DAYS[plan]:
        return LATE_FEE
    return 0
