"""Values in hiro.toml that have the right type and still cannot work."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from hiro_pipeline.domain.policy import Policy
from hiro_pipeline.intake.validation import Location

AS_WORDS = (
    'must be a list with one entry for each word, such as ["./restart", "--now"]; '
    'for a pipe or &&, write ["sh", "-c", "…"]'
)
_PLAIN_PATTERN = re.compile(r"[\w*][\w*./-]*")
_COMMANDS = (
    *(("promotion", duty) for duty in ("publish", "after", "health")),
    *(("builder", "command"), ("builder", "format"), ("suites", "ready"), ("discovery", "command")),
)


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
    from hiro_pipeline.domain.layout import Layout

    try:
        Layout(policy)
    except (ValueError, re.error):
        return False
    return True


def _is_cron(expression: str) -> bool:
    # Imported here, so that commands start without it where the default schedule stands.
    from croniter import croniter

    return len(expression.split()) in (1, 5) and croniter.is_valid(expression, strict=True)
