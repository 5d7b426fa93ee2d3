import unittest

from textkit.numbers import duration, ordinal


class Numbers(unittest.TestCase):
    def test_duration(self):
        self.assertEqual(duration("2m3s"), 123)

    def test_ordinals(self):
        for number, text in [(1, "1st"), (4, "4th"), (22, "22nd")]:
            with self.subTest(number):
                self.assertEqual(ordinal(number), text)
