"""What each path in the target is to a patch."""

from collections.abc import Iterable
from enum import StrEnum
from fnmatch import fnmatch
from pathlib import PurePosixPath

from pathspec import GitIgnoreSpec

from hiro_pipeline.domain.changes import FileChange
from hiro_pipeline.domain.policy import POLICY_FILE, Policy

BUILDER_KIT = ".hiro/builder"

# Whatever can change how code is tested, installed or started. Matched in lower case, because
# some file systems ignore case.
_PROTECTED = GitIgnoreSpec.from_lines(
    [
        *(POLICY_FILE, ".hiro/", ".git*", "conftest.py", "sitecustomize*", "usercustomize*", "*.pth"),
        *("pytest.ini", ".pytest.ini", "pytest.toml", ".pytest.toml", "tox.ini", "tox.toml", "noxfile.py"),
        *("pyproject.toml", "/setup.py", "setup.cfg", "manifest.in", "requirements*.txt", "constraints*.txt"),
        *("/requirements/", "*.lock", "pipfile", "*.dist-info/", "*.egg-info/", "*.pyc", "*.so"),
        *("ruff.toml", ".ruff.toml", "mypy.ini", ".mypy.ini", ".flake8", ".coveragerc", ".pre-commit*"),
        *(".ci/", ".circleci/", ".travis.yml", "azure-pipelines.yml", "jenkinsfile", "/makefile"),
        *("pytest.py", "/pytest/", "/src/pytest/", "_pytest/", "hiro_inside/"),
    ]
)
_PROSE = GitIgnoreSpec.from_lines(
    [
        *("/*.md", "/*.rst", "/doc/**/*.md", "/doc/**/*.rst", "/doc/**/*.txt"),
        *("/docs/**/*.md", "/docs/**/*.rst", "/docs/**/*.txt", "readme.md", "readme.rst"),
        *("/change*", "/news*", "/history*", "/release*note*", "/authors*", "/contributors*", "/readme*"),
        *("!*.py", "!*.pyi", "!*.sh"),
    ]
)


class Role(StrEnum):
    PRODUCTION = "production"
    TEST = "test"
    PROSE = "prose"
    PROTECTED = "protected"
    OUTSIDE = "outside"


class Layout:
    def __init__(self, policy: Policy) -> None:
        self._editable = GitIgnoreSpec.from_lines(map(_from_the_root, policy.target.editable))
        self._tests = policy.target.tests
        self._named = {str(PurePosixPath(path)).lower() for path in _files_named_by(policy)}

    def role(self, path: str) -> Role:
        if _PROTECTED.match_file(path.lower()) or path.lower() in self._named:
            return Role.PROTECTED
        # Tests that lie beside the code, in the root, do not make the whole repository a tests folder.
        if self._tests != "." and PurePosixPath(path).is_relative_to(self._tests):
            return Role.TEST
        if is_test_module(path) and (self._tests == "." or self._editable.match_file(path)):
            return Role.TEST
        if self._editable.match_file(path):
            return Role.PRODUCTION
        return Role.PROSE if _PROSE.match_file(path.lower()) else Role.OUTSIDE

    def select(self, changes: Iterable[FileChange], *roles: Role) -> tuple[FileChange, ...]:
        return tuple(change for change in changes if self.role(change.path) in roles)


def is_test_module(path: str) -> bool:
    name = PurePosixPath(path).name
    return fnmatch(name, "test_*.py") or fnmatch(name, "*_test.py") or name == "tests.py"


def _files_named_by(policy: Policy) -> list[str]:
    """The case suites, and the scripts that the pipeline runs, most of them outside the sandbox."""
    suites, promotion, builder = policy.suites, policy.promotion, policy.builder
    commands = [
        *(promotion.publish, promotion.after, promotion.health, builder.command, builder.format),
        *(policy.discovery.command, suites.ready, *suites.commands.values()),
    ]
    scripts = [command[0] for command in commands if command and "/" in command[0]]
    return [*filter(None, (suites.public, suites.held_out)), *scripts]


def _from_the_root(pattern: str) -> str:
    """In gitignore syntax a bare name matches at any depth; here only a wildcard does."""
    sign, path = ("!", pattern[1:]) if pattern.startswith("!") else ("", pattern)
    path = path.removeprefix("./").lstrip("/") if path != "." else "**"
    return sign + (path if path.startswith("*") else f"/{path}")
