import pytest

from hiro_pipeline.records.layout import Layout, Role
from hiro_pipeline.records.policy import Policy
from hiro_pipeline_tests.gates.proving import change

CODE, TEST = "def pick(user): ...", "def test_pick(user):\n    assert user"


def role(path, before, after="", editable=("app/**",)):
    layout = Layout(Policy.model_validate({"target": {"editable": editable}}))
    return layout.role_of(change(path, before, after))


@pytest.mark.parametrize("path", ["app/tests/golden.txt", "app/a/test/fakes.py", "app/__snapshots__/a.ambr"])
def test_a_second_tests_folder_holds_tests(path):
    assert role(path, CODE) is Role.TEST


def test_a_package_called_test_is_production_where_the_policy_names_it():
    assert role("app/test/client.py", CODE, editable=["app/**", "app/test/**"]) is Role.PRODUCTION


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        (CODE, Role.PRODUCTION),
        ("def test_odd(value):\n    return value % 2", Role.PRODUCTION),
        ("class ABTest(Model): ...", Role.PRODUCTION),
        (TEST, Role.TEST),
        ("def test_runs():\n    run()", Role.TEST),
        ("from django.test import TestCase", Role.TEST),
    ],
)
def test_a_module_named_like_a_test_is_one_if_it_defines_tests(source, expected):
    assert role("app/ab_test.py", source) is role("app/tests.py", None, source) is expected


def test_a_patch_cannot_choose_the_role_of_an_existing_file():
    assert role("app/ab_test.py", CODE, TEST) is Role.PRODUCTION
    assert role("app/ab_test.py", TEST, CODE) is Role.TEST


@pytest.mark.parametrize(
    ("command", "path", "before", "is_protected"),
    [
        (["python", "-m", "app.deploy"], "app/deploy.py", CODE, True),
        (
            [".venv/bin/python3.12", "-X", "dev", "-um", "app.deploy"],
            "src/app/deploy/__main__.py",
            CODE,
            True,
        ),
        (["sh", "-c", 'make && "${PYTHON}" -mdeploy; echo done'], "lib/deploy.py", CODE, True),
        (["uv", "run", "-m", "deploy"], "deploy.py", CODE, True),
        (["python", "-m", "mypy", "app"], "mypy/__init__.py", None, True),
        (["python", "-m", "app"], "app/__init__.py", CODE, False),
        (["python", "-m", "mypy", "-m", "app"], "app.py", CODE, False),
        (["python", "lint.py", "-m", "app"], "app.py", CODE, False),
    ],
)
def test_a_module_that_the_policy_runs_is_protected(command, path, before, is_protected):
    target = {"editable": ["**"], "import_paths": ["lib"]}
    for section in ({"promotion": {"after": command}}, {"suites": {"commands": {"lint": command}}}):
        layout = Layout(Policy.model_validate({"target": target, **section}))
        assert (layout.role_of(change(path, before, "")) is Role.PROTECTED) is is_protected
