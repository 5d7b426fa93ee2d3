import pytest

from hiro_pipeline.gates.scope import judge_scope
from hiro_pipeline.records.layout import FileChange
from hiro_pipeline.records.policy import Policy
from hiro_pipeline_tests.gates.proving import change


def scope(*changes, editable=("src/shop/**",), repair=False, supplied=False, **sections):
    policy = Policy.model_validate({"target": {"editable": editable}, **sections})
    return judge_scope(changes, policy, ["src", "."], repair=repair, supplied=supplied)


@pytest.mark.parametrize(
    "path",
    [
        *("src/shop/fees.py", "src/shop/naïve prices.json", "tests/test_fees.py", "tests/data/a.bin"),
        ".changelog/12.fixed",
        *("CHANGELOG.md", "CHANGES", "changelog.d/12.bugfix.rst", "docs/guide/fees.rst", "README.md"),
    ],
)
def test_code_tests_and_prose_may_change(path):
    assert scope(change(path, None, "x = 1\n")).clear


@pytest.mark.parametrize(
    "path",
    [
        *("hiro.toml", "tests/conftest.py", "src/shop/Conftest.py", "pytest.ini", "tests/pytest.ini"),
        *("pyproject.toml", "setup.py", "tox.ini", ".github/workflows/ci.yml", ".gitattributes"),
        *("src/sitecustomize.py", "src/shop/a.pth", ".hiro/builder/guidance.md", "evals/public.jsonl"),
        *("restart", "src/shop/fees.pyc", "src/json.py", "pluggy/__init__.py"),
        *("../outside.py", "/etc/passwd", "src/./a.py", ".git/hooks/pre-commit", "src/a\nb.py"),
    ],
)
def test_what_bears_on_testing_is_refused_even_where_everything_is_editable(path):
    policy = {"suites": {"public": "./evals/public.jsonl"}, "promotion": {"after": ["./restart"]}}
    assert scope(change(path, None, "x = 1\n"), editable=["**"], **policy).blocks


@pytest.mark.parametrize("path", ["src/other.py", "docs/conf.py", "changes/run.py", "lib/src/shop/a.py"])
def test_other_code_is_not_editable(path):
    assert "not editable" in scope(change(path, "", "x = 1\n")).reason


@pytest.mark.parametrize(
    ("path", "label"),
    [
        *((path, "held") for path in ("pyproject.toml", "tests/conftest.py", ".github/workflows/ci.yml")),
        *((path, "fail") for path in ("hiro.toml", ".hiro/conftest.py", "a.pth", ".git/conftest.py", "a.py")),
    ],
)
def test_a_supplied_change_to_other_configuration_is_held(path, label):
    assert scope(change(path, None, "x = 1\n"), supplied=True).label == label


def test_a_supplied_patch_over_the_size_limit_is_held():
    gate = scope(change("src/shop/a.py", "", "a\nb\n"), supplied=True, evidence={"max_patch_lines": 1})
    assert (gate.holds, gate.measured) == (("over the size limit",), 2)


@pytest.mark.parametrize(
    ("added", "is_support"),
    [
        ("import datetime\n@pytest.fixture(scope='session')\ndef day(): return datetime.date.min", True),
        ("@pytest.fixture(autouse=True)\ndef day(): ...", False),
        ("@pytest.fixture\ndef old(): return 2", False),
        ("@pytest.fixture\ndef day(): ...\ncollect_ignore = ['test_a.py']", False),
        ("@pytest.fixture\ndef day(): ...\nfrom tricks import everywhere", False),
        ("@pytest.fixture\ndef pytest_configure(): ...", False),
    ],
)
def test_a_new_plain_fixture_is_test_support(added, is_support):
    old = "import pytest\n@pytest.fixture\ndef old(): return 1\n"
    assert scope(change("tests/conftest.py", old, old + added)).clear is is_support


def test_a_link_is_refused():
    link = FileChange("tests/answers.py", None, b"../../held_out.jsonl", mode_after="120000")
    assert "link" in scope(link).reason


@pytest.mark.parametrize(
    "hook", ["def pytest_runtest_makereport(): ...", "pytest_plugins = ['tests.tricks']"]
)
def test_a_test_module_cannot_stand_in_for_a_conftest(hook):
    assert "configures pytest" in scope(change("tests/test_a.py", "", hook)).reason


def test_the_size_limit_counts_a_long_line_as_many():
    limit = {"max_patch_lines": 3}
    assert scope(change("src/shop/a.py", "a\nb\nc\n", "a\nB\nc\nd\n"), evidence=limit).measured == 3
    assert scope(change("src/shop/a.py", "", "x" * 1000), evidence=limit).blocks


def test_a_repair_changes_the_kit_and_nothing_else():
    assert scope(change(".hiro/builder/guidance.md", None, "Be brief."), repair=True).clear
    assert scope(change("src/shop/a.py", "", "x = 1"), repair=True).blocks


def test_an_empty_patch_is_refused():
    assert scope().blocks


@pytest.mark.parametrize(
    "path", ["news/static/app.js", "authors/migrations/1.sql", "history_service/Dockerfile", "history.json"]
)
def test_an_application_named_like_a_changelog_is_not_prose(path):
    assert "not editable" in scope(change(path, "", "x\n")).reason


@pytest.mark.parametrize(
    ("command", "is_protected"),
    [
        (["bash", "-e", "ops/job.py"], True),
        (["uv", "run", "./ops/job.py"], True),
        (["sh", "-c", "cd . && python3 ops/job.py --now"], True),
        (["mypy", "ops/job.py"], False),
        (["python", "-m", "mypy", "ops/job.py"], False),
    ],
)
def test_what_a_command_runs_is_protected_and_what_it_reads_is_not(command, is_protected):
    gate = scope(change("ops/job.py", "", "x = 1\n"), editable=["**"], promotion={"after": command})
    assert gate.blocks is is_protected
