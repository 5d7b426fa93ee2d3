"""Lending the base the names of a patch's new exceptions, so that a test which expects one can fail there."""

import ast
import re
from collections.abc import Collection, Iterator, Sequence

from hiro_pipeline.records.layout import FileChange
from hiro_pipeline.records.runs import Raised
from hiro_pipeline.records.syntax import bound_name, final_name, module_of

_ENDINGS = ("Error", "Exception", "Warning")
_UNMET = re.compile(r"DID NOT (RAISE|WARN)|\w+ not (raised|triggered)")
# A warning is an exception too, so one class serves both `raises` and `warns`. A test that makes one
# would show only how the base takes a class that is not the real one.
_STAND_IN = """
globals().setdefault(
    {name!a}, type({name!a}, (Warning,), {{"__new__": lambda *_, **__: __import__("pytest").skip()}})
)
if "__all__" in globals():
    __all__ = (*__all__, {name!a}) if isinstance(__all__, tuple) else [*__all__, {name!a}]
"""


def new_exceptions(production: Sequence[FileChange]) -> set[str]:
    modules = [change for change in production if change.is_python]
    old = {name for change in modules for name in _exceptions_in(change.before)}
    return {name for change in modules for name in _exceptions_in(change.after)} - old


def with_stand_ins(production: Sequence[FileChange], names: Collection[str]) -> tuple[FileChange, ...]:
    """None of the patch's code comes along. They go at the end of each module, where they move no line."""
    return tuple(
        FileChange(change.path, change.before, (change.before or b"") + text.encode())
        for change in production
        if change.is_python
        if (text := "".join(_STAND_IN.format(name=name) for name in _offered(change.after) if name in names))
    )


def shows_the_base(error: Raised) -> bool:
    """Any other failure may only show that a stand-in is not the real class."""
    return error.through_production or bool(_UNMET.match(error.message))


def _exceptions_in(source: bytes | None) -> Iterator[str]:
    for one in module_of(source).body:
        if isinstance(one, ast.ClassDef):
            lineage = one.name, *map(final_name, one.bases)
            yield from [one.name] if any(name.endswith(_ENDINGS) for name in lineage) else ()


def _offered(source: bytes | None) -> Iterator[str]:
    yield from _exceptions_in(source)
    for one in module_of(source).body:
        yield from map(bound_name, one.names) if isinstance(one, ast.ImportFrom) else ()
