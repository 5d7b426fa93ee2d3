import pytest

from hiro_pipeline.domain.errors import Obstruction, Outage
from hiro_pipeline.repository import landing, refs
from hiro_pipeline.repository.drafts import draft
from hiro_pipeline.repository.exports import export
from hiro_pipeline_tests.targets import FIX, SHOP, Target

FIXED = SHOP.replace(">=", ">")
NEW_FILE = "--- /dev/null\n+++ b/tests/test new é.py\n@@ -0,0 +1 @@\n+pass\n"


def commit_of(target, patch=FIX + NEW_FILE):
    repository = target.harness.repository
    with draft(repository, target.head) as index:
        assert index.apply(patch.encode()) is None
        return repository.commit(index.tree(), target.head, "Fix", 0)


def land(target):
    return landing.fast_forward(target.harness.repository, "main", target.head, commit_of(target))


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
    with pytest.raises(Obstruction, match="uncommitted"):
        land(target)
    assert (target.head, (target.root / path).read_text()) == (base, "mine")


def test_a_branch_that_is_checked_out_elsewhere_is_updated_there(target):
    target.git("switch", "--quiet", "--create", "feature")
    target.git("worktree", "add", "--quiet", "../other", "main")
    assert land(target)
    assert [(target.root / folder / "shop.py").read_text() for folder in (".", "../other")] == [SHOP, FIXED]


def test_a_branch_that_has_moved_is_left_alone(target):
    base, commit = target.head, commit_of(target)
    target.commit({"README.md": "Hello"})
    moved = target.head
    assert not landing.fast_forward(target.harness.repository, "main", base, commit)
    assert target.head == moved


def test_another_gits_lock_is_respected(target):
    (lock := target.root / ".git/index.lock").touch()
    with pytest.raises(Outage, match="git is at work"):
        land(target)
    assert lock.exists()


@pytest.mark.parametrize(("left", "expected"), [(SHOP, FIXED), (FIXED[:9], FIXED), ("mine", "mine")])
def test_a_crash_after_the_ref_moved_is_made_good_without_losing_work(target, left, expected):
    commit = commit_of(target)
    target.git("update-ref", "refs/heads/main", commit)
    (target.root / "shop.py").write_text(left)

    assert landing.finish(target.harness.repository, "main", commit)

    assert (target.root / "shop.py").read_text() == expected
    assert target.git("status", "--porcelain") == ("M shop.py" if left == "mine" else "")


def test_a_crash_before_the_ref_moved_leaves_no_promotion_and_no_lock(target):
    commit = commit_of(target)
    (target.root / ".git/refs/heads/main.lock").write_text(commit)
    assert not landing.finish(target.harness.repository, "main", commit)
    assert land(target)


def test_an_approval_branch_with_a_persons_commit_is_never_overwritten(target):
    target.git("branch", "hiro/fee")
    with pytest.raises(Obstruction, match="hiro/fee"):
        refs.offer(target.harness.repository, "fee", commit_of(target))
    refs.withdraw(target.harness.repository, "fee")
    assert target.git("rev-parse", "hiro/fee") == target.head


def test_an_export_holds_the_commit_and_the_carried_files_and_no_way_into_git(target, tmp_path):
    (target.root / "_version.py").write_text("version = 1")
    (target.root / "shop.py").write_text("unfinished")
    export(target.harness.repository, target.head, folder := tmp_path / "export", ["_version.py"])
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
    export(target.harness.repository, target.head, folder := tmp_path / "export")
    assert (folder / "vendor/shop.py").read_text() == SHOP
    assert not (folder / "vendor/.git").exists()
