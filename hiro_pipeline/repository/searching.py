"""Finding out which of some values a commit already holds."""

import tempfile
from functools import lru_cache

from hiro_pipeline.domain.text import folded
from hiro_pipeline.repository.repository import Repository


@lru_cache(maxsize=16)
def absent_from(repository: Repository, commit: str, values: frozenset[str]) -> frozenset[str]:
    """Those that stand in none of its text files, in any letter case."""
    wanted = [value for value in values if value.strip() and "\n" not in value and "\0" not in value]
    if not wanted:
        return values
    # In a file, since other users can read a command line.
    with tempfile.NamedTemporaryFile() as patterns:
        patterns.write("\n".join(wanted).encode(errors="replace"))
        patterns.flush()
        options = ("-I", "-h", "--fixed-strings", "--ignore-case", "--only-matching", "--no-color")
        found = repository.ask("grep", *options, "-f", patterns.name, commit) or ""
    held = "\n".join(map(folded, set(found.splitlines())))
    return frozenset(value for value in values if folded(value) not in held)
