"""Dividing pytest's arguments among test folders, which one process often cannot hold together."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

_TAKE_A_VALUE = {
    *("-c", "-k", "-m", "-o", "-p", "--config-file", "--ignore", "--ignore-glob", "--deselect"),
    *("--basetemp", "--cov", "--cov-config", "--doctest-glob", "--ds"),
}


@dataclass(frozen=True)
class PytestCall:
    arguments: Sequence[str]
    files: Sequence[str] | None
    folder: str | None = None
    """The one of several test folders that it runs."""


def folder_of(name: str, folders: Sequence[str]) -> str | None:
    """The innermost that holds this path or test."""
    path = PurePosixPath(name.partition("::")[0])
    return max(filter(path.is_relative_to, folders), key=len, default=None)


def divide(
    arguments: Sequence[str], files: Sequence[str] | None, folders: Sequence[str], tree: Path
) -> list[PytestCall]:
    """Each call gets all the options. Paths that lie in none of the folders run together."""
    if len(folders) < 2 or files == []:
        return [PytestCall(arguments, files)]
    options, paths = list[str](), list[str]()
    for previous, word in zip(("", *arguments), arguments, strict=False):
        is_operand = word and not word.startswith("-") and previous not in _TAKE_A_VALUE
        is_path = is_operand and (_is_in(tree, word) or folder_of(word, folders) not in (None, "."))
        (paths if is_path else options).append(word)
    wanted = files or paths or folders
    calls = []
    for folder in dict.fromkeys(folder_of(name, folders) for name in wanted):
        own, named = (
            [name for name in names if folder_of(name, folders) == folder] for names in (wanted, paths)
        )
        # pytest finds its settings and first conftest.py from the paths that it is started with.
        calls.append(PytestCall([*(named or own), *options], own if files else None, folder))
    return calls


def _is_in(tree: Path, word: str) -> bool:
    try:
        return (tree / word.partition("::")[0]).exists()
    except OSError:
        return False
