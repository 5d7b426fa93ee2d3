import subprocess
from dataclasses import replace

import pytest

from hiro_pipeline.git import landing, refs
from hiro_pipeline.git.repository import Repository
from hiro_pipeline.git.trees import draft, export
from hiro_pipeline.records.errors import AskOperator, RetryLater
from hiro_pipeline.records.layout import FileChange
from hiro_pipeline_tests.targets import FIX, SHOP, Target

FIXED = SHOP.replace(">=", ">")
NEW_FILE = "--- /dev/null\n+++ b/tests/test new é.py\n@@ -0,0 +1 @@\n+pass\n"


def commit_of(target, patch=FIX + NEW_FILE):
    repository = target.project.repository
    with draft(repository, target.head) as index:
        assert index.apply(patch.encode()) is None
        return repository.commit(index.tree(), target.head, "Fix", 0)


def land(target):
    return landing.fast_forward(target.project.repository, "main", target.head, commit_of(target))


@pytest.mark.parametrize(
    "habit",
    [
        ("update-index", "--index-version", "4"),
        ("config", "commit.gpgsign", "true"),
        ("config", "core.hooksPath", "../hooks"),
        ("sparse-checkout", "set", "--no-cone", "/*.py"),
    ],
)
def test_the_branch_and_its_work_tree_move_together_whatever_the_users_habits(make_target, habit):
    target = make_target({"../hooks/reference-transaction": "#!/bin/sh\nexit 1\n"})
    (target.root.parent / "hooks/reference-transaction").chmod(0o755)
    target.git(*habit)
    assert land(target)
    assert ((target.root / "shop.py").read_text(), target.git("status", "--porcelain")) == (FIXED, "")


def test_a_persons_other_work_stays_as_it_was(target):
    (target.root / "pytest.ini").write_text("staged")
    target.git("add", "pytest.ini")
    (target.root / "pytest.ini").write_text("not staged")
    assert land(target)
    assert (target.git("status", "--porcelain"), target.git("show", ":pytest.ini")) == (
        "MM pytest.ini",
        "staged",
    )


@pytest.mark.parametrize("path", ["shop.py", "tests/test new é.py"])
def test_work_in_the_way_stops_it_even_if_git_ignores_the_file(target, path):
    base = target.head
    (target.root / ".git/info/exclude").write_text("*new*")
    (target.root / path).write_text("mine")
    with pytest.raises(AskOperator, match="uncommitted"):
        land(target)
    assert (target.head, (target.root / path).read_text()) == (base, "mine")


def test_a_branch_that_is_checked_out_elsewhere_is_updated_there(target):
    target.git("switch", "--quiet", "--create", "feature")
    target.git("worktree", "add", "--quiet", "../other", "main")
    assert land(target)
    assert [(target.root / folder / "shop.py").read_text() for folder in (".", "../other")] == [SHOP, FIXED]


def _as_submodule(target):
    outer = Target.create(target.root.parent / "outer")
    outer.git("-c", "protocol.file.allow=always", "submodule", "--quiet", "add", str(target.root), "shop")
    return outer.root / "shop"


def _with_git_folder_apart(target):
    target.git("init", "--quiet", "--separate-git-dir", "../apart.git")
    return target.root


def _with_files_apart(target):
    (files := target.root.parent / "files").mkdir()
    target.git("config", "core.worktree", str(files))
    target.git("reset", "--quiet", "--hard")
    return target.root


@pytest.mark.parametrize("layout", [_as_submodule, _with_git_folder_apart, _with_files_apart])
@pytest.mark.parametrize("branch_in", ["main", "linked"])
@pytest.mark.parametrize("run_in", ["main", "linked"])
def test_the_files_follow_the_branch_wherever_the_git_folder_lies(target, layout, branch_in, run_in):
    trees = {"main": Repository.around(layout(target))}
    linked = target.root.parent / 'odd\n"é $HOME '
    trees["main"].run("worktree", "add", "--detach", str(linked))
    trees["linked"] = Repository.around(linked)
    trees["main"].run("switch", "--detach")
    trees[branch_in].run("switch", "main")
    moved = Target(replace(target.project, repository=trees[run_in]))

    if (layout, branch_in, run_in) == (_with_git_folder_apart, "main", "linked"):
        with pytest.raises(AskOperator, match=r"git config core\.worktree"):
            land(moved)
        target.git("config", "core.worktree", str(target.root))
    assert land(moved)

    for name, tree in trees.items():
        assert (tree.root / "shop.py").read_text() == (FIXED if name == branch_in else SHOP)
        assert tree.text("status", "--porcelain") == ""


def commit_with(target, files):
    """A child of the head, which changes nothing in the work tree."""
    repository = target.project.repository
    with draft(repository, target.head) as index:
        index.take_changes(FileChange(path, None, content) for path, content in files.items())
        return repository.commit(index.tree(), target.head, "Fix", 0)


FOLDER_TO_FILE = {"tests/test_shop.py": None, "tests": b"new"}
FILE_TO_FOLDER = {"pytest.ini": None, "pytest.ini/inner": b"new"}


