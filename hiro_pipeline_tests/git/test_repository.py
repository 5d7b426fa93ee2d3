from hiro_pipeline.git.repository import Repository, commit_as_new_repository
from hiro_pipeline.project import Workspace
from hiro_pipeline_tests.runners import write_files
from hiro_pipeline_tests.targets import FEE, FIX, Target


def test_what_a_git_hook_passes_on_is_ignored(make_target, tmp_path, monkeypatch):
    other = Target.create(tmp_path / "other", {"other.txt": "other"})
    folder = other.root / ".git"
    before = {file: file.read_bytes() for file in folder.rglob("*") if file.is_file()}
    for name, path in {
        "DIR": "",
        "COMMON_DIR": "",
        "INDEX_FILE": "index",
        "OBJECT_DIRECTORY": "objects",
    }.items():
        monkeypatch.setenv(f"GIT_{name}", str(folder / path))
    monkeypatch.setenv("GIT_WORK_TREE", str(other.root))

    target = make_target(canary={"minutes": [0]})
    target.submit(FIX, **FEE)
    target.drive()
    asked = Workspace.of(target.project).run_command(["git", "rev-parse", "--show-toplevel"])

    assert target.idea().state == "implemented"
    assert Repository.around(target.root).root == target.root
    assert asked.output.strip() == str(target.root)
    assert {file: file.read_bytes() for file in folder.rglob("*") if file.is_file()} == before


def test_a_repository_of_our_own_ignores_the_users_settings(tmp_path, monkeypatch):
    settings = {
        ".gitconfig": "[commit]\ngpgsign = true\n[gpg]\nprogram = false\n",
        ".config/git/ignore": "*.py\n",
    }
    write_files(tmp_path, {**settings, "new/shop.py": "pass\n"})
    monkeypatch.setenv("HOME", str(tmp_path))

    commit_as_new_repository(tmp_path / "new", "Open the shop")

    assert Repository(tmp_path / "new").file("main", "shop.py") == b"pass\n"
