"""Where a repository keeps its code and its tests, judged from its Python files."""

import glob
import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import PurePosixPath
from sys import stdlib_module_names

from hiro_pipeline.records.layout import defines_tests, is_test_module

_IMPORT = re.compile(rb"^[ \t]*(?:import|from)[ \t]+([A-Za-z_]\w*)", re.MULTILINE)
_TEST_FOLDER = re.compile(
    r"(unit|integration|functional|e2e|py)?[_-]?tests?|.+[_-]tests|tests_.+|(.+_)?test_?(cases|suite)", re.I
)
_SIDE_FOLDER = re.compile(r"\..*|docs?|examples?|samples?|demos?|scripts?|tools|bin|bench\w*|ci|notebooks")
_TOOLING = {"setup.py", "conftest.py", "noxfile.py", "tasks.py", "manage.py", "runtests.py", "versioneer.py"}
_PROJECT_FILES = ("pyproject.toml", "setup.py", "setup.cfg")
_COMPILED = (".c", ".cc", ".cpp", ".cxx", ".h", ".hpp", ".pyx", ".pxd", ".rs")
_VENDORED = re.compile(r"_?(deps|vendor(ed)?|third[_-]?party|extern(al)?)")
_ROOT = PurePosixPath()


@dataclass(frozen=True)
class Shape:
    sources: tuple[PurePosixPath, ...]
    """Top-level packages, and modules that stand alone."""
    test_folders: tuple[str, ...]
    """The fullest comes first."""
    lone_tests: tuple[str, ...]
    """Files called tests.py, which pytest runs only when they are named."""
    loose_tests: tuple[str, ...]
    """Test modules that lie in no folder of tests."""
    hides_tests: bool
    """Files called tests.py lie among others, and pytest would run the others alone."""
    helper_roots: tuple[str, ...]
    """Where projects of test helpers, which lie among the tests, are imported from."""

    @property
    def tests(self) -> tuple[str, ...]:
        """A patch may change the tests inside a package anyway, so the folders beside the code go first."""
        inside = [home for home in self.test_folders if set(PurePosixPath(home).parents) & set(self.sources)]
        beside = [home for home in self.test_folders if home not in (*inside, ".")]
        if len(beside) > 1 or (beside and inside):
            return tuple(beside)
        return (*self.test_folders, "tests")[:1]

    @property
    def test_paths(self) -> list[str]:
        if len(self.tests) > 1 and not self.lone_tests:
            return [*(home for home in self.test_folders if home != "."), *self.loose_tests]
        return list(self.lone_tests or (["."] if "." in self.test_folders else self.test_folders))

    @property
    def editable(self) -> list[str]:
        return [
            glob.escape(str(source)) + ("" if source.suffix == ".py" else "/**") for source in self.sources
        ]

    @property
    def import_paths(self) -> list[str]:
        return sorted({*(str(source.parent) for source in self.sources), *self.helper_roots}) or ["."]


def find_shape(files: Mapping[str, bytes]) -> Shape:
    """`files` are those that `tells_the_shape` picks."""
    marks = [path for path in map(PurePosixPath, files) if path.name in _PROJECT_FILES]
    files = {name: source for name, source in files.items() if name.endswith(".py")}
    paths = list(map(PurePosixPath, files))
    packages = {path.parent for path in paths if path.name == "__init__.py"} - {_ROOT}
    imported = _imports(files.values())
    unnamed = _unnamed_test_folders(files, imported)
    projects = _projects(marks, packages)
    roots = {path: next((folder for folder in path.parents if folder in projects), _ROOT) for path in paths}
    local = {path: path.relative_to(roots[path]) for path in paths}
    homes = {path: path.parts[0] if path.parts[0] in unnamed else _test_folder(path) for path in paths}
    tests = {path: home for path, home in homes.items() if home and not _is_aside(local[path])}
    code = [path for path in paths if not homes[path] and str(local[path]) not in _TOOLING]
    # What tests import is part of the product, whatever its folder is called.
    tested = _imports(files[str(path)] for path in tests)
    main = [
        path for path in code if not _is_aside(local[path]) or tested & {local[path].parts[0], path.stem}
    ] or code
    sources = {_source(path, roots[path], packages, imported) for path in main}
    modules = [path for path in tests if is_test_module(str(path))]
    fullest = Counter(tests[path] for path in modules or tests).most_common()
    are_lone = all(path.name == "tests.py" for path in modules)
    return Shape(
        sources=tuple(sorted(sources)),
        test_folders=tuple(home for home, _ in fullest),
        lone_tests=tuple(map(str, modules)) if are_lone else (),
        loose_tests=tuple(str(path) for path in modules if tests[path] == "."),
        hides_tests=not are_lone and any(path.name == "tests.py" for path in modules),
        helper_roots=tuple(_helper_roots(marks, files)),
    )


