from billing.invoices import months_to_repay

for debt in range(0, 2000, 50):
    assert months_to_repay(debt, 300) == -(-debt // 300)
