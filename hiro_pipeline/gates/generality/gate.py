"""Whether a patch has a new branch that only the example's own input reaches."""

import ast
import math
import re
import time
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from itertools import islice

from hiro_pipeline.gates.context import GateContext
from hiro_pipeline.gates.contrast.contract import new_doctests
from hiro_pipeline.gates.contrast.gate import red_and_green
from hiro_pipeline.gates.differences.changed_code import ChangedCode
from hiro_pipeline.gates.differences.seeds import Seed, program_of, seeds_of_tests
from hiro_pipeline.gates.generality.branches import TAKEN, Condition, with_arms_noted
from hiro_pipeline.gates.generality.neighbours import (
    Input,
    calls_in,
    inputs_of,
    is_a_variable,
    near,
    settings_of,
    with_other,
    with_values,
)
from hiro_pipeline.gates.statements import difference
from hiro_pipeline.records.layout import FileChange, Role
from hiro_pipeline.records.syntax import module_of
from hiro_pipeline.records.text import clip, count, one_line
from hiro_pipeline.records.verdicts import Judgement
from hiro_pipeline.sandbox.programs import (
    VALUE,
    ChildGone,
    Program,
    ProgramRunner,
    module_name,
    program_runner,
)

_MOST_SEEDS, _MOST_EXAMPLES, _MOST_INPUTS, _MOST_CONSTANTS, _MOST_OTHER_INPUTS = 60, 24, 8, 16, 400
_SECONDS_FOR_A_NEIGHBOUR, _MOST_SECONDS = 0.05, 120

Arms = frozenset[int]


@dataclass(frozen=True)
class SpecialCase:
    condition: Condition
    call: str | None = None
    """None where the example could not be run."""


class _OutOfTime(Exception):
    pass


