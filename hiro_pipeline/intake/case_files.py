"""Reading a suite of cases."""

from collections import Counter
from pathlib import Path

from hiro_pipeline.domain.cases import Case
from hiro_pipeline.domain.text import clip, folded
from hiro_pipeline.intake.files import at_most, decode, fault, read_bytes
from hiro_pipeline.intake.json_records import json_records
from hiro_pipeline.intake.validation import validate

_LIMIT_MB = 64
_LIMIT_CASES = 100_000


def read_cases(path: Path) -> tuple[Case, ...]:
    if cases := parse_cases(read_bytes(path, _LIMIT_MB), str(path)):
        return cases
    raise fault(str(path), None, "holds no cases")


def parse_cases(content: bytes, name: str) -> tuple[Case, ...]:
    cases: list[Case] = []
    lines_by_id: dict[str, int] = {}
    records = json_records(decode(content, name, _LIMIT_MB), name)
    for line, fields in at_most(_LIMIT_CASES, "cases", records, name):
        case = validate(Case, fields, name, line)
        if case.id and case.id in lines_by_id:
            raise fault(
                name, line, f"the id {clip(case.id, 60)} is already used on line {lines_by_id[case.id]}"
            )
        lines_by_id[case.id] = line
        cases.append(case)
    return _with_one_spelling(cases)


def _with_one_spelling(cases: list[Case]) -> tuple[Case, ...]:
    """`Billing` and `billing ` are one category, under the commoner name."""
    spellings = [name for name, _ in Counter(case.category for case in cases).most_common()]
    usual = {folded(name): name for name in reversed(spellings)}
    renamed = {name: usual[folded(name)] for name in spellings}
    return tuple(case.model_copy(update={"category": renamed[case.category]}) for case in cases)