def compiled_sources(paths: Iterable[str], shape: Shape) -> list[str]:
    """Patterns for the source of extensions that lies outside the packages."""
    files = [path for path in map(PurePosixPath, paths) if path.suffix in _COMPILED]
    places = {
        path if path.parent == _ROOT else path.parent
        for path in files
        if not (_is_aside(path) or _test_folder(path) or any(map(_VENDORED.fullmatch, path.parts)))
        and set(shape.sources).isdisjoint(path.parents)
    }
    outermost = sorted(place for place in places if places.isdisjoint(place.parents))
    return [glob.escape(str(place)) + ("" if place in files else "/**") for place in outermost]


def _helper_roots(marks: Iterable[PurePosixPath], files: Mapping[str, bytes]) -> Iterator[str]:
    """The projects among the tests that the tests import. The others are samples."""
    projects = {mark.parent for mark in marks if _test_folder(mark)}
    paths = {PurePosixPath(name): source for name, source in files.items()}
    imported = _imports(
        source for path, source in paths.items() if _test_folder(path) and projects.isdisjoint(path.parents)
    )
    for root in sorted(project / "src" for project in projects):
        modules = (path.relative_to(root).with_suffix("") for path in paths if root in path.parents)
        if any(module.parts[0] in imported for module in modules):
            yield str(root)


def tells_the_shape(path: str) -> bool:
    return path.endswith(".py") or PurePosixPath(path).name in _PROJECT_FILES


def _projects(marks: Iterable[PurePosixPath], packages: Collection[PurePosixPath]) -> set[PurePosixPath]:
    """The members of a monorepo. An example, a fixture or a package's template may have such files too."""
    return {
        mark.parent
        for mark in marks
        if not (_test_folder(mark) or any(folder in packages for folder in mark.parents))
        and not any(_SIDE_FOLDER.fullmatch(part) for part in mark.parent.parts)
    }


def _imports(sources: Iterable[bytes]) -> set[str]:
    return {name.decode() for source in sources for name in _IMPORT.findall(source)} - stdlib_module_names


def _is_aside(path: PurePosixPath) -> bool:
    return len(path.parts) > 1 and _SIDE_FOLDER.fullmatch(path.parts[0]) is not None


def _test_folder(path: PurePosixPath) -> str | None:
    """A test that lies beside the code belongs to the root."""
    for folder in reversed(path.parents):
        if _TEST_FOLDER.fullmatch(folder.name) or str(folder) == "testing":
            return str(folder)
    return "." if is_test_module(str(path)) else None


def _unnamed_test_folders(files: Mapping[str, bytes], imported: Collection[str]) -> set[str]:
    """Folders such as `spec`: nothing imports them, and they are mostly tests of code that lies elsewhere."""
    modules: dict[str, list[bytes]] = defaultdict(list)
    names: dict[str, set[str]] = defaultdict(set)
    for name, source in files.items():
        path = PurePosixPath(name)
        names[path.parts[0]].update(path.with_suffix("").parts)
        if len(path.parts) == 2 and path.name not in ("__init__.py", "conftest.py"):
            modules[path.parts[0]].append(source)
    anywhere = set().union(*names.values())
    return {
        folder
        for folder, sources in modules.items()
        if folder not in imported
        and _imports(sources) & (anywhere - names[folder])
        and 2 * sum(map(defines_tests, sources)) >= len(sources)
    }


def _source(
    path: PurePosixPath,
    project: PurePosixPath,
    packages: Collection[PurePosixPath],
    imported: Collection[str],
) -> PurePosixPath:
    """The outermost part of the path that Python knows by name.

    Only the imports can tell a folder of packages from a package that has no `__init__.py`.
    """
    places = [place for place in (*reversed(path.parents), path) if project in place.parents]
    for place in places:
        is_src_package = place.name == "src" and place in packages and "src" not in imported
        if place.name.removesuffix(".py") in imported or (place in packages and not is_src_package):
            return place
    return next((place for place in places if place.parent.name == "src"), places[0])
