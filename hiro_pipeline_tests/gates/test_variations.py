"""Whatever a test looks like, varying it gives Python, and the same Python for the same seed."""

import ast
from itertools import islice
from random import Random

import pytest

from hiro_pipeline.gates.differences.changed_code import ChangedCode
from hiro_pipeline.gates.differences.parents import Parent, Variation
from hiro_pipeline.gates.differences.sweep import sweep
from hiro_pipeline.gates.differences.texts import varied_texts
from hiro_pipeline.gates.differences.variations import Variations
from hiro_pipeline.records.layout import FileChange
from hiro_pipeline.sandbox.programs import ProgramResult

BASE = b"""
class Cart:
    def __init__(self, owner: str = "", /, *items, mode: Literal["a", "b"] = "a", **options):
        self.mode = mode + "{}" if options.get("rate") else 1.5

    @size.setter
    def size(self, value): ...

    def add(self, item, count=ONE, *, wrap: bool = False, **notes):
        return item.__annotations__
"""
PATCHED = BASE.replace(b"1.5", b"-2").replace(b"*, wrap", b"now=0, *, wrap")
CHANGED = ChangedCode([FileChange("shop.py", BASE, PATCHED)], {"shop.py": BASE})
PROGRAMS = [
    ("cart = Cart('', b'\\xff', mode='é{0}', **{'rate': -1})", "cart.size = f'{cart!r:>{3}}'"),
    ("rows = {**other, 'mode': (), 2: {1.5}}", "rows['mode'] = [*rows]", "cart = Cart(*rows, rate=None)"),
    ("@wraps(Cart(mode='b'))\ndef cart(n=0):\n    return Cart(n, 'a b\\nc')", "[Cart(x) for x in 'ab']"),
    ("cart = Cart()",),
    ("class Row:\n    a: Dict[str, 'Row']\n    b: tuple[()] | None", "cart = Cart(Cart(Row))"),
    ("cart = carts[0](mode='12 000')", "Cart(10_000)"),
    ("cart = 1",),
    ("pass",),
]


def varied(seed):
    def parent_of(variation):
        reaching = tuple(range(len(variation.program)))
        return Parent(
            variation,
            ProgramResult(reaching=reaching, texts=("a b", "12"), objects={"cart": ("Cart",)}),
            CHANGED,
        )

    random, parents = Random(seed), [parent_of(Variation(program)) for program in PROGRAMS]
    variations = Variations(PROGRAMS, parents, CHANGED, random)
    swept = list(sweep(parents, [], variations, CHANGED))
    swept += [one.variation for one in islice(varied_texts(parents, variations.neighbours, random), 100)]
    for _ in range(600):
        if variation := variations.of(random.choice(parents)):
            parents.append(parent_of(variation))
    return [one.program for one in (*swept, *(parent.variation for parent in parents))]


@pytest.mark.parametrize("seed", range(3))
def test_variations_are_seeded_and_parse(seed):
    programs = varied(seed)

    assert len(set(programs)) > 400
    assert programs == varied(seed)
    assert all(ast.parse(statement).body for program in programs for statement in program)
