"""What a project's own configuration says of its tests and tools."""

import configparser
import glob
import re
import tomllib
from contextlib import suppress
from pathlib import Path

_INI_SECTIONS = {
    "pytest.ini": "pytest",
    ".pytest.ini": "pytest",
    "tox.ini": "pytest",
    "setup.cfg": "tool:pytest",
}
_MENTIONED_IN = ("pyproject.toml", "setup.cfg", "tox.ini", ".pre-commit-config.yaml", "Makefile")


def pytest_paths(tree: Path, option: str) -> list[str]:
    """The paths that a pytest option such as `testpaths` names, as far as they exist."""
    patterns = (Path(word) for word in pytest_words(tree, option))
    inside = (str(path) for path in patterns if not path.is_absolute() and ".." not in path.parts)
    # As pytest does it. Path.glob refuses some of the patterns that it takes.
    found = (glob.glob(path, root_dir=tree, recursive=True) for path in inside)  # noqa: PTH207
    return [str(Path(match)) for matches in found for match in sorted(matches)]


def pytest_words(tree: Path, option: str) -> list[str]:
    value = _pytest_settings(tree).get(option, [])
    return list(map(str, value)) if isinstance(value, list) else str(value).split()


def uses(tree: Path, tool: str) -> bool:
    has_own_file = any(tree.glob(f"{tool}.*")) or any(tree.glob(f".{tool}*"))
    # Ruff names its rules after other tools, as in flake8-bugbear.
    mention = re.compile(rf"^[^#\n]*\b{tool}\b(?!-)", re.MULTILINE)
    return has_own_file or any(mention.search(text_of(tree / name)) for name in _MENTIONED_IN)


def _pytest_settings(tree: Path) -> dict[str, object]:
    """A file that does not parse, or has another shape, is passed over here. Running pytest reports it."""
    settings: dict[str, object] = {}
    for name, section in _INI_SECTIONS.items():
        with suppress(configparser.Error, KeyError):
            parser = configparser.ConfigParser(interpolation=None)
            parser.optionxform = str  # type: ignore[assignment, method-assign]
            parser.read_string(text_of(tree / name))
            settings = {**parser[section], **settings}
    for name in ("pyproject.toml", "pytest.toml", ".pytest.toml"):
        with suppress(tomllib.TOMLDecodeError, KeyError, TypeError, AttributeError):
            document = tomllib.loads(text_of(tree / name))
            table = document.get("tool", document)["pytest"]
            settings = {**table.get("ini_options", table), **settings}
    return settings


def text_of(file: Path) -> str:
    return file.read_text(encoding="utf-8-sig", errors="replace") if file.is_file() else ""
