"""Whether the changed files are Python to the target's interpreter, and the tree builds."""

import sys
import warnings
from collections.abc import Sequence

from hiro_pipeline.gates.context import GateContext
from hiro_pipeline.records.layout import FileChange, Role, is_test_module
from hiro_pipeline.records.text import clip, count, one_line
from hiro_pipeline.records.verdicts import Judgement, Outcome


def collect(context: GateContext) -> Judgement:
    if (python := _python(context)).blocks or not context.policy.target.build:
        return python
    built = context.runner.sandbox.built(context.patched)
    if built.failure:
        return Judgement.failed(str(built.fault), clip(built.failure.output, 4000))
    return Judgement.passed(f"{python.reason}, and target.build succeeded")


def _python(context: GateContext) -> Judgement:
    runner = context.runner
    # Other Python files among the tests may be data, and broken on purpose.
    sources = [
        change
        for change in context.changes
        if change.is_python and change.after is not None
        if runner.layout.role_of(change) is Role.PRODUCTION or is_test_module(change.path)
    ]
    version = runner.sandbox.interpreter.version[:2]
    if not sources or version == sys.version_info[:2]:
        return judge_syntax(sources)
    with runner.sandbox.source_folder(context.patched) as run_folder:
        arguments = ["-I", "-m", "py_compile", *(change.path for change in sources)]
        child = run_folder.run_python(arguments, context.policy.suites.timeout_seconds)
    if child.exit_code:
        return Judgement.failed(one_line(child.output), child.output)
    return judge_syntax(sources, compiled_by="{}.{}".format(*version))


def judge_syntax(sources: Sequence[FileChange], compiled_by: str = "") -> Judgement:
    """`compiled_by` is the target's Python, where that is another than ours and has accepted them."""
    if not (errors := list(filter(None, map(_syntax_error, sources)))):
        return Judgement.passed(f"{count(len(sources), 'Python file')} compiled")
    if compiled_by:
        remedy = f"to screen this syntax, install Hiro under Python {compiled_by} or later"
        return Judgement.of(Outcome.ERROR, f"{errors[0]}: {remedy}")
    return Judgement.failed(errors[0], "\n".join(errors))


def _syntax_error(change: FileChange) -> str:
    try:
        with warnings.catch_warnings(action="ignore"):
            compile(change.after or b"", change.path, "exec", dont_inherit=True)
    except SyntaxError as error:
        return f"{change.path}:{error.lineno}: {error.msg}: {one_line(error.text or '')}".removesuffix(": ")
    except (ValueError, RecursionError, MemoryError) as error:
        return f"{change.path}: {error}"
    return ""
