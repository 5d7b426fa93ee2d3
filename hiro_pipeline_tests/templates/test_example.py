"""Installing the bundled example."""

import subprocess

import pytest

from hiro_pipeline.example.install import install_example
from hiro_pipeline.gates.replay.gate import reproduce
from hiro_pipeline.inputs.idea_files import read_ideas
from hiro_pipeline.inputs.policy_file import read_policy
from hiro_pipeline.project import Project, Workspace
from hiro_pipeline.records.errors import InputError
from hiro_pipeline.sandbox.runs import Selection


def git(repo, *arguments):
    return subprocess.run(["git", *arguments], cwd=repo, check=True, capture_output=True, text=True).stdout


def test_it_is_one_clean_commit_that_holds_nothing_a_builder_must_not_see(tmp_path):
    example = install_example(tmp_path / "with space and é")
    tracked = git(example.repo, "ls-files").splitlines()
    assert git(example.repo, "status", "--porcelain", "--ignored") == ""
    assert git(example.repo, "rev-list", "--count", "main") == "1\n"
    assert {"hiro.toml", ".gitignore", "evals/public.jsonl", "src/deskbot/fees.py"} <= set(tracked)
    assert [path for path in tracked if path.endswith((".jsonl", ".patch"))] == ["evals/public.jsonl"]
    assert (example.repo / read_policy(example.repo).suites.held_out).is_file()


def test_it_builds_with_templates_unless_a_model_is_named(tmp_path):
    assert read_policy(install_example(tmp_path / "plain").repo).builder.kind == "templates"
    builder = read_policy(install_example(tmp_path, "http://127.0.0.1:8080/v1", 'a "small" one').repo).builder
    assert (builder.kind, builder.base_url) == ("model", "http://127.0.0.1:8080/v1")
    assert builder.model == 'a "small" one'


def test_a_model_without_a_server_is_refused_before_anything_is_written(tmp_path):
    with pytest.raises(InputError, match="needs base_url"):
        install_example(tmp_path, model="small")
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize("name", ["repo", "repo/notes.txt", "ideas.jsonl", "patches/holidays.patch"])
def test_it_overwrites_nothing(tmp_path, name):
    (tmp_path / name).parent.mkdir(exist_ok=True)
    (tmp_path / name).write_text("mine")
    with pytest.raises(InputError, match="already exists"):
        install_example(tmp_path)
    assert [file.read_text() for file in tmp_path.rglob("*") if file.is_file()] == ["mine"]


def test_a_file_in_place_of_the_folder_is_named(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(InputError, match="cannot put the example in"):
        install_example(tmp_path / "file")


def test_its_patches_apply(tmp_path):
    example = install_example(tmp_path)
    git(example.repo, "apply", *(tmp_path / "patches").iterdir())
    assert git(example.repo, "diff", "--name-only").split() == [
        "src/deskbot/assistant.py",
        "src/deskbot/hours.py",
        "src/deskbot/topics.py",
    ]


@pytest.mark.slow
def test_its_tests_pass_and_its_incidents_reproduce(tmp_path, monkeypatch):
    monkeypatch.setenv("HIRO_HOME", str(tmp_path / "state"))
    example = install_example(tmp_path)
    incidents = [one.idea for one in read_ideas(example.ideas) if one.idea.replay]
    with Workspace.of(Project.at(example.repo)) as workspace:
        tests = workspace.runner.tests(workspace.base, Selection(["tests"]))
        outcomes = {idea.id: reproduce(workspace.runner, workspace.base, idea).outcome for idea in incidents}
    assert tests.having("passed") and not tests.having("failed")
    assert outcomes == {"late-fee": "pass", "loose-search": "pass", "weeks": "pass"}
