from billing.money import as_text

for cents in range(-2000, 2000):
    assert repr(as_text(cents)) == repr(f"{cents / 100:.2f}")
