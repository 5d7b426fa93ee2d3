"""Which ways of failing on the base show a bug, and which show only a test that cannot run there."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

from hiro_pipeline.domain.ideas import Idea
from hiro_pipeline.domain.runs import HANG, Raised, TestResult

_HANG_WORDS = re.compile(
    r"(?i)\b(hang(s|ing)?|hung|deadlocks?|for ?ever|(infinite|endless)(ly)?( \w+)? loop"
    r"|loops? (infinite|endless)ly|non-?terminat\w+"
    r"|(never|not|n't) (return|end|finish|terminate|stop)s?(?! \w))"
)
_UNSUPPORTED_KEYWORD = re.compile(r"unexpected keyword argument '(\w+)'|'(\w+)' is an invalid keyword")
_ASSERTIONS = {"AssertionError", "Failed", "DocTestFailure", "MultipleDoctestFailures"}
_MISFITS = {"AttributeError", "ImportError", "NameError", "TypeError"}
_TOO_GENERAL = {"Exception", "BaseException", "object"}


@dataclass(frozen=True)
class Credit:
    """The crashes that count as the reported bug."""

    named: frozenset[str]
    crashes: bool = True
    keywords: frozenset[str] = frozenset()
    """Those that the tests pass. One that only production code passes wrongly is a bug like any other."""

    def objection(self, red: TestResult, green: TestResult | None) -> str:
        """Why this failure on the base proves nothing, if it does not. `green` is the test with the patch."""
        if red.phase != "call":
            when = {"collect": "cannot be collected", "setup": "fails in set-up"}.get(red.phase)
            return f"{when or 'fails in tear-down'} ({red.errors[0]})"
        for error in red.errors:
            if _is_assertion(error) or self._is_a_tripwire(error, red):
                continue
            if objection := self._against(error):
                return f"raises {error}, {objection}"
        for error in _caught_only_in(red, green):
            if objection := self._against(error):
                return f"turns {error} into an assertion, {objection}"
        return ""

    def _is_a_tripwire(self, error: Raised, red: TestResult) -> bool:
        """A careful test of a hang does not wait for it: it hands in something that raises if overused."""
        files = {place.partition("::")[0] for place in (red.id, red.defined_at)}
        is_the_tests_own = error.through_production and error.raised_at.rpartition(":")[0] in files
        return self.crashes and HANG in self.named and is_the_tests_own and not _MISFITS & kinds_of(error)

    def _against(self, error: Raised) -> str:
        keyword = _UNSUPPORTED_KEYWORD.search(error.message) if error.name == "TypeError" else None
        if keyword and (keyword[1] or keyword[2]) in self.keywords:
            return "which shows only that a keyword is new"
        if not error.through_production:
            return "which does not come from production code"
        if not self.crashes:
            return "and evidence.crashes credits assertions only"
        if not self.named & kinds_of(error):
            return "which the report does not name"
        return ""


def named_crashes(idea: Idea, replayed: Iterable[TestResult] = ()) -> frozenset[str]:
    """An idea names an exception in `raises`, in its text, or by what its replay raises on the base."""
    text = f"{idea.title}\n{idea.body}"
    names = set(re.findall(r"\w+", text)) - _TOO_GENERAL - {HANG}
    if _HANG_WORDS.search(text):
        names.add(HANG)
    if idea.raises:
        names.add(idea.raises.rpartition(".")[2])
    if "recursion" in text.lower():
        names.add("RecursionError")
    for test in replayed:
        errors = (*test.errors, *(test.activity.handled if test.activity else ()))
        names |= {HANG if is_hang(error) else error.name for error in errors}
    # An endless loop that builds something meets the memory limit first.
    return frozenset(names | {"MemoryError"} if HANG in names else names)


def kinds_of(error: Raised) -> set[str]:
    return {HANG} if is_hang(error) else set(error.lineage)


def is_hang(error: Raised) -> bool:
    """pytest-timeout raises the same class as an unmet `pytest.raises`."""
    return error.name == HANG or (error.name == "Failed" and error.message.startswith("Timeout"))


def _is_assertion(error: Raised) -> bool:
    return bool(_ASSERTIONS & kinds_of(error)) and not error.message.startswith("[XPASS")


def _caught_only_in(red: TestResult, green: TestResult | None) -> list[Raised]:
    """An exception that the test meets on both sides is its subject. One that goes away is the failure."""
    if not (red.activity and green and green.activity):
        return []
    expected = {error.name for error in (*green.activity.handled, *red.errors)}
    return [
        error for error in red.activity.handled if error.name not in expected and not _is_assertion(error)
    ]
