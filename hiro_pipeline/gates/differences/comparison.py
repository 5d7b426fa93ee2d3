"""Comparing the base with a patch, from the seeds to at most ten differences that have been run as shown."""

import math
import re
import time
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from itertools import chain, islice
from pathlib import PurePosixPath

from hiro_pipeline.gates.differences.changed_code import ChangedCode
from hiro_pipeline.gates.differences.findings import (
    Change,
    Evaluated,
    FoundDifference,
    Ranking,
    change_between,
    shared_start,
)
from hiro_pipeline.gates.differences.search import InputSearch, Sides
from hiro_pipeline.gates.differences.seeds import (
    Seed,
    program_of,
    seeds_of_docs,
    seeds_of_examples,
    seeds_of_tests,
)
from hiro_pipeline.gates.differences.shrinking import shrunk
from hiro_pipeline.gates.differences.signatures import BrokenSignature, broken_signatures
from hiro_pipeline.gates.differences.source import code, for_pasting
from hiro_pipeline.records.cases import Call
from hiro_pipeline.records.ideas import Idea
from hiro_pipeline.records.layout import FileChange, Role
from hiro_pipeline.records.privacy import private_inputs
from hiro_pipeline.records.verdicts import BehaviourChange
from hiro_pipeline.sandbox.folders import Tree
from hiro_pipeline.sandbox.programs import (
    QUICK_SECONDS,
    VALUE,
    ChildGone,
    Program,
    ProgramResult,
    program_runner,
)
from hiro_pipeline.sandbox.runner import Runner

MOST_SHOWN = 10
_MOST_SHRUNK, _MOST_EXAMINED, _MOST_SIGNATURES, _REPEATS = 16, 30, 2, 6
_FRESH_SECONDS, _SLOWER, _SHRINKING_SECONDS, _SECONDS_TO_SHRINK_ONE = 3, 20, 40, 5


@dataclass(frozen=True)
class BehaviourComparison:
    inputs: int = 0
    """How many reached the change on both sides."""
    differences: tuple[BehaviourChange, ...] = ()
    doubts: tuple[str, ...] = ()
    """A sentence for each new crash, hang and broken signature, with no line number in it."""
    fault: str | None = None
    """Why it stopped early."""
    lines: Mapping[str, Collection[int]] = field(default_factory=dict)
    """Those of the changed functions that ran with the patch."""
    names: Collection[str] = ()
    """The names that those lines use."""
    unshown: int = 0
    """How many differences are left out because they hold a secret, or need a private name."""
    only_unclaimed: bool = False
    """Of a refactor: it differs only on inputs of types that nothing says the code takes."""


