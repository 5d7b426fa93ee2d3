from billing.invoices import discounted

assert discounted(1000, 100) == 0
for percent in (-1, 101, 150, 400):
    try:
        discounted(1000, percent)
    except ValueError:
        continue
    raise AssertionError(percent)
