"""Keeping a private idea's inputs out of whatever is committed, shown or published."""

import ast
import re
from collections.abc import Iterator
from contextlib import suppress

from pydantic import JsonValue

from hiro_pipeline.records.cases import Case
from hiro_pipeline.records.ideas import Idea
from hiro_pipeline.records.packets import Construction
from hiro_pipeline.records.redaction import Redaction, Secrets
from hiro_pipeline.records.verdicts import PRIVACY, all_clear

WITHHELD = "[private]"

_SHORTEST_INPUT, _FEWEST_DIGITS, _FEWEST_DISTINCT_DIGITS = 6, 5, 3
_WORD = re.compile(r"\w(?:[\w.+@-]{0,200}\w)?")
_TWO_WORDS = re.compile(r"(?=\b(([^\W\d_]{2,40})[ ,]{1,3}([^\W\d_]{2,40}))\b)")


def may_be_shown(patch: Construction, *, private: bool) -> bool:
    """A patch that was refused, or was made while the idea was public, may quote the very input."""
    return not private or (patch.screened_as_private and all_clear(patch.gates) and not names_an_input(patch))


def names_an_input(patch: Construction) -> bool:
    return any(gate.name == PRIVACY and gate.holds for gate in patch.gates)


def may_be_a_label(value: str) -> bool:
    return len(value.split()) == 1 and not _identifies(value)


def kept_private(secrets: Secrets, idea: Idea) -> Idea:
    """The harness writes a public replay into the commit, so one that holds a credential is not public."""
    cases = (*idea.replay, *idea.peers) if secrets.credentials.names and not idea.private else ()
    holds_one = any(secrets.credentials.found_in(case.model_dump_json()) for case in cases)
    return idea.model_copy(update={"private": True}) if holds_one else idea


def private_inputs(idea: Idea) -> Redaction:
    """What could identify somebody: a private idea's inputs, and the names, addresses and numbers in them.

    A value such as 30 or "" identifies nobody, and a fix may well need it.
    """
    if not idea.private:
        return Redaction()
    texts = {text.strip() for case in (*idea.replay, *idea.peers) for text in _inputs(case)}
    values = {text for text in texts if len(text) >= _SHORTEST_INPUT and any(map(str.isalpha, text))}
    texts |= {text for case in (*idea.replay, *idea.peers) for text in _expected(case)}
    for text in texts:
        values.update(both for both, *words in _TWO_WORDS.findall(text) if all(map(str.istitle, words)))
    for text in (*texts, idea.title, idea.body):
        values.update(filter(_identifies, _WORD.findall(text)))
    return Redaction(dict.fromkeys(values, WITHHELD.strip("[]")))


def _identifies(word: str) -> bool:
    digits = [character for character in word if character.isdigit()]
    return "@" in word or (len(digits) >= _FEWEST_DIGITS and len(set(digits)) >= _FEWEST_DISTINCT_DIGITS)


def _inputs(case: Case) -> Iterator[str]:
    yield from _leaves([*case.args, *case.kwargs.values()])
    for source in (case.setup, case.expression or ""):
        with suppress(SyntaxError, ValueError):
            constants = (node.value for node in ast.walk(ast.parse(source)) if isinstance(node, ast.Constant))
            yield from (
                one.decode(errors="replace") if isinstance(one, bytes) else str(one) for one in constants
            )


def _expected(case: Case) -> Iterator[str]:
    return _leaves([case.expect.equals, case.expect.contains, case.expect.not_contains, case.expect.matches])


def _leaves(value: JsonValue) -> Iterator[str]:
    if isinstance(value, dict):
        # A key is mostly the name of a field, which a fix must be free to use.
        yield from filter(_identifies, value)
        yield from _leaves(list(value.values()))
    elif isinstance(value, list):
        for item in value:
            yield from _leaves(item)
    else:
        yield str(value)
