import pytest

from hiro_pipeline.onboarding.needs import find_mounts, find_variables
from hiro_pipeline.onboarding.settings import pytest_paths, uses
from hiro_pipeline.onboarding.shape import compiled_sources, find_shape
from hiro_pipeline_tests.runners import write_files

DJANGO = "DJANGO_SETTINGS_MODULE"


@pytest.mark.parametrize(
    ("files", "editable", "import_paths", "test_paths"),
    [
        ("src/shop/__init__.py tests/test_a.py docs/conf.py setup.py", ["src/shop/**"], ["src"], ["tests"]),
        ("shop/__init__.py test/test_a.py examples/demo.py", ["shop/**"], ["."], ["test"]),
        ("shop.py test_shop.py", ["shop.py"], ["."], ["."]),
        ("shop.py testsuite/test_a.py testsuite/helper.py", ["shop.py"], ["."], ["testsuite"]),
        ("shop.py tests.py", ["shop.py"], ["."], ["tests.py"]),
        ("shop/__init__.py shop/tests/test_a.py", ["shop/**"], ["."], ["shop/tests"]),
        ("lib/shop/__init__.py tests/unit/test_a.py", ["lib/shop/**"], ["lib"], ["tests"]),
        ("src/shop/fees/__init__.py tests/test_a.py", ["src/shop/**"], ["src"], ["tests"]),
        ("a/src/shop/__init__.py a/tests/test_a.py", ["a/src/shop/**"], ["a/src"], ["a/tests"]),
        ("shop.py a[1].py test_a.py", ["a[[]1].py", "shop.py"], ["."], ["."]),
        ("shop/__init__.py", ["shop/**"], ["."], []),
    ],
)
def test_the_code_and_the_tests_are_found(files, editable, import_paths, test_paths):
    shape = find_shape({path: b"import shop" if "test" in path else b"" for path in files.split()})

    assert (shape.editable, shape.import_paths, shape.test_paths) == (editable, import_paths, test_paths)


@pytest.mark.parametrize(
    "settings",
    [
        {"pyproject.toml": '[tool.pytest.ini_options]\ntestpaths = ["checks", "gone"]'},
        {"pyproject.toml": '[tool.pytest]\ntestpaths = ["check*"]'},
        {"setup.cfg": "[tool:pytest]\ntestpaths =\n  checks\n  ../outside", "pyproject.toml": "not toml"},
        {"pyproject.toml": '[tool.pytest.ini_options]\ntestpaths = ["che**s", 1]'},
        {"tox.ini": "[pytest]\ntestpaths = ./checks/", "pyproject.toml": '[tool]\npytest = "yes"'},
    ],
)
def test_pytests_own_paths_are_read_as_far_as_they_exist(tmp_path, settings):
    write_files(tmp_path, {**settings, "checks/test_a.py": ""})

    assert pytest_paths(tmp_path, "testpaths") == ["checks"]


def test_a_rule_or_a_comment_that_names_a_linter_is_no_use_of_it(tmp_path):
    write_files(tmp_path, {"pyproject.toml": "[tool.ruff.lint.flake8-bugbear]\n# as mypy does"})

    assert [tool for tool in ("ruff", "flake8", "mypy") if uses(tmp_path, tool)] == ["ruff"]


def test_a_folder_of_tests_is_known_by_what_it_holds():
    test = b"import %s\ndef test_it(): pass"
    files = {"shop.py": b"", "spec/shop_spec.py": test % b"shop", "spec/helper.py": b""}

    shape = find_shape({**files, "lib/till.py": b"", "lib/test_till.py": test % b"till"})

    assert shape.editable == ["lib/till.py", "shop.py"]
    assert (find_shape(files).tests, find_shape(files).test_paths) == (("spec",), ["spec"])


def test_patches_may_add_tests_both_beside_the_package_and_inside_it():
    names = "shop/__init__.py shop/tests/test_a.py shop/tests/test_b.py tests/test_c.py"

    assert find_shape(dict.fromkeys(names.split(), b"")).tests == ("tests",)


def test_each_project_of_a_monorepo_has_its_own_root_and_tests():
    names = "pyproject.toml src/shop/__init__.py tests/test_a.py docs/conf.py tests/data/setup.py"
    files = {
        f"packages/{project}/{name}": b"import shop" for project in ("shop", "post") for name in names.split()
    }

    shape = find_shape({**files, "examples/demo/setup.py": b"", "examples/demo/demo.py": b""})

    assert shape.import_paths == ["packages/post/src", "packages/shop/src"]
    assert sorted(shape.tests) == sorted(shape.test_paths) == ["packages/post/tests", "packages/shop/tests"]


@pytest.mark.parametrize(
    ("files", "variables"),
    [
        ({"manage.py": 'environ.setdefault("DJANGO_SETTINGS_MODULE", "site.base")'}, {DJANGO: "site.base"}),
        (
            {"manage.py": "DJANGO_SETTINGS_MODULE=a", "tests/settings.py": "DATABASES = {}"},
            {DJANGO: "tests.settings"},
        ),
        ({"tests/settings.py": "DATABASES = {}", "pytest.ini": "[pytest]\nDJANGO_SETTINGS_MODULE = a"}, {}),
        ({"tests/test_settings.py": "def test_it(): pass"}, {}),
        (
            {"setup.py": "setup(ext_modules=[fast], use_scm_version=True)"},
            {"SETUPTOOLS_SCM_PRETEND_VERSION": "0.0.0"},
        ),
        (
            {"tox.ini": "[testenv]\nsetenv =\n TZ = UTC\n A = {envdir}\n py: B = 1\n TOKEN = a1b2c3d4e5"},
            {"TZ": "UTC"},
        ),
    ],
)
def test_the_variables_that_the_project_sets_for_its_tests_are_found(tmp_path, files, variables):
    write_files(tmp_path, files)

    assert find_variables(tmp_path) == variables


def test_a_link_to_data_is_mounted_and_one_into_the_home_folder_is_not(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    write_files(tmp_path, {"data/rates.csv": "", "home/.ssh/key": "", "tree/shop.py": ""})
    (tmp_path / "tree/rates").symlink_to(tmp_path / "data")
    (tmp_path / "tree/keys").symlink_to(tmp_path / "home/.ssh")

    assert find_mounts(tmp_path / "tree", {}) == (str(tmp_path / "data"),)


def test_a_project_of_helpers_among_the_tests_is_imported_and_a_sample_is_not():
    files = {"shop/__init__.py": b"", "tests/test_shop.py": b"import shop\nimport shop_testing"}
    modules = {"helpers": "shop_testing.py", "a": "sample/__init__.py", "b": "sample/__init__.py"}
    for project, module in modules.items():
        files |= {f"tests/{project}/pyproject.toml": b"", f"tests/{project}/src/{module}": b"import sample"}
    assert find_shape(files).import_paths == [".", "tests/helpers/src"]


def test_the_source_of_extensions_is_editable_wherever_it_lies():
    shape = find_shape({"shop/__init__.py": b"", "tests/test_shop.py": b"import shop"})
    paths = ["fast.c", "lib/a.c", "lib/x/b.h", "shop/c.pyx", "deps/z/z.c", "tests/fuzz.c", "README.md"]
    assert compiled_sources(paths, shape) == ["fast.c", "lib/**"]
