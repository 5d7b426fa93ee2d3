import pytest

from hiro_pipeline.builders.context.passages import Index
from hiro_pipeline.builders.context.ranking import Clues
from hiro_pipeline.builders.context.selection import select
from hiro_pipeline.builders.kit import Kit
from hiro_pipeline_tests.runners import make_runner, write_files

FILLER = "".join(f"def helper_{number}(value):\n    return value + {number}\n\n\n" for number in range(300))
STEPS = "    rows = list(rows)\n" * 200
FILES = {
    "shop/big.py": f'''{FILLER}
def invoice(lines):
    return _pennies(sum(lines))


def _pennies(amount):
    return int(amount * 100)


class Voucher:
    def redeem(self):
        raise ValueError("this code has already been used")


def ship(parcel):
    """Work out the postage from the weight."""
    return parcel.grams // 7


def export(rows):
{STEPS}    separator = ";"
{STEPS}
{FILLER.replace("helper", "other")}''',
    "shop/rates.json": '{"vat": 20}',
    "shop/broken.py": "def unfinished(:\n",
    "tests/conftest.py": "def basket():\n    return [1, 2]\n",
    "tests/test_big.py": """
        from shop.big import invoice, ship


        def test_shipping():
            assert ship


        def test_invoice(basket):
            assert invoice(basket) == 300
        """,
}


@pytest.fixture(scope="module")
def index(tmp_path_factory):
    folder = tmp_path_factory.mktemp("shop")
    write_files(folder, FILES)
    return Index.of(folder, make_runner(folder).layout)


def shown(index, clues, wanted=(), test_share=0):
    context = select(index, clues, wanted, 2000, test_share=test_share)
    text = "\n".join(excerpt.text for excerpt in context.excerpts)
    assert len("\n".join([text, *context.signatures, *context.files]).encode()) <= 2000
    return text


@pytest.mark.parametrize(
    ("report", "line"),
    [
        ("invoice([0.29]) is a penny short", "return int(amount * 100)"),
        ("I get 'this code has already been used' the first time", "def redeem(self):"),
        ("The postage is too high for light weights", "return parcel.grams // 7"),
        ('File "/opt/lib/site-packages/shop/big.py", line 402', "return value + 100"),
        ("export() uses the wrong separator", 'separator = ";"'),
        ("The vat rate is out of date", '{"vat": 20}'),
    ],
    ids=["callee", "message", "words", "traceback", "long function", "data file"],
)
def test_a_report_leads_to_its_code_in_a_file_far_larger_than_the_room(index, report, line):
    assert line in shown(index, Clues(report))


def test_the_example_is_a_test_of_the_suspect_with_its_imports_and_fixture(index):
    text = shown(index, Clues("invoice([0.29]) is a penny short"), test_share=0.3)
    assert "def test_invoice(basket):" in text
    assert "from shop.big import invoice, ship" in text
    assert "return [1, 2]" in text


def test_a_test_that_the_last_edit_broke_is_shown(index):
    clues = Clues("invoice() is wrong", feedback="1 new failure: tests/test_big.py::test_shipping")
    assert "assert ship" in shown(index, clues)


@pytest.mark.parametrize(
    "wish",
    ["shop/big.py::Voucher.redeem", "Voucher", "redeem", "shop.big:Voucher.redeem", "big.py:1209-1213"],
)
def test_code_can_be_asked_for_in_any_usual_way(index, wish):
    assert "already been used" in shown(index, Clues("nothing"), index.look_up(wish))


def test_no_wish_link_or_kit_file_reaches_a_case_suite(tmp_path):
    tree, held_out = tmp_path / "tree", tmp_path / "held_out.jsonl"
    write_files(
        tmp_path, {"held_out.jsonl": "{}", "tree/shop/cases.jsonl": "{}", "tree/.hiro/builder/a.md": "A"}
    )
    (tree / "shop/link.py").symlink_to(held_out)
    (tree / ".hiro/builder/link.md").symlink_to(held_out)
    index = Index.of(tree, make_runner(tree, suites={"held_out": "shop/cases.jsonl"}).layout)
    wishes = ("shop/link.py", "shop/cases.jsonl", "../held_out.jsonl", str(held_out))
    assert [index.look_up(wish) for wish in wishes] == [[]] * 4
    assert Kit.read(tree).files == {"a.md": "A"}
