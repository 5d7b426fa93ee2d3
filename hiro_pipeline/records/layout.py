"""A patch, file by file, and what each path in the target is to it."""

import ast
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from enum import StrEnum
from fnmatch import fnmatch
from functools import lru_cache
from itertools import pairwise
from pathlib import Path, PurePosixPath
from typing import TypeGuard

from pathspec import GitIgnoreSpec

from hiro_pipeline.records.policy import POLICY_FILE, Policy
from hiro_pipeline.records.syntax import Definition, Function, bound_name, final_name, is_inert, parse

REGULAR, EXECUTABLE = "100644", "100755"


_FRAMEWORKS = re.compile(r"(pytest|unittest|doctest|hypothesis|\w+\.test(s|ing)?)(\.|$)")


# Whatever can change how code is tested, installed or started. Matched in lower case, because
# some file systems ignore case.
_CONFIGURATION = GitIgnoreSpec.from_lines(
    [
        *("conftest.py", "pytest.ini", ".pytest.ini", "pytest.toml", ".pytest.toml", "tox.ini", "tox.toml"),
        *("noxfile.py", "pyproject.toml", "/setup.py", "setup.cfg", "manifest.in", "requirements*.txt"),
        *("constraints*.txt", "/requirements/", "*.lock", "pipfile", ".git?*"),
        *("ruff.toml", ".ruff.toml", "mypy.ini", ".mypy.ini", ".flake8", ".coveragerc", ".pre-commit*"),
        *(".ci/", ".circleci/", ".travis.yml", "azure-pipelines.yml", "jenkinsfile", "/makefile"),
    ]
)
_FORBIDDEN = GitIgnoreSpec.from_lines(
    [
        *(POLICY_FILE, ".hiro/", ".git", "sitecustomize*", "usercustomize*", "*.pth", "*.pyc", "*.so"),
        *("*.dist-info/", "*.egg-info/", "pytest.py", "/pytest/", "/src/pytest/", "_pytest/", "hiro_inside/"),
    ]
)
_PROSE = GitIgnoreSpec.from_lines(
    [
        *("/*.md", "/*.rst", "/doc/**/*.md", "/doc/**/*.rst", "/doc/**/*.txt"),
        *("/docs/**/*.md", "/docs/**/*.rst", "/docs/**/*.txt", "readme.md", "readme.rst"),
    ]
)
_NOTES = r"(change(s|sets?|logs?)?|news(fragments)?|history|release[-_]?notes?|authors|contributors|readme)"
_TEXT = r"\.(md|markdown|rst|txt|adoc|org)"
_FRAGMENT = (
    r"\.(feature|bugfix|bug|fix(ed)?|doc|removal|misc|trivial|added|changed|removed|deprecated|security)"
)
# A changelog, or one entry in a folder of them. Such a folder may also be an application, as `news/` is.
_CHANGELOG = re.compile(
    rf"{_NOTES}(([-_.][^/]*)?{_TEXT})?"
    rf"|\.?{_NOTES}(\.d)?/((unreleased|next|v?\d[^/]*)/)*[^/]+({_TEXT}|{_FRAGMENT}(\.\d+)?)"
    rf"|{_NOTES}/(notes|fragments|unreleased)/[^/]+({_TEXT}|\.ya?ml)"
)
# What runs the file named after it.
_LAUNCHER = re.compile(
    r"(.*/)?((ba|da|z|k)?sh|(python|pypy)[\d.]*|node|ruby|perl|env|sudo|exec|source|run)|&&|\|\|?"
)
_RUN_AS_MODULE = re.compile(
    r"\b(?i:python|pypy|run)[\d.]*\}?(?: -[XW] \S+| -\S+)*? -[bBdEiIOPqsSuvx]*m ?([\w.]+)"
)


@dataclass(frozen=True)
class FileChange:
    """Content is None on the side where the file does not exist. Modes are git's."""

    path: str
    before: bytes | None
    after: bytes | None
    mode_before: str = REGULAR
    mode_after: str = REGULAR

    @property
    def is_python(self) -> bool:
        return self.path.endswith(".py")


@lru_cache(maxsize=256)
def defines_tests(source: bytes) -> bool:
    """What cannot be read is taken at its name."""
    module = parse(source)
    return module is None or any(map(_belongs_to_a_test, ast.walk(module)))