@pytest.mark.parametrize(
    ("files", "work", "check"),
    [
        ({"data/deep/new": b"new"}, "echo mine > data", "grep mine data"),
        ({"data/new": b"new"}, "ln -s .. data", "test -L data -a ! -e ../new"),
        ({"data": b"new"}, "ln -s nowhere data", "test -L data"),
        ({"data": b"new"}, "mkdir data", "test -d data"),
        (FOLDER_TO_FILE, "echo mine > tests/notes", "grep mine tests/notes"),
        ({"tests/test_shop.py": None}, "mv tests ../t; ln -s ../t tests", "test -f ../t/test_shop.py"),
        (FILE_TO_FOLDER, "git update-index --assume-unchanged *.ini; echo mine > *.ini", "grep mine *.ini"),
        ({"shop.py": b"new"}, "git update-index --skip-worktree *.py; echo mine > *.py", "grep mine *.py"),
    ],
)
def test_nothing_that_git_overlooks_is_replaced_before_or_after_a_crash(target, files, work, check):
    repository, commit = target.project.repository, commit_with(target, files)
    (target.root / ".git/info/exclude").write_text("*")
    subprocess.run(["bash", "-c", work], cwd=target.root, check=True)

    with pytest.raises(AskOperator, match="would be overwritten"):
        landing.fast_forward(repository, "main", target.head, commit)
    target.git("update-ref", "refs/heads/main", commit)
    assert landing.finish(repository, "main", f"{commit}^", commit)

    subprocess.run(["bash", "-c", check], cwd=target.root, check=True)


@pytest.mark.parametrize("files", [FOLDER_TO_FILE, FILE_TO_FOLDER, {"shop.py": b"new"}])
@pytest.mark.parametrize("crashes", [False, True])
def test_a_file_and_a_folder_may_change_places_and_a_marked_file_is_updated(target, files, crashes):
    repository, commit = target.project.repository, commit_with(target, files)
    target.git("update-index", "--skip-worktree", "shop.py")
    if crashes:
        target.git("update-ref", "refs/heads/main", commit)
        assert landing.finish(repository, "main", f"{commit}^", commit)
    else:
        assert landing.fast_forward(repository, "main", target.head, commit)
    assert ((target.root / list(files)[-1]).read_text(), target.git("status", "--porcelain")) == ("new", "")


def test_a_branch_that_has_moved_is_left_alone(target):
    base, commit = target.head, commit_of(target)
    target.commit({"README.md": "Hello"})
    moved = target.head
    assert not landing.fast_forward(target.project.repository, "main", base, commit)
    assert target.head == moved


def test_another_gits_lock_is_respected(target):
    (lock := target.root / ".git/index.lock").touch()
    with pytest.raises(RetryLater, match="git is at work"):
        land(target)
    assert lock.exists()


@pytest.mark.parametrize(("left", "expected"), [(SHOP, FIXED), (FIXED[:9], FIXED), ("mine", "mine")])
def test_a_crash_after_the_ref_moved_is_made_good_without_losing_work(target, left, expected):
    commit = commit_of(target)
    target.git("update-ref", "refs/heads/main", commit)
    (target.root / "shop.py").write_text(left)

    assert landing.finish(target.project.repository, "main", f"{commit}^", commit)

    assert (target.root / "shop.py").read_text() == expected
    assert target.git("status", "--porcelain") == ("M shop.py" if left == "mine" else "")


def test_a_crash_before_the_ref_moved_leaves_no_promotion_and_no_lock(target):
    commit = commit_of(target)
    (target.root / ".git/refs/heads/main.lock").write_text(commit)
    assert not landing.finish(target.project.repository, "main", f"{commit}^", commit)
    assert land(target)


def test_an_approval_branch_with_a_persons_commit_is_never_overwritten(target):
    target.git("branch", "hiro/fee")
    with pytest.raises(AskOperator, match="hiro/fee"):
        refs.offer(target.project.repository, "fee", commit_of(target))
    refs.withdraw(target.project.repository, "fee")
    assert target.git("rev-parse", "hiro/fee") == target.head


def test_an_export_holds_the_commit_and_the_carried_files_and_no_way_into_git(target, tmp_path):
    (target.root / "_version.py").write_text("version = 1")
    (target.root / "shop.py").write_text("unfinished")
    export(
        target.project.repository, target.head, folder := tmp_path / "export", [target.root / "_version.py"]
    )
    assert {file.name for file in folder.iterdir()} == {
        "_version.py",
        "hiro.toml",
        "pytest.ini",
        "shop.py",
        "tests",
    }
    assert (folder / "shop.py").read_text() == SHOP


def test_an_export_fills_a_submodule_at_its_pinned_commit(target, tmp_path):
    library = Target.create(tmp_path / "library")
    target.git("-c", "protocol.file.allow=always", "submodule", "--quiet", "add", str(library.root), "vendor")
    target.git("commit", "--quiet", "--no-gpg-sign", "--message", "Add a library")
    (target.root / "vendor/shop.py").write_text("unfinished")
    export(target.project.repository, target.head, folder := tmp_path / "export")
    assert (folder / "vendor/shop.py").read_text() == SHOP
    assert not (folder / "vendor/.git").exists()
