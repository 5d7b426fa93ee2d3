from billing.fees import late_fee

for plan, grace in (("basic", 30), ("business", 45)):
    for days in [*range(100)] * 20:
        assert repr(late_fee(days, plan)) == repr(500 if days > grace else 0)
