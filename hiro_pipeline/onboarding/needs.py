"""What a project's files say that its tests need: a build, variables, and folders outside the tree."""

import configparser
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from hiro_pipeline.onboarding.settings import pytest_words, text_of
from hiro_pipeline.records.redaction import in_environment

_EXTENSIONS = re.compile(r"\b(ext_modules|cffi_modules|rust_extensions)\b")
_SCM = re.compile(r"setuptools[_-]scm|use_scm_version")
_IN_PLACE = ("build_ext", "--inplace")
_DJANGO = "DJANGO_SETTINGS_MODULE"
_SETS_DJANGO = re.compile(rf"""{_DJANGO}["'\]]*\s*[,=]\s*["']?(\w+(?:\.\w+)*)""")
_NOT_FOR_THE_TESTS = re.compile(r"(PYTHON|PIP_|UV_|TOX_|COVERAGE_|VIRTUALENV_).*|PATH|HOME|TMPDIR")


def find_build(tree: Path) -> tuple[str, ...] | None:
    if _EXTENSIONS.search(text_of(tree / "setup.py")):
        return ("python", "setup.py", *_IN_PLACE)
    if "ext-modules" in text_of(tree / "pyproject.toml"):
        return ("python", "-c", "import setuptools; setuptools.setup()", *_IN_PLACE)
    return None


def find_variables(tree: Path) -> dict[str, str]:
    """A secret is left out, since the policy is committed and shown."""
    found = dict(_set_by_tox(tree))
    # It would ask git for the version, and an export has no history.
    if find_build(tree) and any(_SCM.search(text_of(tree / name)) for name in ("setup.py", "pyproject.toml")):
        found["SETUPTOOLS_SCM_PRETEND_VERSION"] = "0.0.0"
    if not pytest_words(tree, _DJANGO) and "--ds" not in " ".join(pytest_words(tree, "addopts")):
        module = found.get(_DJANGO) or _django_settings(tree)
        found |= {_DJANGO: module} if module else {}
    return {name: value for name, value in found.items() if not any(in_environment({name: value}, (), None))}


def find_mounts(tree: Path, variables: dict[str, str]) -> tuple[str, ...]:
    """What committed links and those variables name by an absolute path."""
    named = [
        *(link.readlink() for link in tree.rglob("*") if link.is_symlink()),
        *map(Path, variables.values()),
    ]
    paths = {Path(os.path.normpath(path)) for path in named if path.is_absolute() and os.path.exists(path)}  # noqa: PTH110
    return tuple(sorted(str(path) for path in paths if not _is_off_limits(path.resolve())))


def _is_off_limits(path: Path) -> bool:
    """A repository must not talk `init` into showing the user's own files."""
    is_personal = path.is_relative_to(Path.home()) or Path.home().is_relative_to(path)
    is_system = len(path.parts) < 3 or path.parts[1] in ("etc", "dev", "proc", "sys", "run", "usr")
    return is_personal or is_system or not (path.is_dir() or path.is_file())


def _set_by_tox(tree: Path) -> Iterator[tuple[str, str]]:
    """Only the literal ones that every environment gets."""
    parser = configparser.ConfigParser(interpolation=None)
    with suppress(configparser.Error, KeyError):
        parser.read_string(text_of(tree / "tox.ini"))
        for line in parser["testenv"].get("setenv", parser["testenv"].get("set_env", "")).splitlines():
            if (pair := re.fullmatch(r"(\w+)\s*=\s*([^{}]+)", line)) and not _NOT_FOR_THE_TESTS.fullmatch(
                pair[1]
            ):
                yield pair[1], pair[2]


def _django_settings(tree: Path) -> str | None:
    """Settings that are meant for tests go before those of `manage.py`."""
    if any(
        _DJANGO in text_of(file) or "settings.configure(" in text_of(file)
        for file in tree.rglob("conftest.py")
    ):
        return None
    scripts = (file for name in ("runtests.py", "Makefile", "manage.py") for file in sorted(tree.rglob(name)))
    named = (found[1] for script in scripts for found in _SETS_DJANGO.finditer(text_of(script)))
    meant = (
        ".".join(file.relative_to(tree).with_suffix("").parts)
        for pattern in ("test*/*settings*.py", "*/test_settings.py", "*/settings/test*.py")
        for file in sorted(tree.glob(pattern))
        if re.search(
            r"^(INSTALLED_APPS|DATABASES|SECRET_KEY)\b|^from \S+ import \*", text_of(file), re.MULTILINE
        )
    )
    return min([*named, *meant], key=lambda module: "test" not in module, default=None)
