"""Whether an import in production code leads to the tests."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Self

from hiro_pipeline.records.layout import FileChange, Layout, Role, is_test_module

_LIKE_A_TEST = re.compile(r"(^|\.)(tests|conftest|test_\w+|\w+_test)\.|^\.+test_")


@dataclass(frozen=True)
class Modules:
    tests: Collection[str]
    """The paths of the patch's test files."""
    namesakes: Collection[str]
    """The paths of production modules that are named like tests."""

    @classmethod
    def of(cls, sources: Sequence[FileChange], layout: Layout, base: Path) -> Self:
        on_the_base = (file.relative_to(base).as_posix() for file in base.rglob("*test*.py"))
        production = [path for path in on_the_base if layout.role_in(base, path) is Role.PRODUCTION]
        production += [change.path for change in layout.select(sources, Role.PRODUCTION)]
        tests = [change.path for change in layout.select(sources, Role.TEST)]
        return cls(tests, list(filter(is_test_module, production)))

    def is_a_test(self, name: str, importer: str) -> bool:
        """`name` is what the file `importer` imports, such as `shop.fees.late` or `..fees.late`."""
        if any(_leads_to(name, importer, path) for path in self.tests):
            return True
        is_a_namesake = any(_leads_to(name, importer, path) for path in self.namesakes)
        return bool(_LIKE_A_TEST.search(name)) and not is_a_namesake


def _leads_to(name: str, importer: str, path: str) -> bool:
    module = path.removesuffix(".py").removesuffix("/__init__").split("/")
    pieces = [piece for piece in name.split(".") if piece]
    if level := len(name) - len(name.lstrip(".")):
        return [*PurePosixPath(importer).parts[:-level], *pieces][: len(module)] == module
    # Any folder above a package may be an import path. A bare name could be anybody's module.
    spellings = [module[start:] for start in range(max(len(module) - 1, 1))]
    if module[0] == "src":
        spellings.append(module[1:])
    return any(spelling and pieces[: len(spelling)] == spelling for spelling in spellings)
