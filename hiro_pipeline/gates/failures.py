"""Which ways of failing on the base show a bug, and which show only a test that cannot run there."""

import ast
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass

from hiro_pipeline.records.ideas import Idea
from hiro_pipeline.records.runs import HANG, Raised, TestResult
from hiro_pipeline.records.syntax import final_name, module_of

_HANG_WORDS = re.compile(
    r"(?i)\b(hang(s|ing)?|hung|deadlocks?|for ?ever|(infinite|endless)(ly)?( \w+)? loop"
    r"|loops? (infinite|endless)ly|non-?terminat\w+"
    r"|(never|not|n't) (return|end|finish|terminate|stop)s?(?! \w))"
)
_UNSUPPORTED_KEYWORD = re.compile(r"unexpected keyword argument '(\w+)'|'(\w+)' is an invalid keyword")
_UNSUPPORTED_ARGUMENT = re.compile(r"takes .* positional arguments? but \d+ .*given|takes no arguments")
_INTO_NONE = re.compile(r"(cannot unpack non-iterable |')NoneType'? object(?! is not callable)")
_MISSING_ITEM = {"KeyError", "IndexError"}
_ASSERTIONS = {"AssertionError", "Failed", "DocTestFailure", "MultipleDoctestFailures"}
_EXPECTS_AN_EXCEPTION = {"raises", "assertRaises", "assertRaisesRegex"}
_MISFITS = {"AttributeError", "ImportError", "NameError", "TypeError"}
_TOO_GENERAL = {"Exception", "BaseException", "object"}


@dataclass(frozen=True)
class Credit:
    """The crashes that count as the reported bug."""

    named: frozenset[str]
    crashes: bool = True
    keywords: frozenset[str] = frozenset()
    """Those that the tests pass. One that only production code passes wrongly is a bug like any other."""
    expecting: frozenset[str] = frozenset()
    """The lines of the tests, as `path:line`, that are expected to raise."""

    def objection(self, red: TestResult, green: TestResult | None) -> str:
        """Why this failure on the base proves nothing, if it does not. `green` is the test with the patch."""
        if red.phase != "call":
            when = {"collect": "cannot be collected", "setup": "fails in set-up"}.get(red.phase)
            return f"{when or 'fails in tear-down'} ({red.errors[0]})"
        for error in red.errors:
            is_missed = _is_assertion(error) or (self.crashes and self._misses_an_expectation(error, red))
            if not is_missed and (objection := self._against(error)):
                return f"raises {error}, {objection}"
        for error in _caught_only_in(red, green):
            if objection := self._against(error):
                return f"turns {error} into an assertion, {objection}"
        return ""

    def _misses_an_expectation(self, error: Raised, red: TestResult) -> bool:
        """Whether a crash that no report would name is only the form that a wrong answer takes."""
        if not error.through_production:
            # The code gave None, or a result that lacks the reported item, and the test looked inside it.
            finds_nothing = _INTO_NONE.match(error.message) or _MISSING_ITEM & self.named & _kinds_of(error)
            return bool(red.activity and red.activity.calls_production and finds_nothing)
        if is_hang(error) or _UNSUPPORTED_KEYWORD.search(error.message):
            return False
        # The code raised one exception where the test expected another.
        if any(frame.rpartition(" in ")[0] in self.expecting for frame in error.traceback.splitlines()):
            return True
        # A careful test of a hang does not wait for it: it hands in something that raises if overused.
        is_the_tests_own = error.raised_at.rpartition(":")[0] in files_of(red)
        return HANG in self.named and is_the_tests_own and not _MISFITS & _kinds_of(error)

    def _against(self, error: Raised) -> str:
        keyword = _UNSUPPORTED_KEYWORD.search(error.message) if error.name == "TypeError" else None
        if keyword and (keyword[1] or keyword[2]) in self.keywords:
            return "which shows only that a keyword is new; test a call that the base accepts"
        if not error.through_production:
            if error.name == "TypeError" and _UNSUPPORTED_ARGUMENT.search(error.message):
                return "which shows only that a parameter is new; test a call that the base accepts"
            return "which does not come from production code"
        if not self.crashes:
            return "and evidence.crashes credits assertions only"
        if not self.named & _kinds_of(error):
            what, word = ("say that it hangs", HANG) if is_hang(error) else (f"name {error.name}", error.name)
            return (
                f"which the report does not name; if that is the bug, {what} in the commit message "
                f'or the title, or set `raises` to "{word}"'
            )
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


def lines_expected_to_raise(sources: Mapping[str, bytes]) -> frozenset[str]:
    return frozenset(f"{path}:{line}" for path, source in sources.items() for line in _under_raises(source))


def files_of(test: TestResult) -> set[str]:
    return {place.partition("::")[0] for place in (test.id, test.defined_at) if place}


def account_of(test: TestResult) -> str:
    """A failed test with its first error, as a builder or a person reads it."""
    lines = [f"{test.id} {test.subtest}".strip()]
    for error in test.errors[:1]:
        lines += [error.traceback, f"{error.name}: {error.message}"]
    return "\n".join(filter(None, lines))


def is_hang(error: Raised) -> bool:
    """pytest-timeout raises the same class as an unmet `pytest.raises`."""
    return error.name == HANG or (error.name == "Failed" and error.message.startswith("Timeout"))


def _kinds_of(error: Raised) -> set[str]:
    return {HANG} if is_hang(error) else set(error.lineage)


def _under_raises(source: bytes) -> Iterator[int]:
    for node in ast.walk(module_of(source)):
        match node:
            case ast.With(items=items) if any(_is_raises(item.context_expr) for item in items):
                yield from range(node.lineno, (node.end_lineno or 0) + 1)
            case ast.Call() if _is_raises(node):
                yield node.lineno


def _is_raises(node: ast.expr) -> bool:
    return isinstance(node, ast.Call) and final_name(node.func) in _EXPECTS_AN_EXCEPTION


def _is_assertion(error: Raised) -> bool:
    return bool(_ASSERTIONS & _kinds_of(error)) and not error.message.startswith("[XPASS")


def _caught_only_in(red: TestResult, green: TestResult | None) -> list[Raised]:
    """An exception that the test meets on both sides is its subject. One that goes away is the failure."""
    if not (red.activity and green and green.activity):
        return []
    expected = {error.name for error in (*green.activity.handled, *red.errors)}
    return [
        error for error in red.activity.handled if error.name not in expected and not _is_assertion(error)
    ]
