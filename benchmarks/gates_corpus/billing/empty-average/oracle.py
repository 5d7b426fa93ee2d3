from billing.invoices import average

assert average([]) == average(()) == 0
assert average([100, 301]) == 200
try:
    average(["100"])
except TypeError:
    pass
else:
    raise AssertionError("text was averaged")
