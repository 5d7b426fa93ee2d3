"""Reading hiro.toml, and refusing values that have the right type and still cannot work."""

import json
import os
import re
import tomllib
import unicodedata
from collections.abc import Iterator
from pathlib import Path

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from hiro_pipeline.inputs.files import decode, fault, read_bytes
from hiro_pipeline.inputs.json_records import check_nesting
from hiro_pipeline.inputs.validation import Location, dotted, explain, first_cause
from hiro_pipeline.records.errors import InputError
from hiro_pipeline.records.policy import POLICY_FILE, Policy

AS_WORDS = (
    'must be a list with one entry for each word, such as ["./restart", "--now"]; '
    'for a pipe or &&, write ["sh", "-c", "…"]'
)
_PLAIN_PATTERN = re.compile(r"[\w*][\w*./-]*")
_COMMANDS = (
    *(("promotion", duty) for duty in ("publish", "after", "health")),
    *(("builder", "command"), ("builder", "format"), ("suites", "ready"), ("discovery", "command")),
    ("target", "build"),
)


_LIMIT_MB = 1
_SECTION = re.compile(r"\s*\[+([\w .\"'-]+)\]+\s*(#.*)?")
_KEY = re.compile(r"([\w \t.\"'-]+)=")


def names_a_command(location: Location) -> bool:
    return location in _COMMANDS or location[:-1] == ("suites", "commands")


def unworkable(policy: Policy, root: Path | None) -> Iterator[tuple[Location, str]]:
    """Only with a root can a command in one string be told from a program whose path has a space."""
    for location, (program, *_) in _commands(policy):
        if not program or (root and re.search(r"\s", program) and not os.path.lexists(root / program)):
            yield location, AS_WORDS
    if "cron" in policy.discovery.model_fields_set and not _is_cron(policy.discovery.cron):
        yield ("discovery", "cron"), 'must be a cron expression of five fields, such as "*/15 * * * *"'
    if not all(map(_PLAIN_PATTERN.fullmatch, policy.target.editable)) and not _has_a_layout(policy):
        yield ("target", "editable"), 'must hold gitignore patterns with / between folders, as "src/shop/**"'


def _commands(policy: Policy) -> Iterator[tuple[Location, tuple[str, ...]]]:
    for section, key in _COMMANDS:
        if command := getattr(getattr(policy, section), key):
            yield (section, key), command
    for name, command in policy.suites.commands.items():
        yield ("suites", "commands", name), command


def _has_a_layout(policy: Policy) -> bool:
    # Imported here, so that commands start without it where the patterns are plain.
    from hiro_pipeline.records.layout import Layout

    try:
        Layout(policy)
    except (ValueError, re.error):
        return False
    return True


def _is_cron(expression: str) -> bool:
    # Imported here, so that commands start without it where the default schedule stands.
    from croniter import croniter

    return len(expression.split()) in (1, 5) and croniter.is_valid(expression, strict=True)


def read_policy(root: Path) -> Policy:
    file = root / POLICY_FILE
    if not file.exists():
        raise InputError(f"there is no {POLICY_FILE} in {root}; run `hiro init` to write one")
    return parse_policy(read_bytes(file, _LIMIT_MB), root)


def parse_policy(content: bytes, root: Path | None = None) -> Policy:
    text = decode(content, POLICY_FILE, _LIMIT_MB)
    try:
        sections = {"target": {}, **tomllib.loads(text)}
    except ValueError as error:
        raise fault(POLICY_FILE, None, f"is not valid TOML: {error}{_odd_character(text, error)}") from None
    except RecursionError:
        raise fault(POLICY_FILE, None, "is nested too deeply") from None
    check_nesting(sections, POLICY_FILE, None)
    try:
        # By way of JSON, where strict validation takes a list for a tuple.
        policy = Policy.model_validate_json(json.dumps(sections, default=str), strict=True)
    except ValidationError as error:
        problem = first_cause(error)
        raise fault(POLICY_FILE, _line_of(problem["loc"], text), _cause(problem)) from None
    for location, cause in unworkable(policy, root):
        raise fault(POLICY_FILE, _line_of(location, text), f"{dotted(location)} {cause}")
    return policy


def _cause(problem: ErrorDetails) -> str:
    if problem["type"] == "tuple_type" and names_a_command(problem["loc"]):
        return f"{dotted(problem['loc'])} {AS_WORDS}"
    return explain(Policy, problem)


def _odd_character(text: str, error: ValueError) -> str:
    """What a word processor or a web page puts in looks the same as what TOML wants."""
    if place := re.search(r"line (\d+), column (\d+)", str(error)):
        character = text.split("\n")[int(place[1]) - 1][int(place[2]) - 1 :][:1]
        if not character.isascii():
            return f"; retype the {unicodedata.name(character, 'character').lower()} there in plain ASCII"
    return ""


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
