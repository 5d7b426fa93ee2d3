import re
import shutil
import subprocess

import pytest
from git import Git

from hiro_pipeline.git.patches import apply_patch
from hiro_pipeline.git.repository import Repository
from hiro_pipeline.inputs.files import checked_patch
from hiro_pipeline_tests.runners import write_files

BEFORE = {
    "src/shop/fees.py": b"def fee(days):\n\n    return days >= 30\n",
    "src/caf\xe9 menu.py": b"# caf\xe9\nprice = 1\n",
    "windows.py": b"a = 1\r\nb = 2\r\n",
    "old.txt": b"-- gone\n",
}
CHANGES = {
    "src/shop/fees.py": b"def fee(days):\n\n    return days > 30\n",
    "src/caf\xe9 menu.py": b"# caf\xe9\nprice = 2",
    "windows.py": b"a = 1\r\nb = 3\r\nc = 4\r\n",
    "old.txt": None,
    "tests/test_fees.py": b"def test_fee():\n    pass\n",
}


class PatchedRepository:
    """A repository whose `HEAD` makes the changes, and an index that still holds its parent."""

    def __init__(self, folder):
        self.root, self.index = folder / "repo", {"GIT_INDEX_FILE": str(folder / "index")}
        self.root.mkdir()
        self.git = Git(self.root)
        self.git.init()
        self.commit(BEFORE)
        shutil.copytree(self.root, folder / "repo.orig", ignore=shutil.ignore_patterns(".git"))
        self.git.tag("base")
        self.git.read_tree("HEAD", env=self.index)
        self.commit(CHANGES)

    def commit(self, files):
        write_files(self.root, files)
        self.git.add("--all")
        self.git(c=["user.name=A", "user.email=a@example.org"]).commit("--message", "Change\n\n--- a note")

    def output(self, command):
        return subprocess.run(command, shell=True, cwd=self.root, capture_output=True, check=False).stdout

    def apply(self, patch):
        return apply_patch(Repository(self.root), checked_patch(patch, "patch"), self.index)

    def differs_from(self, revision):
        return self.git.diff("--cached", "--name-only", revision, env=self.index).splitlines()


@pytest.fixture
def repo(tmp_path):
    return PatchedRepository(tmp_path)


@pytest.mark.parametrize(
    "command",
    [
        "git diff base",
        "git diff --no-prefix base",
        "git diff --unified=0 base",
        "git -c diff.mnemonicPrefix=true diff base",
        "git show",
        "git format-patch --stdout base",
        "cd .. && diff -ruN -x .git repo.orig repo",
        'diff -ruN -x .git "$PWD.orig" "$PWD"',
        "diff -ruN -x .git ../repo.orig .",
    ],
)
def test_every_usual_kind_of_diff_gives_the_same_tree(repo, command):
    assert repo.apply(repo.output(command)) is None
    assert repo.differs_from("HEAD") == []


@pytest.mark.parametrize(
    "mangle",
    [
        pytest.param(lambda patch: patch.replace(b"\r\n", b"\n").replace(b"\n", b"\r\n"), id="crlf"),
        pytest.param(lambda patch: patch.replace(b"\n", b"\r\n"), id="crlf added blindly"),
        pytest.param(lambda patch: patch.replace(b"\r\n", b"\n"), id="lf"),
        pytest.param(lambda patch: b"\xef\xbb\xbf" + patch, id="byte order mark"),
        pytest.param(lambda patch: patch.replace(b"\n \n", b"\n\n").rstrip(), id="trimmed"),
        pytest.param(lambda patch: patch.replace(b"100644\n", b"100644 \n"), id="padded headers"),
        pytest.param(lambda patch: b"Try this:\n```diff\n" + patch + b"```\n", id="from a chat"),
    ],
)
def test_a_patch_that_travelled_keeps_each_files_line_ends(repo, mangle):
    assert repo.apply(mangle(repo.output("git diff base"))) is None
    assert repo.differs_from("HEAD") == []


def test_a_diff_against_a_backup_changes_the_original(repo):
    write_files(repo.root, {"src/shop/fees.py.bak": BEFORE["src/shop/fees.py"]})

    assert repo.apply(repo.output("diff -u src/shop/fees.py.bak src/shop/fees.py")) is None
    assert repo.differs_from("base") == ["src/shop/fees.py"]


def test_a_series_may_rename_what_it_changed_and_add_binary_files(repo):
    repo.commit({"src/shop/fees.py": None, "fees.py": CHANGES["src/shop/fees.py"], "a.bin": b"\0\r\n\xff"})

    assert repo.apply(repo.output("git format-patch --stdout base")) is None
    assert repo.differs_from("HEAD") == []


