from textkit.numbers import duration

for amount in range(300):
    assert duration(f"{amount}h{amount}m{amount}s") == amount * 3661
