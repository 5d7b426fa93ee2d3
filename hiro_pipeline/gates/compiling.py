"""Whether the changed files are Python to the target's interpreter."""

import sys
import warnings
from collections.abc import Sequence

from hiro_pipeline.records.layout import FileChange, Role, is_test_module
from hiro_pipeline.records.text import count, one_line
from hiro_pipeline.records.verdicts import Gate, GateResult, Outcome
from hiro_pipeline.sandbox.folders import Tree
from hiro_pipeline.sandbox.runner import Runner


def compiles(runner: Runner, base: Tree, changes: Sequence[FileChange]) -> GateResult:
    # Other Python files among the tests may be data, and broken on purpose.
    sources = [
        change
        for change in changes
        if change.is_python and change.after is not None
        if runner.layout.role_of(change) is Role.PRODUCTION or is_test_module(change.path)
    ]
    errors = list(filter(None, map(_syntax_error, sources)))
    version = runner.sandbox.interpreter.version[:2]
    if sources and version != sys.version_info[:2]:
        with runner.sandbox.run_folder(base.changed(changes)) as run_folder:
            arguments = ["-I", "-m", "py_compile", *(change.path for change in sources)]
            child = run_folder.run_python(arguments, runner.policy.suites.timeout_seconds)
        if child.exit_code:
            return Gate.COMPILES.failed(one_line(child.output), child.output)
        if errors:
            remedy = "to screen this syntax, install Hiro under Python {}.{} or later".format(*version)
            return Gate.COMPILES.answer(Outcome.ERROR, f"{errors[0]}: {remedy}")
    if errors:
        return Gate.COMPILES.failed(errors[0], "\n".join(errors))
    return Gate.COMPILES.passed(f"{count(len(sources), 'Python file')} compiled")


def _syntax_error(change: FileChange) -> str:
    try:
        with warnings.catch_warnings(action="ignore"):
            compile(change.after or b"", change.path, "exec", dont_inherit=True)
    except SyntaxError as error:
        return f"{change.path}:{error.lineno}: {error.msg}: {one_line(error.text or '')}".removesuffix(": ")
    except (ValueError, RecursionError, MemoryError) as error:
        return f"{change.path}: {error}"
    return ""
