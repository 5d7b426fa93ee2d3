from textkit.words import plural

assert [plural(noun) for noun in ("ox", "box", "fox", "mouse")] == ["oxen", "boxes", "foxes", "mice"]
