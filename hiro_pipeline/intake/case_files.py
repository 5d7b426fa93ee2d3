"""Reading a suite of cases."""

from pathlib import Path

from hiro_pipeline.domain.cases import Case
from hiro_pipeline.domain.text import clip
from hiro_pipeline.intake.files import at_most, decode, fault, read_bytes
from hiro_pipeline.intake.json_records import json_records
from hiro_pipeline.intake.validation import validate

_LIMIT_MB = 64
_LIMIT_CASES = 100_000


def read_cases(path: Path) -> tuple[Case, ...]:
    return parse_cases(read_bytes(path, _LIMIT_MB), str(path))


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
    return tuple(cases)
