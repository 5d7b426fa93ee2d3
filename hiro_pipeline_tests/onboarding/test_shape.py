import pytest

from hiro_pipeline.onboarding.settings import pytest_paths, uses
from hiro_pipeline.onboarding.shape import find_shape
from hiro_pipeline_tests.labs import write_files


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
    ],
)
def test_pytests_own_paths_are_read_as_far_as_they_exist(tmp_path, settings):
    write_files(tmp_path, {**settings, "checks/test_a.py": ""})

    assert pytest_paths(tmp_path, "testpaths") == ["checks"]


def test_a_rule_or_a_comment_that_names_a_linter_is_no_use_of_it(tmp_path):
    write_files(tmp_path, {"pyproject.toml": "[tool.ruff.lint.flake8-bugbear]\n# as mypy does"})

    assert [tool for tool in ("ruff", "flake8", "mypy") if uses(tmp_path, tool)] == ["ruff"]
