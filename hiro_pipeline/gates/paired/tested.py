"""What was not tested has not passed."""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from pathlib import PurePosixPath

from hiro_pipeline.records.layout import FileChange
from hiro_pipeline.records.text import name_some
from hiro_pipeline.records.verdicts import Gate, GateResult

_NEEDS_A_BUILD = re.compile(
    r"(?i).*(\.(c|cc|cpp|cxx|c\+\+|h|hh|hpp|hxx|inc|inl|ipp|cu|cuh|m|mm|s|asm|pyx|pxd|pxi|rs|go|zig|nim|swift|d"
    r"|f|for|f77|f90|f95|f03|pyf|i|sip|java|kt|scala|cs|proto|thrift|capnp|fbs|g4|l|y|cmake)(\.in|\.tp)?"
    r"|(^|/)(cmakelists\.txt|cargo\.toml|go\.mod|meson\.build|makefile))"
)
_NEVER_BUILT = (".md", ".rst", ".pyi", ".typed")
_HAS_NO_SOURCE = re.compile(r"(?i)(.*/)?(\.env[^/]*|_*version_*(\.\w+)?)")
_HEADER_BYTES = 2000


@dataclass(frozen=True)
class Gaps:
    tests: int
    idle: int
    """How many of the base's tests pass on neither side."""
    concerned: Sequence[str]
    """Those of them that bear on the patch."""
    unrun: Sequence[str]
    unbuilt: Sequence[str]


def judge_tested(gaps: Gaps) -> GateResult:
    share = f"{gaps.idle} of {gaps.tests} tests are skipped or red on both sides"
    is_most = 2 * gaps.idle > gaps.tests
    concerned = name_some(gaps.concerned, 2)
    doubts = [
        (share, "untested", ["most of the suite"] if is_most else []),
        (f"no passing test or case runs {name_some(gaps.unrun, 2)}", "not run", gaps.unrun),
        (f"nothing was built from the new {name_some(gaps.unbuilt, 2)}", "not built", gaps.unbuilt),
        (
            f"the change bears on {concerned}, skipped or red on both sides in the sandbox",
            "skipped or red",
            gaps.concerned,
        ),
    ]
    if not (found := [f"{label}: {name}" for _, label, names in doubts for name in names]):
        return Gate.TESTED.passed(f"passing tests or cases run each changed function; {share}")
    return Gate.TESTED.held("; and ".join(words for words, _, names in doubts if names), found)


def unbuilt(
    production: Sequence[FileChange], carried: Mapping[str, bytes], read: Collection[str]
) -> list[str]:
    """Nothing is built in the sandbox, so tests meet whatever was made from the base's source."""
    products = {path: content for path, content in carried.items() if not _HAS_NO_SOURCE.fullmatch(path)}
    headers = b"\n".join(content[:_HEADER_BYTES] for content in products.values())
    stems = {_stem(path) for path in products if not path.endswith(".py")}

    def may_be_a_source(change: FileChange) -> bool:
        is_credited = PurePosixPath(change.path).name.encode() in headers
        if change.is_python:
            return is_credited or _stem(change.path) in stems
        return is_credited or change.path not in read or _stem(change.path) in map(_stem, products)

    return [
        change.path
        for change in production
        if not change.path.endswith(_NEVER_BUILT)
        if _NEEDS_A_BUILD.fullmatch(change.path) or (products and may_be_a_source(change))
    ]


def _stem(path: str) -> PurePosixPath:
    file = PurePosixPath(path)
    return file.parent / file.name.partition(".")[0]