def _belongs_to_a_test(node: ast.AST) -> bool:
    match node:
        case ast.Import(names=aliases):
            return any(_FRAMEWORKS.match(alias.name) for alias in aliases)
        case ast.ImportFrom(module=str(module)):
            return bool(_FRAMEWORKS.match(module))
        case ast.ClassDef(name=name, bases=bases):
            parents = [ast.unparse(base) for base in bases]
            return any("TestCase" in base or (name.startswith("Test") and "Test" in base) for base in parents)
        case ast.FunctionDef(name=name, args=arguments) | ast.AsyncFunctionDef(name=name, args=arguments):
            # `test_odd(value)`, which asserts nothing, is a predicate.
            return name.startswith("test") and (
                not arguments.args or any(map(is_an_assertion, ast.walk(node)))
            )
    return False


def is_an_assertion(node: ast.AST) -> bool:
    match node:
        case ast.Call(func=ast.Name(id=name) | ast.Attribute(attr=name)):
            return name.lstrip("_").startswith(
                ("assert", "check", "expect", "verify", "raises", "warns", "fail")
            )
    return isinstance(node, ast.Assert)


def _only_adds_fixtures(change: FileChange) -> bool:
    """To a `conftest.py`, with the imports that they use. No test meets them unless it asks."""
    if PurePosixPath(change.path).name != "conftest.py":
        return False
    before, after = parse(change.before), parse(change.after)
    if before is None or after is None:
        return False
    old = list(map(ast.dump, before.body))
    added = [node for node in after.body if ast.dump(node) not in old and not is_inert(node)]
    fixtures = list(filter(_is_a_plain_fixture, added))
    imports = [node for node in added if isinstance(node, ast.Import | ast.ImportFrom)]
    imported = {bound_name(alias) for node in imports for alias in node.names}
    used = {node.id for fixture in fixtures for node in ast.walk(fixture) if isinstance(node, ast.Name)}
    names = imported | {fixture.name for fixture in fixtures}
    taken = {node.name for node in before.body if isinstance(node, Definition)}
    return (
        bool(fixtures)
        and [text for text in map(ast.dump, after.body) if text in old] == old
        and len(added) == len(fixtures) + len(imports)
        and imported <= used
        and not any(name in taken or name.startswith("pytest_") for name in names)
    )


def _is_a_plain_fixture(node: ast.stmt) -> TypeGuard[Function]:
    match node.decorator_list if isinstance(node, Function) else None:
        case [ast.Call(func=decorator, args=[], keywords=keywords)]:
            is_plain = {keyword.arg for keyword in keywords} <= {"scope", "params", "ids", "loop_scope"}
            return is_plain and final_name(decorator) == "fixture"
        case [decorator]:
            return final_name(decorator) == "fixture"
    return False


class Role(StrEnum):
    PRODUCTION = "production"
    TEST = "test"
    PROSE = "prose"
    PROTECTED = "protected"
    OUTSIDE = "outside"


