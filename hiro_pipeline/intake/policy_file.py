"""Reading hiro.toml."""

import json
import re
import tomllib
from pathlib import Path

from pydantic import ValidationError

from hiro_pipeline.domain.errors import InputError
from hiro_pipeline.domain.policy import POLICY_FILE, Policy
from hiro_pipeline.intake.files import decode, fault, read_bytes
from hiro_pipeline.intake.json_records import check_nesting
from hiro_pipeline.intake.validation import Location, explain, first_cause

_LIMIT_MB = 1
_SECTION = re.compile(r"\s*\[+([\w .\"'-]+)\]+\s*(#.*)?")
_KEY = re.compile(r"([\w \t.\"'-]+)=")


def read_policy(root: Path) -> Policy:
    file = root / POLICY_FILE
    if not file.exists():
        raise InputError(f"there is no {POLICY_FILE} in {root}; run `hiro init` to write one")
    return parse_policy(read_bytes(file, _LIMIT_MB))


def parse_policy(content: bytes) -> Policy:
    text = decode(content, POLICY_FILE, _LIMIT_MB)
    try:
        sections = {"target": {}, **tomllib.loads(text)}
    except (ValueError, RecursionError) as error:
        cause = error if isinstance(error, ValueError) else "it is nested too deeply"
        raise fault(POLICY_FILE, None, f"is not valid TOML: {cause}") from None
    check_nesting(sections, POLICY_FILE, None)
    try:
        # By way of JSON, where strict validation takes a list for a tuple.
        policy = Policy.model_validate_json(json.dumps(sections, default=str), strict=True)
    except ValidationError as error:
        problem = first_cause(error)
        raise fault(POLICY_FILE, _line_of(problem["loc"], text), explain(Policy, problem)) from None
    if "cron" in policy.discovery.model_fields_set and not _is_cron(policy.discovery.cron):
        cause = 'discovery.cron must be a cron expression of five fields, such as "*/15 * * * *"'
        raise fault(POLICY_FILE, _line_of(("discovery", "cron"), text), cause)
    return policy


def _is_cron(expression: str) -> bool:
    # Imported here, so that commands start without it where the default schedule stands.
    from croniter import croniter

    return len(expression.split()) in (1, 5) and croniter.is_valid(expression, strict=True)


def _line_of(location: Location, text: str) -> int | None:
    """The line that sets this key, or else the nearest that holds it. tomllib keeps no positions."""
    lines: dict[Location, int] = {}
    section: Location = ()
    for number, line in enumerate(text.split("\n"), 1):
        if header := _SECTION.fullmatch(line):
            section = _parts(header[1])
            lines.setdefault(section, number)
        elif key := _KEY.match(line):
            lines.setdefault((*section, *_parts(key[1])), number)
    holders = (location[:length] for length in range(len(location), 0, -1))
    return next((lines[holder] for holder in holders if holder in lines), None)


def _parts(key: str) -> Location:
    return tuple(part.strip(" \t\"'") for part in key.split("."))
