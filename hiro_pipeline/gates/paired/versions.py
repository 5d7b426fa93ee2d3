"""A patch, taken apart into what is tested and what does the testing."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import PurePosixPath

from hiro_pipeline.gates.paired.doctests import loses_examples, with_old_examples
from hiro_pipeline.gates.paired.leaks import may_leak
from hiro_pipeline.records.layout import FileChange, Layout, Role, is_test_module


@dataclass(frozen=True)
class Versions:
    changes: tuple[FileChange, ...]
    layout: Layout

    @cached_property
    def tests(self) -> tuple[FileChange, ...]:
        """Test files, and any other file in which an existing doctest is altered."""
        return tuple(change for change in self.changes if self._is_test(change) or loses_examples(change))

    @cached_property
    def under_the_old_tests(self) -> tuple[FileChange, ...]:
        """The patch without anything that it does to the tests."""
        documented = {change.path for change in self.tests}
        return tuple(
            replace(change, after=with_old_examples(change)) if change.path in documented else change
            for change in self.changes
            if not self._is_test(change)
        )

    def rewrites(self, files: set[str]) -> bool:
        """Whether a test in these files is touched. Any test may lean on an existing helper or data file."""
        return any(
            change.path in files
            or (change.before is not None and self._is_test(change) and not is_test_module(change.path))
            for change in self.tests
        )

    def own_files(self, test_sources: Mapping[str, bytes]) -> list[str] | None:
        """The files in which the patch's version of the tests can differ, or None if that is anywhere."""
        is_contained = all(
            self._is_test(change)
            and is_test_module(change.path)
            and change.after is not None
            and not may_leak(change)
            and not _is_named_by_others(change.path, test_sources.items())
            for change in self.tests
        )
        return [change.path for change in self.tests] if is_contained else None

    def _is_test(self, change: FileChange) -> bool:
        return self.layout.role_of(change) is Role.TEST


def _is_named_by_others(path: str, sources: Iterable[tuple[str, bytes]]) -> bool:
    name = PurePosixPath(path).stem.encode()
    clue = re.compile(rb"(?<!def )\b" + re.escape(name) + rb"\b")
    return any(other != path and name in source and clue.search(source) for other, source in sources)
