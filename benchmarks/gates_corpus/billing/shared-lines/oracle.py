from billing.invoices import add_line

for item in ("tea", "jam", "tea"):
    assert add_line(item) == [item]
