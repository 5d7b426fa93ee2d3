"""Which assertions can fail."""

from textwrap import indent

import pytest

from hiro_pipeline.gates.behaviour.gate import asserts_nothing


def is_hollow(body):
    return asserts_nothing(f"def test_a():\n    x = f()\n{indent(body, '    ')}\n".encode(), 2)


@pytest.mark.parametrize(
    "body",
    [
        "assert x is None or x is not None",
        "assert x != 3 or x == 3",
        "assert not x or x",
        "assert x == 3 or True",
        "assert x == x and len(x) >= 0",
        "assert isinstance(x, object)",
        "assert (x == 3, 'why')",
        "self.assertTrue(True)",
        "self.assertEqual(x, x)",
        "if False: assert x",
        "try: assert x\nexcept AssertionError: pass",
        "try: self.assertTrue(x)\nexcept (KeyError, Exception) as error: print(error)",
        "with contextlib.suppress(AssertionError): assert x",
    ],
)
def test_an_assertion_that_cannot_fail_counts_as_none(body):
    assert is_hollow(body)


@pytest.mark.parametrize(
    "body",
    [
        "assert x is None or x == 0",
        "assert x is None or y is not None",
        "assert x == x and x",
        "assert f() is f()",
        "assert len(x) >= 1",
        "try: assert x\nexcept KeyError: pass",
        "try: assert x\nexcept AssertionError: raise",
        "try: f()\nexcept Exception: pytest.fail('raised')",
        "try: f()\nexcept Exception: pass\nelse: assert x",
        "try: assert x\nfinally: close()",
        "return self.assertTrue(x)",
    ],
)
def test_an_assertion_that_can_fail_counts(body):
    assert not is_hollow(body)
