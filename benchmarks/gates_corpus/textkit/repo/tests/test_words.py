import unittest

from textkit.words import plural, slug


class Words(unittest.TestCase):
    def test_plurals(self):
        for one, many in [
            ("cat", "cats"),
            ("box", "boxes"),
            ("mouse", "mice"),
        ]:
            with self.subTest(one):
                self.assertEqual(plural(one), many)

    def test_slug_keeps_digits(self):
        self.assertEqual(slug("Top 10"), "top-10")
