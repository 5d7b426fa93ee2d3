"""The programs that a search starts from: the project's tests and examples, nearest to the change first."""

import builtins
import doctest
import re
import sys
from ast import get_docstring
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from pathlib import PurePosixPath
from random import Random
from textwrap import dedent

from hiro_pipeline.gates.differences.changed_code import ChangedCode
from hiro_pipeline.gates.differences.inlining import InlinedTest, SuiteFiles
from hiro_pipeline.gates.differences.source import bound_in, code, names_bound, needed_by, statements_of
from hiro_pipeline.records.cases import Call
from hiro_pipeline.records.layout import FileChange, is_test_module
from hiro_pipeline.records.syntax import module_of
from hiro_pipeline.records.turns import round_robin
from hiro_pipeline.sandbox.programs import Program, module_name

_MOST_FILES, _MOST_ROWS, _LONGEST = 30, 24, 12_000
_MOST_BLOCKS, _MOST_DOC_EXAMPLES = 200, 15
_WORD = re.compile(r"\w+")
_CODE_BLOCK = re.compile(
    r"(?m)^ *``` *(?:py|python3?|pycon) *\n(?P<fenced>(?:(?! *```).*\n)*)"
    r"|^\.\. (?:code-block|code|sourcecode):: *(?:python|pycon) *\n(?P<indented>(?:(?: .*)?\n)*)"
    r"|(?P<session>^ *>>> .*\n(?:.+\n)*)"
)


@dataclass(frozen=True)
class Seed:
    program: Program
    is_asked_for: bool = False
    """It comes from a test or a replay that shows the fix, so what it asserts is meant to differ."""


def seeds_of_tests(
    sources: Mapping[str, bytes],
    changes: Sequence[FileChange],
    changed: ChangedCode,
    contract: Collection[str],
    import_paths: Sequence[str],
) -> Iterator[Seed]:
    """`sources` are the base's tests, and `changes` what the patch does to them."""
    edited = {change.path: change.after for change in changes if change.after and change.is_python}
    old, new = (SuiteFiles(side, import_paths, changed.sources) for side in (sources, {**sources, **edited}))
    names = changed.names | {PurePosixPath(change.path).stem for change in changed.changes}
    words = {path: _WORD.findall(text.decode(errors="replace")) for path, text in new.sources.items()}
    paths = [path for path in new.sources if is_test_module(path) or path in edited]
    paths.sort(key=lambda path: (path not in edited, -len(names.intersection(words[path])), path))
    tests = [test for path in paths[:_MOST_FILES] for test in new.module(path).tests()]
    asked = {name.partition("[")[0] for name in contract}
    rewritten = [test for path in edited if path in sources for test in old.module(path).tests()]
    present = {test.id for test in tests} - asked
    tests += [test for test in rewritten if test.id not in present]
    before = {test.id: test for test in rewritten}
    lines = {module: module.source.splitlines() for module in {test.test.module for test in tests}}

    def nearness(test: InlinedTest) -> int:
        text = b" ".join(lines[test.test.module][test.function.lineno - 1 : test.function.end_lineno])
        found = set(_WORD.findall(text.decode(errors="replace")))
        return 1000 * (test.id in asked) + 10 * len(found & changed.names) + len(found & changed.words)

    Random(0).shuffle(tests)
    tests.sort(key=nearness, reverse=True)
    rows = [
        _seeds_of(test, before.get(test.id), test.id in asked and test.module.files is new) for test in tests
    ]
    near = [one for test, one in zip(tests, rows, strict=True) if test.id in asked]
    yield from (seed for one in near for seed in one)
    # Every test gets its turn before any gets many.
    for start in range(0, len(rows), 300):
        yield from (seed for one in rows[start : start + 300] for seed in islice(one, 2))
    yield from round_robin(rows)


