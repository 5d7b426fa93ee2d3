"""Two patches that add at one place."""

import random

import pytest

from hiro_pipeline.git.trees import merged

ONE = "def test_one():\n    assert f()\n"


def joined(target, path, base, ours, theirs):
    """Their patch, applied on ours."""
    commits = []
    for content in (base, theirs, ours):
        if content is not None:
            target.commit({path: content.encode()})
        commits.append(target.head)
    repository = target.project.repository
    tree = merged(repository, target.head, repository.diff(*commits[:2]))
    return tree and repository.file(tree, path).decode()


def function(name, body="assert f()"):
    return f"\n\ndef test_{name}():\n    {body}\n"


@pytest.mark.parametrize(
    ("path", "base", "ours", "theirs", "both"),
    [
        (
            "NEWS.md",
            "# News\n- old\n",
            "# News\n- a\n- old\n",
            "# News\n- b\n- old\n",
            "# News\n- a\n- b\n- old\n",
        ),
        ("CHANGES", "old\r\n", "old\r\na\r\n", "old\r\nb\r\n", "old\r\na\r\nb\r\n"),
        ("CHANGES", "old", "old\na", "old\nb", "old\na\nb\n"),
        ("test_a.py", None, function("a"), function("b"), function("a") + function("b")),
        (
            "test_a.py",
            "from m import f\n",
            "from m import f, g\n",
            "from m import e, f\n",
            "from m import e, f, g\n",
        ),
        ("test_a.py", ONE + function("a"), ONE + function("a") + function("b"), ONE, ONE + function("b")),
        ("test_a.py", ONE, ONE + function("a", "assert 1"), ONE + function("a", "assert 2"), None),
        ("test_a.py", ONE, ONE.replace("f()", "g()"), ONE.replace("f()", "h()"), None),
        ("library.py", ONE, ONE + function("a"), ONE + function("b"), None),
    ],
    ids=["changelog", "crlf", "no last newline", "new file", "import", "revert", "one name", "edit", "code"],
)
def test_only_additions_to_tests_and_changelogs_merge(target, path, base, ours, theirs, both):
    assert joined(target, path, base, ours, theirs) == both


def test_every_test_of_both_is_kept_however_alike_their_lines(target):
    dice = random.Random(1)
    lines = ["x = f()", "assert x", "assert f()"]
    for number in range(15):
        base, ours, theirs = (
            [function(f"{side}{n}", "\n    ".join(dice.choices(lines, k=3))) for n in range(2)]
            for side in "bot"
        )
        place = dice.randint(1, 2)
        versions = ("".join([*base[:place], *added, *base[place:]]) for added in ([], ours, theirs))
        both = joined(target, f"test_{number}.py", *versions)
        assert both, number
        assert all(both.count(one) == 1 for one in (*base, *ours, *theirs))
