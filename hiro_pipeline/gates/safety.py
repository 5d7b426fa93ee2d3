"""Whether a patch makes the target do something dangerous that it did not do before."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path, PurePosixPath

from hiro_pipeline.gates.hazards import Use, uses_in
from hiro_pipeline.gates.imports import Modules
from hiro_pipeline.records.layout import FileChange, Layout, Role
from hiro_pipeline.records.policy import Hazard, Policy
from hiro_pipeline.records.syntax import module_of
from hiro_pipeline.records.text import name_some
from hiro_pipeline.records.verdicts import Gate, GateResult

_DEEDS: dict[Hazard, str] = {
    "process": "starts a process",
    "network": "uses the network",
    "eval": "evaluates a string",
    "exit": "exits the interpreter",
    "harness": "reaches for the tests or what runs them",
}
_HARNESS_ITSELF = re.compile(r"hiro_inside|receipt\.jsonl")


def judge_safety(changes: Sequence[FileChange], policy: Policy, base: Path) -> GateResult:
    layout, answers = Layout(policy), _answers(policy)
    sources = [change for change in changes if change.is_python]
    production, tests = layout.select(sources, Role.PRODUCTION), layout.select(sources, Role.TEST)
    modules = Modules.of(sources, layout, base)
    found = list(_new_uses(production, answers, modules))
    # Tests may start processes and import pytest. They have no business with the harness.
    suspects = _new_uses(list(filter(_names_the_harness, tests)), answers, modules)
    found += [(path, use) for path, use in suspects if _HARNESS_ITSELF.search(use.what)]
    findings = {
        (path, use.line, use.kind): f"{path}:{use.line} {_DEEDS[use.kind]} ({use.what})"
        for path, use in found
        if use.kind not in policy.evidence.allow
    }
    if not findings:
        return Gate.SAFETY.passed("no new process, socket, evaluation, exit or test detection")
    kinds = ", ".join(sorted({f'"{kind}"' for _, _, kind in findings}))
    detail = "\n".join([*findings.values(), f"To permit this, list {kinds} in evidence.allow."])
    return Gate.SAFETY.failed(name_some(findings.values(), 2), detail)


def _names_the_harness(test: FileChange) -> bool:
    return any(word in (test.after or b"") for word in (b"hiro", b"receipt"))


def _new_uses(
    changes: Sequence[FileChange], answers: re.Pattern[str], modules: Modules
) -> Iterator[tuple[str, Use]]:
    """A use is not new if it only moved, or if its function did that kind of thing already."""

    def uses(path: str, source: bytes | None) -> list[tuple[str, Use]]:
        # What does not parse is stopped by the next gate.
        module = module_of(source)
        return [(path, use) for use in uses_in(module, answers, lambda name: modules.is_a_test(name, path))]

    before = [use for change in changes for use in uses(change.path, change.before)]
    after = [use for change in changes for use in uses(change.path, change.after)]
    habits = {(path, use.scope, use.kind) for path, use in before if use.kind != "harness"}
    added = Counter(use.what for _, use in after) - Counter(use.what for _, use in before)
    known = {(path, use.scope, use.what) for path, use in before}
    for path, use in after:
        is_habit = (path, use.scope, use.kind) in habits or (path, use.scope, use.what) in known
        if use.what in added and not is_habit:
            yield path, use


def _answers(policy: Policy) -> re.Pattern[str]:
    suites = [PurePosixPath(path).name for path in (policy.suites.public, policy.suites.held_out) if path]
    tests = [] if policy.target.tests == "." else [rf"{re.escape(policy.target.tests)}/\S*"]
    names = [*map(re.escape, suites), *tests, r"test_\w+\.py"]
    return re.compile(rf"(\S*/)?({'|'.join(names)})")
