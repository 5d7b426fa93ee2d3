"""Turning prose and code into words that can be compared."""

import re
from itertools import pairwise

_IDENTIFIER = re.compile(r"[^\W\d]\w*")
_PART = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[^\W\dA-Z_]+")
_ENDING = re.compile(r"(?<=\w{3})(ations?|ings?|ed|es|(?<!s)s|e)$")
_FILLER = re.compile(
    "a|an|and|are|as|at|be|but|by|for|from|has|i|if|in|is|it|its|no|not|of|on|or|self|should|"
    "that|the|this|to|was|when|where|which|with"
)


def identifiers(text: str) -> list[str]:
    return _IDENTIFIER.findall(text)


def words(text: str) -> list[str]:
    """Stems, with `lateFee` and `late_fee` taken apart."""
    parts = map(str.lower, _PART.findall(text))
    return [_ENDING.sub("", part) for part in parts if not _FILLER.fullmatch(part)]


def phrases(text: str) -> set[str]:
    """Runs of three words, by which a quoted message is traced to the code that writes it."""
    pairs = pairwise(identifiers(text))
    return {f"{first} {second} {third}" for (first, second), (_, third) in pairwise(pairs)}


def code_names(text: str) -> set[str]:
    """The dotted names that are written as code, and so are not just English words."""
    found = re.finditer(r"(`|@|::|:|, in |\d in )?([^\W\d]\w*(?:(?:\.|::)[^\W\d]\w*)*)(\(?)", text)
    return {
        name.replace("::", ".")
        for before, name, after in (match.groups() for match in found)
        if before or after or re.search(r"[_.]|.[A-Z]", name)
    }
