"""Which ways of failing on the base show a bug, and which show only a test that cannot run there."""

import re
from dataclasses import dataclass

from hiro_pipeline.records.ideas import Idea
from hiro_pipeline.records.runs import HANG, Raised, TestResult

_HANG_WORDS = re.compile(
    r"(?i)\b(hang(s|ing)?|hung|deadlocks?|for ?ever|(infinite|endless)(ly)?( \w+)? loop"
    r"|loops? (infinite|endless)ly|non-?terminat\w+"
    r"|(never|not|n't) (return|end|finish|terminate|stop)s?(?! \w))"
)
_UNSUPPORTED_KEYWORD = re.compile(r"unexpected keyword argument '(\w+)'|'(\w+)' is an invalid keyword")
_UNSUPPORTED_ARGUMENT = re.compile(r"takes .* positional arguments? but \d+ .*given|takes no arguments")
_BAD_CALL = re.compile(r"missing \d+ required|multiple values for|takes no keyword")
_CALLEE = re.compile(r"(?<!\w)(?!__)(\w+|<lambda>)\(\) takes")
# An enum says only the name. pickle raises the same class for an object that it cannot store.
_ABOUT_A_NAME = re.compile(r"(?i)attribute|setter|deleter|member|field|^\S*$")
_OF_PLAIN_DATA = re.compile(r"'(NoneType|bool|int|float|str|bytes|list|tuple|set|dict)' object has no attr")
_OF_THE_WRONG_CLASS = re.compile(r"'(?:[\w.]+\.)?(\w+)' object (has no attribute|is not callable)")
_QUOTED = re.compile(r"(?<!\w)'[^']*'")
_NEW_NAME = re.compile(r"(module|type object) '[\w.]+' has no attribute|cannot import name|No module named")
_SPECIAL_METHOD = re.compile(r":__(?!init|new_|post_init)\w+__$")
_REMEDY = "test a call that the base accepts, or give the kind as feature"
_ASSERTIONS = {"AssertionError", "Failed", "DocTestFailure", "MultipleDoctestFailures"}
_NOT_THE_CODES_DOING = {"ImportError", "NameError", "SyntaxError", "SubprocessError", "Failed"}


@dataclass(frozen=True)
class Credit:
    """The failures that count as the bug."""

    crashes: bool = True
    keywords: frozenset[str] = frozenset()
    """Those that the tests pass. One that only production code passes wrongly is a bug like any other."""
    anything: bool = False
    """For a feature, which the base lacks altogether."""
    called: frozenset[str] = frozenset()
    """The names that the tests call."""

    def objection(self, red: TestResult, green: TestResult | None) -> str:
        """Why this failure on the base proves nothing, if it does not. `green` is the test with the patch."""
        if self.anything:
            return ""
        if red.phase != "call":
            when = {"collect": "cannot be collected", "setup": "fails in set-up"}.get(red.phase)
            return f"{when or 'fails in tear-down'} ({red.errors[0]})"
        for error in red.errors:
            if not _is_assertion(error) and (objection := self._against(error, red, green)):
                return f"raises {error}, {objection}"
        for error in _caught_only_in(red, green):
            if objection := self._against(error, red, green):
                return f"turns {error} into an assertion, {objection}"
        return ""

    def unnamed_callee(self, red: TestResult) -> str:
        """The function that could not take a test's arguments, if the test reached it under another name.

        Then the parameter may be new, or the base may have chosen the wrong function for a sound call.
        """
        return "" if self.anything else next(filter(None, map(self._callee_in, red.errors)), "")

    def _callee_in(self, error: Raised) -> str:
        if error.through_production or not _has_an_extra_argument(error):
            return ""
        callee = _CALLEE.search(error.message)
        return callee[1] if callee and callee[1] not in self.called else ""

    def _against(self, error: Raised, red: TestResult, green: TestResult | None) -> str:
        keyword = _UNSUPPORTED_KEYWORD.search(error.message) if error.name == "TypeError" else None
        if keyword and (keyword[1] or keyword[2]) in self.keywords:
            return f"which shows only that a keyword is new; {_REMEDY}"
        # Production code may call back into a test, which then asks for a new name.
        is_the_tests_own = error.raised_at.partition(":")[0] in files_of(red)
        if error.through_production and is_the_tests_own and _NEW_NAME.match(error.message):
            return "which shows only that a name is new"
        # Such a failure counts, and `unnamed_callee` then holds the patch for it.
        is_only_held = error in red.errors and bool(self._callee_in(error))
        if not (error.through_production or is_only_held):
            if _has_an_extra_argument(error):
                return f"which shows only that a parameter is new; {_REMEDY}"
            calls = (red.activity and red.activity.calls_production) or _wants_a_method(error, green)
            if not (calls and _may_be_about_a_result(error, red, green)):
                return "which does not come from production code"
        return "" if self.crashes else "and evidence.crashes credits assertions only"


def _wants_a_method(error: Raised, green: TestResult | None) -> bool:
    """A library chokes on a production object for want of a special method, which runs with the patch."""
    reached = green.activity.reached if green and green.activity else ()
    return "LookupError" not in error.lineage and any(map(_SPECIAL_METHOD.search, reached))


def _has_an_extra_argument(error: Raised) -> bool:
    return error.name == "TypeError" and bool(_UNSUPPORTED_ARGUMENT.search(error.message))


def _is_no_longer_returned(kind: str, red: TestResult, green: TestResult | None) -> bool:
    """Whether some function gave the test a result of this class on the base, and does not with the patch."""
    before, after = (set(test.activity.returned if test and test.activity else ()) for test in (red, green))
    still_called = {function for function, _ in after}
    return any(function in still_called and result == kind for function, result in before - after)


def _may_be_about_a_result(error: Raised, red: TestResult, green: TestResult | None) -> bool:
    """The test, or a library, chokes on what the code gave. A name that is missing is no such thing."""
    if error.on_a_closed_object or _OF_PLAIN_DATA.match(error.message):
        return True
    if wrong := _OF_THE_WRONG_CLASS.match(error.message):
        return _is_no_longer_returned(wrong[1], red, green)
    if "AttributeError" in error.lineage and _ABOUT_A_NAME.search(_QUOTED.sub("", error.message)):
        return False
    is_a_bad_call = error.name == "TypeError" and _BAD_CALL.search(error.message)
    return not (is_a_bad_call or is_hang(error)) and _NOT_THE_CODES_DOING.isdisjoint(error.lineage)


def reports_a_hang(idea: Idea) -> bool:
    """Then a test is not waited for as long."""
    return idea.raises == HANG or bool(_HANG_WORDS.search(f"{idea.title}\n{idea.body}"))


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


def _is_assertion(error: Raised) -> bool:
    is_one = not (_ASSERTIONS.isdisjoint(error.lineage) or is_hang(error))
    return is_one and not error.message.startswith("[XPASS")


def _caught_only_in(red: TestResult, green: TestResult | None) -> list[Raised]:
    """An exception that the test meets on both sides is its subject. One that goes away is the failure."""
    if not (red.activity and green and green.activity):
        return []
    expected = {error.name for error in (*green.activity.handled, *red.errors)}
    return [
        error for error in red.activity.handled if error.name not in expected and not _is_assertion(error)
    ]