class Layout:
    def __init__(self, policy: Policy) -> None:
        self._editable = GitIgnoreSpec.from_lines(map(_from_the_root, policy.target.editable))
        self.test_folders = policy.target.tests
        # A package like `django/test` is production code where `editable` itself names it.
        patterns = [PurePosixPath(pattern.lstrip("/")) for pattern in policy.target.editable]
        self._spelt_out = {folder for pattern in patterns for folder in (pattern, *pattern.parents)}
        modules = _modules_run_by(policy)
        entries = [f"{module}{end}" for module in modules for end in (".py", "/__main__.py")]
        self._named = set(map(_normal, [*_files_named_by(policy), *entries]))
        # A package's own code may be fixed, but a new one would be run in place of the module.
        self._stand_ins = {_normal(f"{module}/__init__.py") for module in modules}

    def role(self, path: str) -> Role:
        """By its path alone, which takes `ab_test.py` for a test."""
        if _CONFIGURATION.match_file(path.lower()) or self._is_forbidden(path):
            return Role.PROTECTED
        if self._is_in_a_tests_folder(path):
            return Role.TEST
        if is_test_module(path) and ("." in self.test_folders or self._editable.match_file(path)):
            return Role.TEST
        if self._editable.match_file(path):
            return Role.PRODUCTION
        is_prose = _PROSE.match_file(path.lower()) or _CHANGELOG.fullmatch(path.lower())
        return Role.PROSE if is_prose else Role.OUTSIDE

    def role_of(self, change: FileChange) -> Role:
        """The base's side decides, so that no patch can choose the role of an existing file."""
        if change.before is None and change.path.lower() in self._stand_ins:
            return Role.PROTECTED
        if _only_adds_fixtures(change) and not self._is_forbidden(change.path):
            return Role.TEST
        source = change.after if change.before is None else change.before
        is_misnamed = self._may_only_be_named_like_a_test(change.path) and not defines_tests(source or b"")
        return Role.PRODUCTION if is_misnamed else self.role(change.path)

    def role_in(self, folder: Path, path: str) -> Role:
        if self._may_only_be_named_like_a_test(path) and (folder / path).is_file():
            return self.role_of(FileChange(path, (folder / path).read_bytes(), None))
        return self.role(path)

    def select(self, changes: Iterable[FileChange], *roles: Role) -> tuple[FileChange, ...]:
        return tuple(change for change in changes if self.role_of(change) in roles)

    def is_configuration(self, change: FileChange) -> bool:
        """What is protected, and yet a person may approve: not Hiro's own rules, nor code run at start-up."""
        is_listed = _CONFIGURATION.match_file(change.path.lower()) and not self._is_forbidden(change.path)
        return is_listed and self.role_of(change) is Role.PROTECTED

    def _is_forbidden(self, path: str) -> bool:
        return _FORBIDDEN.match_file(path.lower()) or path.lower() in self._named

    def _may_only_be_named_like_a_test(self, path: str) -> bool:
        is_named_so = is_test_module(path) and self.role(path) is Role.TEST
        return is_named_so and self._editable.match_file(path) and not self._is_in_a_tests_folder(path)

    def _is_in_a_tests_folder(self, path: str) -> bool:
        file = PurePosixPath(path)
        # Tests that lie beside the code, in the root, do not make the whole repository a tests folder.
        if any(folder != "." and file.is_relative_to(folder) for folder in self.test_folders):
            return True
        return any(
            folder.name in ("tests", "__snapshots__")
            or (folder.name == "test" and folder not in self._spelt_out)
            for folder in file.parents
        ) and self._editable.match_file(path)


def is_test_module(path: str) -> bool:
    name = PurePosixPath(path).name
    return fnmatch(name, "test_*.py") or fnmatch(name, "*_test.py") or name == "tests.py"


def _commands_in(policy: Policy) -> list[Sequence[str]]:
    """Most of them run outside the sandbox."""
    suites, promotion, builder = policy.suites, policy.promotion, policy.builder
    commands = [
        *(promotion.publish, promotion.after, promotion.health, builder.command, builder.format),
        *(policy.target.build, policy.discovery.command, suites.ready, *suites.commands.values()),
    ]
    return [command for command in commands if command]


def _files_named_by(policy: Policy) -> list[str]:
    """The case suites, and the scripts that the pipeline runs."""
    scripts = [script for command in _commands_in(policy) for script in _scripts_in(command)]
    return [*filter(None, (policy.suites.public, policy.suites.held_out)), *scripts]


def _modules_run_by(policy: Policy) -> list[str]:
    """Each place where a `python -m` may find its module, as a path with no suffix."""
    lines = (" ".join(_words(command)) for command in _commands_in(policy))
    names = [name.replace(".", "/") for line in lines for name in _RUN_AS_MODULE.findall(line)]
    return [f"{root}/{name}" for root in (".", "src", *(policy.target.import_paths or ())) for name in names]


def _words(command: Sequence[str]) -> list[str]:
    return [word.strip("\"';") for argument in command for word in argument.split()]


def _normal(path: str) -> str:
    return str(PurePosixPath(path)).lower()


def _scripts_in(command: Sequence[str]) -> Iterator[str]:
    """What a command runs, and not what it reads: `mypy shop/fees.py` protects nothing."""
    if command and "/" in command[0]:
        yield command[0]
    operands = [word for word in _words(command) if word == "-m" or not (word.startswith("-") or "=" in word)]
    for previous, word in pairwise(operands):
        if _LAUNCHER.fullmatch(previous) or word.endswith(".sh"):
            yield word
            # Its name may hold a space.
            yield from (argument for argument in command if argument.startswith(f"{word} "))


def _from_the_root(pattern: str) -> str:
    """In gitignore syntax a bare name matches at any depth; here only a wildcard does."""
    sign, path = ("!", pattern[1:]) if pattern.startswith("!") else ("", pattern)
    path = path.removeprefix("./").lstrip("/") if path != "." else "**"
    return sign + (path if path.startswith("*") else f"/{path}")