def compare(
    runner: Runner,
    base: Tree,
    changes: Sequence[FileChange],
    idea: Idea,
    contract: Collection[str] = (),
    proposed: Sequence[Call] = (),
) -> BehaviourComparison:
    """`contract` has the ids of the tests that show the fix. With none, no difference is taken as meant.

    `proposed` are a model's inputs. They run after the search and apart from it, so they can only add.
    """
    layout, paths, budget = runner.layout, runner.sandbox.import_paths, runner.policy.evidence.variations
    production, tests = (layout.select(changes, role) for role in (Role.PRODUCTION, Role.TEST))
    if not (production and budget):
        return BehaviourComparison()
    sources = base.read(lambda path: path.endswith(".py"))
    roles = {path: layout.role_in(base.export, path) for path in sources}
    changed = ChangedCode(
        production, {path: sources[path] for path in sources if roles[path] is Role.PRODUCTION}
    )
    suite = {
        path: sources[path] for path in sources if roles[path] is Role.TEST or path.endswith("conftest.py")
    }
    # Peers and held-out cases are never read here, so no finding can show one.
    replays = [Seed(program_of(case), is_asked_for=True) for case in idea.replay if not idea.private]
    prose = base.read(lambda path: layout.role(path) is Role.PROSE)
    packaging = base.read(lambda path: path.endswith(("pyproject.toml", "setup.cfg", "setup.py")))
    seeds = chain(
        replays, seeds_of_examples(changed, paths), seeds_of_tests(suite, tests, changed, contract, paths)
    )
    broken = broken_signatures(changed, paths, (prose | suite | packaging).values())
    found: list[tuple[BehaviourChange, str | None]] = []
    lines: Mapping[str, Collection[int]] = {}
    inputs, fault, only_unclaimed = 0, None, False
    private: list[FoundDifference] = []
    # Both have the base's tests, so that a changed data file among them makes no difference.
    trees = base, base.changed(production)
    try:
        with _sides(runner, trees, changed) as sides:
            broken = [one for one in broken if not _is_still_there(sides, one)]
            to_show = [_ProgramToShow(one.program, doubt=one.sentence) for one in broken[:_MOST_SIGNATURES]]
            search = InputSearch(sides, changed, budget)
            search.run(list(islice(seeds, max(budget // 3, 1))), seeds_of_docs(prose, changed, paths))
            inputs, lines = search.inputs, search.lines
            # Where any difference decides, those on inputs that the code never claimed to take must not.
            unclaimed = [one for one in search.findings if idea.kind == "refactor" and one.variation.is_weak]
            claimed = [one for one in search.findings if not (unclaimed and one.variation.is_weak)]
            modules = {part for path in sources for part in PurePosixPath(path).with_suffix("").parts}
            shortlist = _Shortlist(sides, search.intended, modules, private)
            best = shortlist.best(claimed)
            while to_show := to_show + list(islice(best, max(MOST_SHOWN - len(found) - len(to_show), 0))):
                found += _as_shown(runner, trees, to_show)
                to_show = []
            if proposed and not idea.private:
                further = InputSearch(sides, changed, budget)
                further.try_as_they_are(Seed(program_of(call)) for call in proposed)
                found += _as_shown(runner, trees, list(shortlist.best(further.findings)))
            if only_unclaimed := bool(unclaimed and not (found or private)):
                found += _as_shown(runner, trees, list(shortlist.best(unclaimed)))
    except ChildGone as ending:
        fault = f"the process that ran the inputs {ending}"
    doubts = dict.fromkeys(filter(None, [*(one.sentence for one in broken), *(doubt for _, doubt in found)]))
    shown = [one for one in dict.fromkeys(one for one, _ in found) if _may_be_shown(one, runner, idea)]
    shown.sort(key=lambda one: not one.holds)
    return BehaviourComparison(
        inputs,
        tuple(shown[:MOST_SHOWN]),
        tuple(doubts),
        fault,
        lines,
        changed.new.names_run(lines),
        len(dict(found)) - len(shown) + len(private),
        only_unclaimed,
    )


def _is_still_there(sides: Sides, broken: BrokenSignature) -> bool:
    """A name that neither side has here may be one for another platform, so it stays a doubt."""
    if not broken.may_be_inherited:
        return False
    for side in sides:
        side.load(broken.program[:-1])
    old, new = (_last_evaluated(broken.program, side.run([broken.program])[0]) for side in sides)
    return old is not None and old == new and not old.error and old.text != "False"


def _may_be_shown(change: BehaviourChange, runner: Runner, idea: Idea) -> bool:
    text = "\n".join((change.setup, change.expression, change.before, change.after))
    return runner.sandbox.redact(text) == text and not private_inputs(idea).found_in(text)


@contextmanager
def _sides(runner: Runner, trees: Sequence[Tree], changed: ChangedCode) -> Iterator[Sides]:
    with (
        program_runner(runner, trees[0], changed.old.watched, _deadline(runner)) as old,
        program_runner(runner, trees[1], changed.new.watched, _deadline(runner)) as new,
    ):
        yield Sides(old, new)


def _deadline(runner: Runner) -> float:
    """Only for a child that is stuck: the budget ends a search long before."""
    policy = runner.policy
    return time.monotonic() + policy.suites.timeout_seconds + 300 + policy.evidence.variations / 10


@dataclass(frozen=True)
class _ProgramToShow:
    """A program that may be shown, once it has been run as shown."""

    program: Program
    change: Change | None = None
    doubt: str | None = None
    whole: Program = ()
    """To fall back on: it was shrunk in a process that had already imported more than it does."""


@dataclass(frozen=True)
class _Shortlist:
    sides: Sides
    intended: Sequence[FoundDifference]
    modules: Collection[str]
    """The names of the project's modules and packages."""
    private: list[FoundDifference]
    """Gains the steady findings that are left out because they need a private name."""

    def best(self, findings: Sequence[FoundDifference]) -> Iterator[_ProgramToShow]:
        """Doubts go first, so that no other finding can take their place."""
        asked = {error.kind for one in self.intended if (error := one.new.error)}
        doubtful = Ranking([one for one in findings if _doubt(one, asked)], self.intended)
        ranking = Ranking(findings, self.intended)
        told: set[object] = {one.steps for one in self.intended}
        until = time.monotonic() + _SHRINKING_SECONDS
        hidden = [one for one in findings if self._needs_private(one, one.program[-1:])]
        self.private.extend(islice(filter(self._is_steady, hidden[:_MOST_EXAMINED]), 1))
        new_doubts = (one for one in iter(doubtful.take, None) if _doubt(one, asked) not in told)
        queue = chain(islice(new_doubts, _MOST_EXAMINED), iter(ranking.take, None))
        untold = (one for one in queue if _crash(one) not in told and one not in hidden)
        for finding in islice(self._alone(islice(untold, 2 * _MOST_EXAMINED)), _MOST_SHRUNK):
            small, doubt = _shrunk(self.sides, finding, until), _doubt(finding, asked)
            if self._needs_private(finding, small.program):
                self.private.extend(filter(self._is_steady, [small]))
                continue
            ranking.note(finding)
            if (doubt and doubt not in told) or told.isdisjoint((small.steps, small.summary)):
                told.update(filter(None, (doubt, _crash(finding), small.steps, small.summary)))
                whole = () if self._needs_private(finding, finding.program) else finding.program
                yield _ProgramToShow(small.program, finding.change, doubt, whole)

    def _is_steady(self, finding: FoundDifference) -> bool:
        """For one that is not shown, and so is never run as shown."""
        repeats = _tried(self.sides, finding, [finding.program] * _REPEATS)
        return all(one and (one.old, one.new) == (finding.old, finding.new) for one in repeats)

    def _alone(self, findings: Iterable[FoundDifference]) -> Iterator[FoundDifference]:
        """Those that do not lean on what another program left behind in the process."""
        return (one for one in findings if _tried(self.sides, one, [one.program])[0])

    def _needs_private(self, finding: FoundDifference, program: Program) -> bool:
        """A crash or a hang counts whichever module the code was imported from."""
        allowed = self.modules if finding.change in (Change.CRASH, Change.HANG) else ()
        return any(code(text).private_names.difference(allowed) for text in program)


def _as_shown(
    runner: Runner, trees: Sequence[Tree], to_show: Sequence[_ProgramToShow]
) -> Iterator[tuple[BehaviourChange, str | None]]:
    """What is shown is run as shown, twice a side, each time in a new interpreter on a new copy.

    The sides take turns, so that whatever comes from a clock or a file's age differs within a side too.
    """
    folders = [path for path in runner.sandbox.import_paths if path != "."]
    prelude = (f"import sys; sys.path[:0] = {folders!r}",) if folders else ()
    programs = [(*prelude, *for_pasting(chosen.program)) for chosen in to_show]
    runs = []
    for seed, tree in enumerate([*trees, *trees] if programs else (), 1):
        with program_runner(runner, tree, {}, _deadline(runner), hash_seed=seed) as side:
            runs.append(side.run(programs, apart=True, seed=seed, seconds=_FRESH_SECONDS))
    again = []
    for chosen, program, *results in zip(to_show, programs, *runs, strict=True):
        evaluated = [_last_evaluated(program, result) for result in results]
        if change := _steady_change(chosen, program, evaluated):
            yield change, chosen.doubt
        elif chosen.whole not in ((), chosen.program) and evaluated[:2] == evaluated[2:]:
            again.append(replace(chosen, program=chosen.whole))
    yield from _as_shown(runner, trees, again) if again else ()


def _steady_change(
    chosen: _ProgramToShow, program: Program, evaluated: Sequence[Evaluated | None]
) -> BehaviourChange | None:
    old, new, old_again, new_again = evaluated
    if not (old and new and old_again and new == new_again):
        return None
    # What used to give a time or a token, and now crashes, is no matter of chance.
    is_steady = old == old_again or (chosen.doubt and not old_again.error)
    change = change_between(old, new)
    if not (is_steady and change and chosen.change in (change, None)):
        return None
    before, after = _excerpts(old.text, new.text)
    setup, holds = "\n".join(program[:-1]), chosen.doubt is not None
    return BehaviourChange(setup=setup, expression=program[-1], before=before, after=after, holds=holds)


def _doubt(finding: FoundDifference, asked: Collection[tuple[str, str]]) -> str | None:
    """`asked` has the kind of each error that the patch's tests ask for."""
    error = finding.new.error
    if finding.variation.is_weak or error is None or error.kind in asked:
        return None
    if finding.change is Change.HANG:
        return f"{finding.subject or 'a call'} no longer finishes for an input that it used to take"
    if finding.change is Change.CRASH:
        return f"{error.place} now crashes with {error.name} for an input that used to work"
    return None


def _crash(finding: FoundDifference) -> tuple[object, ...] | None:
    """Equal for two findings that are the same crash or hang, whatever their inputs."""
    if finding.change not in (Change.CRASH, Change.HANG):
        return None
    where = finding.subject if finding.change is Change.HANG else finding.new.error
    return where, re.sub(r"'.*'|\d+", "", finding.new.text), finding.variation.is_weak


def _last_evaluated(program: Program, result: ProgramResult) -> Evaluated | None:
    """None unless the set-up ran cleanly."""
    key = f"{len(program) - 1} {VALUE}"
    return (
        None
        if result.refused or key not in result.seen or set(result.raised) - {key}
        else Evaluated.of(result, key)
    )


def _shrunk(sides: Sides, finding: FoundDifference, until: float) -> FoundDifference:
    until = min(until, time.monotonic() + _SECONDS_TO_SHRINK_ONE)
    # Every cut that keeps a hang costs the whole wait.
    seconds = QUICK_SECONDS / _SLOWER if finding.change is Change.HANG else QUICK_SECONDS

    def still_differs(programs: Sequence[Program]) -> list[bool]:
        return list(map(bool, _tried(sides, finding, programs, seconds, (until - time.monotonic()) / 2)))

    # The cuts shared a process, and may have leant on what another left behind.
    return _tried(sides, finding, [shrunk(finding.program, still_differs)], seconds)[0] or finding


def _tried(
    sides: Sides,
    finding: FoundDifference,
    programs: Sequence[Program],
    seconds: float = QUICK_SECONDS,
    within: float = math.inf,
) -> list[FoundDifference | None]:
    """The finding as each of these programs shows it, if it does."""

    def alike(program: Program, before: ProgramResult, after: ProgramResult) -> FoundDifference | None:
        old, new = _last_evaluated(program, before), _last_evaluated(program, after)
        if not (old and new and (change := change_between(old, new))):
            return None
        other = replace(finding, program=program, change=change, old=old, new=new)
        is_alike = other.failure_mode == finding.failure_mode and other.marks <= finding.marks
        return other if is_alike else None

    olds, news = (side.run(programs, seconds=seconds, within=within) for side in sides)
    return list(map(alike, programs, olds, news))


def _excerpts(before: str, after: str, limit: int = 400) -> tuple[str, str]:
    """Long texts are cut to where they first differ."""
    if max(len(before), len(after)) <= limit:
        return before, after
    start = max(shared_start(before, after) - limit // 4, 0)
    old, new = (
        "…" * (start > 0) + text[start : start + limit] + "…" * (len(text) > start + limit)
        for text in (before, after)
    )
    return old, new
