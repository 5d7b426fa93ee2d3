"""Writing an incident's replay as a plain pytest file, which stays in the target as its regression test."""

import ast
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from importlib.resources import files
from itertools import takewhile
from pathlib import PurePosixPath
from textwrap import indent, shorten

from hiro_pipeline.domain.cases import Case
from hiro_pipeline.domain.ideas import Idea
from hiro_pipeline.domain.runs import Observation
from hiro_pipeline.domain.syntax import names_in
from hiro_pipeline.evidence.replay_checks import checks
from hiro_pipeline.evidence.replay_layout import double_quoted, import_block
from hiro_pipeline.evidence.replay_setup import (
    Import,
    as_globals,
    bound_by,
    contained,
    statements_of,
    with_single_imports,
)
from hiro_pipeline.evidence.replay_stars import without_stars
from hiro_pipeline.execution.lab import Lab
from hiro_pipeline.execution.trees import Tree
from hiro_pipeline.gates.replay import REPEATS

# Read and not imported, which would load pytest and asyncio into every check.
_HELPER_FILES = ("execution/inside/plain.py", "evidence/replay_helpers.py")
# At module level pytest would act on these names, or the test's own would hide them.
_RESERVED = re.compile(
    r"(?i:test|setup|teardown)\w*|pytest\w+|result|caught|call|check|passes|ask|holds|restoring"
)


def replay_test_path(lab: Lab, base: Tree, idea: Idea) -> str:
    tests = PurePosixPath(lab.policy.target.tests)
    folder = tests.parent if tests.suffix == ".py" else tests
    name = f"test_incident_{_slug(idea.preferred_id())}"
    while (base.export / folder / f"{name}.py").exists():
        name += "_again"
    return str(folder / f"{name}.py")


def replay_test(lab: Lab, patched: Tree, idea: Idea, answers: Sequence[Observation]) -> str:
    """`answers` are the patched code's, one for each case."""
    setups = [statements_of(without_stars(lab, patched, case)) for case in idea.replay]
    hoisted = _hoistable(setups)
    names = _test_names(idea.replay)
    tests = [_test(*each, hoisted) for each in zip(names, idea.replay, answers, setups, strict=True)]
    helpers, offered = _helpers_for("\n".join(tests))
    offered = [line for line in offered if bound_by(line) not in map(bound_by, hoisted)]
    code = "\n\n\n".join([*helpers, *tests])
    roots = [patched.export / path for path in lab.sandbox.import_paths]
    imports = import_block(
        [*offered, *hoisted],
        lambda name: any((root / name).is_dir() or (root / f"{name}.py").exists() for root in roots),
    )
    title = shorten(f"Replay of the incident: {idea.title.rstrip('.')}.", 80, placeholder="...")
    docstring = ast.unparse(ast.Module([ast.Expr(ast.Constant(title))], []))
    return double_quoted("\n\n".join(filter(None, [docstring, imports])) + f"\n\n\n{code}\n")


def _helpers_for(tests: str) -> tuple[list[str], list[Import]]:
    """The functions that the tests call, and the imports that all of them need."""
    source = "".join(
        [*(files("hiro_pipeline").joinpath(path).read_text() for path in _HELPER_FILES), "import re"]
    )
    statements, called = with_single_imports(source), names_in(tests)
    helpers = [
        ast.get_source_segment(source, statement) or ""
        for statement in statements
        if getattr(statement, "name", None) in called
    ]
    needed = called.union(*map(names_in, helpers))
    return helpers, [line for line in statements if isinstance(line, Import) and bound_by(line) in needed]


def _hoistable(setups: Sequence[list[ast.stmt]]) -> list[Import]:
    """The imports that mean the same at the top of the file."""
    imports = [statement for setup in setups for statement in setup if isinstance(statement, Import)]
    leading = [line for setup in setups for line in takewhile(lambda s: isinstance(s, Import), setup)]
    meanings = Counter(name for name, _ in {(bound_by(line), ast.dump(line)) for line in imports})
    return [
        line
        for line in imports
        if line in leading and meanings[bound_by(line)] == 1 and not _RESERVED.fullmatch(bound_by(line))
    ]


def _test(name: str, case: Case, seen: Observation, setup: list[ast.stmt], hoisted: list[Import]) -> str:
    imported = {bound_by(statement) for statement in setup if isinstance(statement, Import)}
    own = [statement for statement in setup if statement not in hoisted]
    body = "\n".join(map(ast.unparse, contained(own, ast.parse(checks(case, seen)).body, imported)))
    fixtures = "monkeypatch: pytest.MonkeyPatch" if "monkeypatch" in names_in(body) else ""
    if case.samples:
        lines = [
            _block("def check() -> None:", *as_globals(own), body) + "\n",
            f"passes = sum(holds(check) for _ in range({case.samples}))",
            f"assert passes / {case.samples} >= {case.min_pass_rate}",
        ]
    else:
        lines = [
            *as_globals(own),
            _block(f"for _ in range({REPEATS}):  # It must hold on later calls too.", body),
        ]
    return _block(f"def {name}({fixtures}) -> None:", *lines)


def _test_names(cases: Sequence[Case]) -> Iterator[str]:
    slugs = [_slug(case.id) or "case" for case in cases]
    for number, slug in enumerate(slugs, 1):
        yield f"test_{slug}" if slugs.count(slug) == 1 else f"test_{slug}__{number}"


def _block(header: str, *lines: str) -> str:
    return "\n".join([header, indent("\n".join(lines), "    ")])


def _slug(text: str) -> str:
    return "_".join(re.findall(r"[a-z0-9]+", text.lower()))[:60]
