"""Reading a suite of cases."""

from collections import Counter
from pathlib import Path

from hiro_pipeline.domain.cases import Case
from hiro_pipeline.domain.text import clip, folded
from hiro_pipeline.intake.files import at_most, decode, fault, name_of, read_bytes, told_apart, within_memory
from hiro_pipeline.intake.json_records import json_records
from hiro_pipeline.intake.validation import validate

_LIMIT_MB = 64
_LIMIT_CASES = 100_000


def read_cases(path: Path) -> tuple[Case, ...]:
    if cases := parse_cases(read_bytes(path, _LIMIT_MB), name_of(path)):
        return cases
    raise fault(name_of(path), None, "holds no cases")


def parse_cases(content: bytes, name: str) -> tuple[Case, ...]:
    with within_memory(name):
        return _with_one_spelling(_cases_in(content, name))


def _cases_in(content: bytes, name: str) -> list[Case]:
    cases: list[Case] = []
    lines_by_id: dict[str, int] = {}
    records = json_records(decode(content, name, _LIMIT_MB), name)
    for fields, place, line in told_apart(at_most(_LIMIT_CASES, "cases", records, name), name):
        case = validate(Case, fields, place, line)
        if case.id and case.id in lines_by_id:
            raise fault(
                place, line, f"the id {clip(case.id, 60)} is already used on line {lines_by_id[case.id]}"
            )
        lines_by_id[case.id] = line
        cases.append(case)
    return cases


def _with_one_spelling(cases: list[Case]) -> tuple[Case, ...]:
    """`Billing` and `billing ` are one category, under the commoner name."""
    spellings = [name for name, _ in Counter(case.category for case in cases).most_common()]
    usual = {folded(name): name for name in reversed(spellings)}
    renamed = {name: usual[folded(name)] for name in spellings}
    return tuple(case.model_copy(update={"category": renamed[case.category]}) for case in cases)
