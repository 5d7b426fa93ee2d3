from textkit.numbers import ordinal

for number in range(1000):
    usual = ["th", "st", "nd", "rd", *["th"] * 6][number % 10]
    assert repr(ordinal(number)) == repr(f"{number}{'th' if number // 10 % 10 == 1 else usual}")
