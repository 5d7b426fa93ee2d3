from billing.money import split

for cents in range(200):
    for people in range(1, 8):
        shares = split(cents, people)
        assert (sum(shares), len(shares)) == (cents, people)
        assert max(shares) - min(shares) <= 1