def test_a_series_applies_whole_or_not_at_all(repo):
    repo.commit({"src/shop/fees.py": b"later = 1\n"})
    patch = repo.output("git format-patch --stdout base").replace(b"-def fee", b"-def other")

    assert repo.apply(patch).startswith("in commit 2 of 2, src/shop/fees.py does not have the lines")
    assert repo.differs_from("base") == []


@pytest.mark.parametrize(
    ("patch", "cause"),
    [
        (b"--- a/gone.py\n+++ b/gone.py\n@@ -1 +1 @@\n-a\n+b\n", "changes gone.py, which does not exist"),
        (b"--- /dev/null\n+++ b/old.txt\n@@ -0,0 +1 @@\n+a\n", "creates old.txt, which exists already"),
        (b"--- a/old.txt\n+++ b/old.txt\n@@ -1,4 +1,4 @@\n+b\n", "damaged or cut off"),
        (b"--- /dev/null\n+++ b/../out.py\n@@ -0,0 +1 @@\n+a\n", "invalid path"),
    ],
)
def test_a_patch_that_cannot_apply_says_why(repo, patch, cause):
    assert cause in repo.apply(patch)
    assert repo.differs_from("base") == []


LINES = "".join(f"line {number}\n" for number in range(20)).encode()
KINDS = [
    "git diff HEAD^",
    "git format-patch --stdout -1",
    "git diff HEAD^ | grep -v '^diff\\|^index\\|^new file'",
]
HUNK = re.compile(rb"@@ -(\d+),(\d+) \+(\d+),(\d+) @@")


@pytest.fixture
def several_hunks(repo):
    repo.commit({"a.txt": LINES, "z.txt": LINES})
    repo.git.read_tree("HEAD", env=repo.index)
    ends = LINES.replace(b"line 0\n", b"first\n").replace(b"line 19\n", b"last\n- \n")
    repo.commit({"a.txt": ends, "new.txt": b"1\n\n2\n3\n", "z.txt": ends})
    return repo


@pytest.mark.parametrize("command", KINDS)
@pytest.mark.parametrize(("old", "new"), [(-1, -1), (0, -2), (1, 1), (1, -1)])
def test_a_miscounted_hunk_is_applied_whole(several_hunks, command, old, new):
    patch = several_hunks.output(command)
    for header in HUNK.finditer(patch):
        sizes = [int(number) + more for number, more in zip(header.groups(), (0, old, 0, new), strict=True)]
        miscounted = b"@@ -%d,%d +%d,%d @@" % tuple(max(size, 0) for size in sizes)
        several_hunks.git.read_tree("HEAD^", env=several_hunks.index)
        assert several_hunks.apply(patch[: header.start()] + miscounted + patch[header.end() :]) is None
        assert several_hunks.differs_from("HEAD") == []


@pytest.mark.parametrize("command", KINDS[::2])
def test_a_patch_that_is_cut_off_is_refused(several_hunks, command):
    lines = several_hunks.output(command).splitlines(keepends=True)
    for end in range(4, len(lines)):
        last, following = lines[end - 1], lines[end]
        is_whole = last.startswith((b" l", b"+-", b"+3")) and following.startswith((b"@@", b"diff", b"---"))
        if not is_whole and not last.startswith(b"new file"):
            assert several_hunks.apply(b"".join(lines[:end])) is not None, end


@pytest.mark.parametrize(
    ("tail", "cause"),
    [
        (b"\nNotes:\n- one\n+ two\n---\n", None),
        (b"\n- a list\n    indented\n", None),
        (b"-- \nA. Maintainer\n+44 20\n", None),
        (b"wrapped\n+more\n", "line 7 (+more) looks like a change"),
        (b"\n+more\n", "line 7 (+more) looks like a change"),
        (b"@@ ... @@\n-a\n+b\n", "line 6 (@@ ... @@) looks like a change"),
        (b"--- a/x.py\n+++ b/x.py\n@@\n+b\n", "line 6 (--- a/x.py) starts a file that is damaged"),
        (b"Binary files a/x.png and b/x.png differ\n", "lacks the file's content"),
    ],
)
def test_prose_may_follow_a_diff_but_a_change_may_not(repo, tail, cause):
    said = repo.apply(b"--- a/old.txt\n+++ b/old.txt\n@@ -1 +1 @@\n--- gone\n+++ back\n" + tail)
    assert cause in said if cause else (said, repo.differs_from("base")) == (None, ["old.txt"])


def test_a_header_that_makes_git_abort_is_not_blamed_on_a_lock(repo):
    patch = repo.output("git diff base").replace(b"new file mode ", "new file mode\u00a0".encode())

    assert "index.lock" not in repo.apply(patch)
