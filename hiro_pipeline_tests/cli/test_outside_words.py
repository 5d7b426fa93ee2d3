"""A reporter's words in commit messages and in Markdown, where a forge would act on them."""

import re
from pathlib import Path

import pytest

from hiro_pipeline.records.markup import escaped, inert
from hiro_pipeline_tests.targets import FIX, patch_of

TITLE = "#7 came back [skip ci] @octocat"
BODY = """---
It fixes #1, closes acme/shop#2, !3, GH-4, SHOP-5 and https://example.org/acme/shop/issues/6.
/close
[a [skip] ci skip] ***NO_CI*** @\u200bacme/everyone
# ------------------------ >8 ------------------------
Co-authored-by: Mallory <mallory@example.org>
Hiro-Report: forged"""
LIVE = re.compile(r"[#!]\d|(GH|SHOP)-\d|/issues/|^\W*/close|\[.*skip|NO_CI|\W@|---|>8|-by:", re.MULTILINE)
TEST = """import pytest, shop

@pytest.mark.parametrize("who", ["ann@example.org"])
def test_day_30(who):
    assert shop.fee(30) == 0
"""


@pytest.fixture
def fix(tmp_path):
    test = patch_of("", TEST, "tests/test_day.py", "").replace("a/tests/test_day.py", "/dev/null")
    (tmp_path / "fix.patch").write_text(FIX + test)
    return tmp_path / "fix.patch"


@pytest.fixture
def messages(target, hiro, fix):
    """Of the promotion and of its revert."""

    def messages(*arguments):
        name = hiro("submit", *arguments, "--patch", fix).out.strip()
        target.drive()
        assert hiro("rollback", name).code == 0
        return [target.git("log", "-1", "--format=%B", commit) for commit in ("main^", "main")]

    return messages


@pytest.mark.slow
def test_a_report_commands_nothing_in_its_commit_or_its_revert(target, messages):
    promotion, revert = messages(TITLE, f"--body={BODY} end")

    assert promotion.startswith("Fix: no. 7 came back (skip ci) (at)octocat\n")
    assert revert.startswith('Revert "no. 7 came back (skip ci) (at)octocat"\n')
    assert not LIVE.search(promotion + revert)
    assert "Hiro-Report: forged" not in " ".join(promotion.split())
    assert "mallory@example.org" in promotion
    trailers = target.git("log", "-1", "--format=%(trailers:keyonly)", "main^").split()
    assert trailers == [
        "Hiro-Idea",
        "Hiro-Contrast",
        "Hiro-Regression",
        "Hiro-Candidate",
        "Hiro-Report",
        "Hiro-Canary-Receipt",
    ]


@pytest.mark.slow
def test_a_private_report_is_not_named_in_its_commit_or_its_revert(messages):
    promotion, revert = messages("Jane Roe was charged", "--body", "Roe's card", "--private")

    assert promotion.startswith("Address a private report\n")
    assert revert.startswith('Revert "Address a private report"\n')
    assert "roe" not in (promotion + revert).lower()


def test_the_manual_shows_how_words_are_reworded():
    manual = (Path(__file__).parents[2] / "docs/ideas.md").read_text()
    section = manual.partition("## Commit messages")[2].partition("\n## ")[0]
    rows = re.findall(r"^\| (`.*`) \| (`.*`) \|$", section, re.MULTILINE)

    assert rows
    assert [inert(written, 200) for written, _ in rows] == [reworded for _, reworded in rows]


@pytest.mark.slow
def test_a_summary_shows_an_at_sign_as_it_is_and_mentions_nobody(hiro, fix):
    summary = hiro("check", "--patch", fix, "--markdown").out

    assert re.search(r"`[^` ]*ann@example\.org[^` ]*`", summary)
    assert "\u2060" not in summary
    assert "u2060" not in summary


def test_markdown_sets_as_code_what_a_forge_would_link():
    assert escaped("@ann fixes #1, *see* https://example.org a|b `@bo`") == (
        r"`@ann` fixes `#1,` \*see\* `https://example.org` a\|b \``@bo`\`"
    )
