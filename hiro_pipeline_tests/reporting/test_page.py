from dataclasses import replace

import pytest
from playwright.sync_api import expect

from hiro_pipeline.reporting.html.page import diff_rows, render_page
from hiro_pipeline.reporting.overview import overview_of
from hiro_pipeline.reporting.page import write_report
from hiro_pipeline_tests.browser import page  # noqa: F401
from hiro_pipeline_tests.reporting.conftest import MARKUP, PEER, SECRET


def test_a_removed_line_that_looks_like_a_header_is_still_shown():
    diff = (
        "diff --git a/a b/q.sql b/a b/q.sql\nindex 1..2\n--- a/q\n+++ b/q\n@@ -1 +1 @@\n--- note\n+++ x\fy\n"
    )

    assert list(diff_rows(diff)) == [
        ("file", "a b/q.sql"),
        ("hunk", "@@ -1 +1 @@"),
        ("removed", "--- note"),
        ("added", "+++ x\fy"),
    ]


def test_what_landed_is_told_however_many_ideas_came_after_it(night, monkeypatch):
    monkeypatch.setattr("hiro_pipeline.reporting.overview.MOST_STORIES", 2)

    assert list(overview_of(night.project).stories) == ["cents", "fee"]


def test_a_page_with_no_ideas_says_how_to_add_one(target):
    assert "There are no ideas yet" in render_page(overview_of(target.project))


@pytest.mark.slow
def test_outside_text_stays_text_and_private_cases_stay_out(night):
    html = render_page(overview_of(night.project))

    assert "&lt;img src=x" in html
    assert r"\u202e" in html
    assert not [text for text in ("<img", "\u202e", str(SECRET), str(PEER)) if text in html]


@pytest.mark.slow
def test_a_page_that_is_cut_short_says_so(night):
    overview = overview_of(night.project)
    status = overview.status.model_copy(
        update={"counts": {**overview.status.counts, "awaiting_approval": 101}}
    )

    html = render_page(replace(overview, status=status))

    assert "the latest 1 of 101" in html
    assert "No idea on this page matches" in html


@pytest.mark.slow
def test_the_published_page_has_the_report_as_text(night):
    published = (night.project.home / "published" / "cents.md").read_text()

    assert f"\n```text\n{MARKUP}\n```\n\n## Evidence" in published


@pytest.mark.slow
def test_a_reader_filters_the_ideas_and_finds_why_one_failed(night, page, tmp_path):  # noqa: F811
    write_report(night.project, file := tmp_path / "report.html")
    requests, complaints = [], []
    page.on("request", lambda request: requests.append(request.url))
    page.on("console", lambda message: complaints.append(message.text))
    page.on("pageerror", complaints.append)
    page.goto(file.as_uri())
    shown = page.locator(".idea:visible")

    expect(page.locator("#approval h3")).to_have_text(MARKUP)
    expect(page.locator("#landed .added").first).to_contain_text("days > 30")
    expect(shown).to_have_count(5)

    page.get_by_label("Outcome").select_option("safety_rejection")
    expect(shown).to_have_count(1)
    shown.get_by_text("Use eval").click()
    expect(shown.locator(".gates li:visible")).to_contain_text(night.events("eval")[-2].failure.reason)

    page.get_by_role("link", name="blocked, not judged").click()
    expect(shown).to_contain_text("An old patch")
    page.get_by_label("Search").fill("no such words")
    expect(page.get_by_text("No idea matches.")).to_be_visible()

    page.locator("#landed").get_by_text("All the evidence").click()
    expect(page.locator("#idea-fee circle:visible")).to_have_count(12)
    expect(page.locator("#idea-fee ol.canary")).to_contain_text("0 min passed")

    page.set_viewport_size({"width": 360, "height": 700})
    page.evaluate("document.querySelectorAll('details').forEach((part) => part.open = true)")
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    assert page.locator("#approval .diff").evaluate("(diff) => diff.scrollWidth === diff.clientWidth")
    assert (requests, complaints) == ([file.as_uri()], [])