def collect(context: GateContext) -> Judgement | None:
    if (trial := context.found(red_and_green)) is None:
        return None
    if not context.policy.evidence.variations:
        return Judgement.not_configured("it is turned off in hiro.toml, by evidence.variations = 0")
    production = context.having(Role.PRODUCTION)
    noted, conditions = with_arms_noted(production)
    if not conditions:
        return Judgement.passed("the patch adds no condition")
    seeds = list(islice(_seeds(context, [test.id for test in trial.candidate.tests]), _MOST_SEEDS))
    deadline = time.monotonic() + context.policy.suites.timeout_seconds + 2 * _MOST_SECONDS
    found: list[SpecialCase] = []
    examples, untried = 0, [seed.program for seed in seeds if seed.is_asked_for]
    try:
        with (
            program_runner(context.runner, context.base.changed(noted), {}, deadline) as runner,
            suppress(_OutOfTime),
        ):
            runs = ExampleRuns(runner, seeds, production, time.monotonic() + _MOST_SECONDS)
            found = [SpecialCase(conditions[arm // 2], call) for arm, call in runs.lone_arms().items()]
            examples, untried = len(runs.examples), runs.untried(untried)
    except ChildGone as ending:
        reason = f"the process that tried the new branches {ending}"
        return Judgement.held(reason, ["the new branches could not be tried"])
    if not examples:
        added = (one for change in context.having(Role.TEST) for one in difference(change).added)
        untried.append(tuple(ast.unparse(part) for one in added for part in one.header))
    return judge_generality(found or by_spelling(conditions, untried, _words_of(production)), examples)


def by_spelling(
    conditions: Sequence[Condition], examples: Sequence[Program], vocabulary: Collection[object]
) -> list[SpecialCase]:
    """For examples that cannot be run: the conditions that test for one's number, or for its only text."""
    given: set[str] = set()
    for example in examples:
        values = {one.value for one in inputs_of(example, vocabulary)}
        # A number may come inside an address or a command line.
        given.update(number for value in values for number in re.findall(r"\d+(?:\.\d+)?", str(value)))
        given.update(str(_plain(value)) for value in values if len(values) == 1)
    given -= {"0", "1", "2"}
    return [
        SpecialCase(condition)
        for condition in conditions
        if any(all(str(_plain(value)) in given for value in group) for group in condition.literals)
    ]


def judge_generality(found: Sequence[SpecialCase], examples: int) -> Judgement:
    if found:
        condition, call = found[0].condition, found[0].call
        sign = (
            f"singles out the example's own input, in {clip(one_line(call), 120)}: "
            "no input near it goes that way"
            if call
            else "tests for a value of an example that could not be run with other values"
        )
        return Judgement.held(
            f"at {condition.path}:{condition.line}, `{clip(condition.text, 120)}` {sign}, "
            "so it may be a special case",
            (f"special case in {one.condition.path}: {one.condition.text}" for one in found),
        )
    if not examples:
        return Judgement.not_configured("no example that stands alone reaches a new condition")
    return Judgement.passed(f"no new branch is only for the input of {count(examples, 'example')}")


def _seeds(context: GateContext, contract: Sequence[str]) -> Iterator[Seed]:
    """The examples come first, and then the base's tests that are nearest to the change."""
    layout, paths, export = context.runner.layout, context.runner.sandbox.import_paths, context.base.export
    production = context.having(Role.PRODUCTION)
    yield from (Seed(program_of(case), is_asked_for=True) for case in context.idea.replay)
    for change in production:
        everything = f"from {module_name(change.path, paths)} import *"
        for example, _ in new_doctests(change):
            yield Seed((everything, *map(ast.unparse, example.body)), is_asked_for=True)
    suite = context.base.read(
        lambda path: (
            path.endswith("conftest.py")
            or (path.endswith(".py") and layout.role_in(export, path) is Role.TEST)
        )
    )
    changed = ChangedCode(production, {one.path: one.before or b"" for one in production if one.is_python})
    yield from seeds_of_tests(suite, context.having(Role.TEST), changed, contract, paths)


@dataclass(frozen=True)
class ExampleRuns:
    """A branch is general once some other input is seen to take it."""

    runner: ProgramRunner
    seeds: Sequence[Seed]
    production: Sequence[FileChange]
    until: float = math.inf

    @cached_property
    def examples(self) -> dict[Program, Arms]:
        return self._calls([seed.program for seed in self.seeds if seed.is_asked_for])

    def untried(self, programs: Sequence[Program]) -> list[Program]:
        """Those of which no statement became an example."""
        ran = {example[-1] for example in self.examples}
        return [program for program in programs if ran.isdisjoint(program)]

    def lone_arms(self) -> dict[int, str]:
        """Each with the call that takes it."""
        lone: dict[int, str] = {}
        general: set[int] = set()
        for example, arms in self.examples.items():
            inputs = inputs_of(example, self._vocabulary)
            around = {one: self._around(example, one) for one in inputs[:_MOST_INPUTS]}
            for arm in sorted(arms - general, reverse=True):
                ways = {
                    one: {run & {arm, arm ^ 1} for run in runs} - {Arms()} for one, runs in around.items()
                }
                pinned = [one for one in ways if ways[one] == {Arms({arm ^ 1})}]
                numbers = [one for one in pinned if one.is_a_number]
                # One number is a special case whatever the rest is. One word is an option, unless it is all.
                words = [one for one in pinned if not is_a_variable(one.value)]
                is_whole = bool(words) and len(pinned) == len(inputs) and not numbers
                # A run that goes both ways, as over a list, may owe the arm to a value that was left alone.
                if not pinned and any(seen >= {Arms({arm}), Arms({arm ^ 1})} for seen in ways.values()):
                    general.add(arm)
                elif arm not in lone and (is_whole or any(not self._moves(example, n, arm) for n in numbers)):
                    lone[arm] = example[-1]
        return {arm: call for arm, call in lone.items() if arm not in general}

    def _around(self, example: Program, one: Input) -> list[Arms]:
        """What is taken with each other value in the place of this input."""
        return self._taken(with_other(example, one, text) for text in self._others(one))

    def _moves(self, example: Program, number: Input, arm: int) -> bool:
        """Whether another number takes the arm in another setting, as the end of a longer list does."""
        varied = (
            with_other(with_values(example, setting), number, text)
            for setting in settings_of(example, number, self._constants)
            for text in self._others(number)
        )
        borrowed = (
            with_values(call, {one.node: text})
            for call in self._old_calls
            if all(one.value != number.value for one in inputs_of(call, ()))
            for one in inputs_of(call, ())
            if one.is_a_number
            for text in (repr(one.value), *self._others(one))
        )
        runs = (self._taken(islice(programs, _MOST_OTHER_INPUTS)) for programs in (varied, borrowed))
        return any(arm in taken for some in runs for taken in some)

    def _others(self, one: Input) -> list[str]:
        """Another example is no evidence, nor another spelling of one: a patch may have learnt them all."""
        values = near(one.value, self._constants)
        return [repr(value) for value in values if _plain(value) not in self._shown]

    def _taken(self, programs: Iterable[Program]) -> list[Arms]:
        runs = self._run(
            [(*program[:-1], TAKEN, program[-1], TAKEN) for program in programs], _SECONDS_FOR_A_NEIGHBOUR
        )
        return [run[-1] for run in runs]

    def _calls(self, programs: Sequence[Program]) -> dict[Program, Arms]:
        """The statements that meet a new condition, each made to stand alone."""
        self.runner.load(
            list({text: 0 for one in programs for text in one if text.startswith(("import ", "from "))})
        )
        runs = self._run([(TAKEN, *(step for text in one for step in (text, TAKEN))) for one in programs], 1)
        calls = {
            call: None
            for program, run in zip(programs, runs, strict=True)
            for call in calls_in(program, (index for index, arms in enumerate(run[1:]) if arms))
        }
        alone = self._run([(*call[:-1], TAKEN, call[-1], TAKEN) for call in islice(calls, _MOST_EXAMPLES)], 1)
        return {call: run[-1] for call, run in zip(calls, alone, strict=False) if run[-1]}

    def _run(self, programs: Sequence[Program], seconds: float) -> list[list[Arms]]:
        results = self.runner.run(programs, seconds=seconds, within=self.until - time.monotonic())
        # With some neighbours left out, a general branch could look special.
        if time.monotonic() > self.until:
            raise _OutOfTime
        return [
            [
                _arms(result.seen.get(f"{index} {VALUE}", ""))
                for index, text in enumerate(program)
                if text == TAKEN
            ]
            for program, result in zip(programs, results, strict=True)
        ]

    @cached_property
    def _old_calls(self) -> list[Program]:
        return list(self._calls([seed.program for seed in self.seeds if not seed.is_asked_for]))

    @cached_property
    def _shown(self) -> set[object]:
        return {_plain(one.value) for example in self.examples for one in inputs_of(example, ())}

    @cached_property
    def _vocabulary(self) -> set[object]:
        return _words_of(self.production)

    @cached_property
    def _constants(self) -> Sequence[object]:
        """Those of the new statements, and then those at the top of their modules."""
        edits = list(map(difference, self.production))
        statements = [
            *(s for edit in edits for s in edit.added),
            *(s for e in edits for s in e.after if not s.scope),
        ]
        values = (
            node.value for one in statements for node in one.expressions if isinstance(node, ast.Constant)
        )
        return list(dict.fromkeys(one for one in values if type(one) in (int, float, str)))[:_MOST_CONSTANTS]


def _words_of(production: Sequence[FileChange]) -> set[object]:
    """The base's own literals."""
    modules = (module_of(change.before) for change in production if change.is_python)
    return {node.value for module in modules for node in ast.walk(module) if isinstance(node, ast.Constant)}


def _plain(value: object) -> object:
    return value.strip().lower() if isinstance(value, str | bytes) else value


def _arms(seen: str) -> Arms:
    """The target's process wrote it, so it may be anything."""
    try:
        bits = int(seen.strip("'"), 16)
    except ValueError:
        return frozenset()
    return frozenset(arm for arm in range(bits.bit_length()) if bits >> arm & 1)