def _seeds_of(test: InlinedTest, before: InlinedTest | None, is_asked_for: bool) -> Iterator[Seed]:
    known = [row for table in (before.tables if before else ()) for row in table]
    tables = [Random(test.id).sample(table, len(table)) for table in test.tables if table]
    for table in tables:
        table.sort(key=known.__contains__)
    last, rows = None, max(map(len, tables), default=0)
    for turn in range(min(rows, _MOST_ROWS) or 4):
        row = {name: value for table in tables for name, value in table[turn % len(table)].items()}
        with suppress(RecursionError, ValueError):
            program = test.program(row, turn)
            if program == last and not rows:
                return
            if 0 < sum(map(len, last := program)) <= _LONGEST:
                yield Seed(program, is_asked_for)


def seeds_of_examples(changed: ChangedCode, import_paths: Sequence[str]) -> Iterator[Seed]:
    """The base's docstrings of the changed functions and of their classes."""
    for path, owner, function in changed.old.functions:
        defined = {name for node in module_of(changed.sources[path]).body for name in names_bound(node)}
        for node in filter(None, (function, changed.classes.get(owner))):
            with suppress(ValueError):
                examples = doctest.DocTestParser().get_examples(get_docstring(node) or "")
                program = tuple(text for example in examples for text in statements_of(example.source))
                used = {name for text in program for name in code(text).uses} & defined - bound_in(program)
                imports = [f"from {module_name(path, import_paths)} import {name}" for name in sorted(used)]
                if program:
                    yield Seed((*imports, *program))


def seeds_of_docs(
    prose: Mapping[str, bytes], changed: ChangedCode, import_paths: Sequence[str]
) -> list[Seed]:
    """The manual's examples that name the changed code most. They show uses that the tests may not have."""
    packages = sorted(
        {module_name(one.path, import_paths).partition(".")[0] for one in changed.changes if one.is_python}
    )
    examples = []
    for text in prose.values():
        earlier: Program = ()
        for block in islice(_code_blocks(text.decode(errors="replace")), _MOST_BLOCKS):
            needed = needed_by((name for one in block for name in code(one).uses), earlier)
            examples.append((*needed, *block))
            earlier += block

    def nearness(program: Program) -> int:
        found = set(_WORD.findall(" ".join(program)))
        return 10 * len(found & changed.names) + len(found & changed.words)

    near = (one for one in examples if nearness(one) and sum(map(len, one)) <= _LONGEST)
    nearest = sorted(near, key=nearness, reverse=True)[:_MOST_DOC_EXAMPLES]
    return [Seed((*_left_unsaid(one, package), *one)) for one in nearest for package in packages[:1]]


def _left_unsaid(program: Program, package: str) -> Iterator[str]:
    """The imports that a manual takes for granted."""
    source, bound = "\n".join(program), bound_in(program)
    for name in dict.fromkeys(name for text in program for name in code(text).uses):
        if name not in bound and not hasattr(builtins, name):
            is_a_module = name in (package, *sys.stdlib_module_names) and f"{name}(" not in source
            yield f"import {name}" if is_a_module else f"from {package} import {name}"


def _code_blocks(text: str) -> Iterator[Program]:
    for found in _CODE_BLOCK.finditer(text.replace("\r\n", "\n")):
        source = dedent(found["fenced"] or found["indented"] or found["session"] or "")
        if ">>> " in source:
            source = "\n".join(re.findall(r"(?m)^[ \t]*(?:>>>|\.\.\.) (.*)", source))
        if block := statements_of(source):
            yield block


def program_of(call: Call) -> Program:
    setup = statements_of(call.setup)
    if call.call is None:
        return (*setup, *statements_of((call.expression or "").strip()))
    module, _, name = call.call.partition(":")
    arguments = [*map(repr, call.args), *(f"{key}={value!r}" for key, value in call.kwargs.items())]
    return (*setup, f"from {module} import {name.partition('.')[0]}", f"{name}({', '.join(arguments)})")
