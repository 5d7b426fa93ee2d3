"""The report, and the words of the page and the terminal."""

import pytest
from playwright.sync_api import expect

from hiro_pipeline.cli.views import show_lines, show_status, show_story
from hiro_pipeline.lifecycle.events import State
from hiro_pipeline.records.building import Strategy
from hiro_pipeline.records.packets import Origin
from hiro_pipeline.records.verdicts import Category, Obstacle
from hiro_pipeline.records.wording import WORDS
from hiro_pipeline.reporting.listing import listing
from hiro_pipeline.reporting.page import write_report
from hiro_pipeline.reporting.status import status_of
from hiro_pipeline.reporting.story import story_of
from hiro_pipeline_tests.browser import page  # noqa: F401
from hiro_pipeline_tests.reporting.nights import MARKUP, PEER, SECRET


def report_of(target, folder):
    write_report(target.project, file := folder / "report.html")
    return file


def test_every_stored_name_has_plain_words():
    assert {*State, *Category, *Obstacle, *Strategy, *Origin} <= set(WORDS)


def test_a_report_with_no_ideas_says_how_to_add_one(target, tmp_path):
    assert "There are no ideas yet" in report_of(target, tmp_path).read_text()


@pytest.mark.slow
def test_outside_text_stays_text_and_private_cases_stay_out(night, tmp_path):
    html = report_of(night, tmp_path).read_text()

    assert "&lt;img src=x" in html
    assert r"\u202e" in html
    assert not [text for text in ("<img", "\u202e", str(SECRET), str(PEER)) if text in html]


@pytest.mark.slow
def test_a_report_that_is_cut_short_says_so_and_keeps_what_landed(night, tmp_path, monkeypatch):
    for limit in ("MOST_ROWS", "_REPORTED_LINES"):
        monkeypatch.setattr(f"hiro_pipeline.reporting.overview.{limit}", 1)

    html = report_of(night, tmp_path).read_text()

    assert "These are 1 of 3." in html
    assert "No idea on this page matches" in html
    assert 'id="attempt-fee-1"' in html


@pytest.mark.slow
def test_the_published_page_has_the_report_as_text(night):
    published = (night.project.home / "published" / "cents.md").read_text()

    assert f"\n```text\n{MARKUP}\n```\n" in published


@pytest.mark.slow
def test_the_terminal_has_no_inner_word(long_night, capsys):
    show_status(status_of(long_night.project))
    show_lines(lines := listing(long_night.project))
    for line in lines:
        show_story(story_of(long_night.project, line.id), prompts=False)
    said = capsys.readouterr().out

    assert "The patch does not apply: the patch changes gone.py" in said
    assert [word for word in WORDS if "_" in word and word in said] == []


@pytest.mark.slow
def test_a_reader_of_the_report_filters_the_ideas_and_finds_why_one_failed(night, page, tmp_path):  # noqa: F811
    file, requests, complaints = report_of(night, tmp_path), [], []
    page.on("request", lambda request: requests.append(request.url))
    page.on("console", lambda message: complaints.append(message.text))
    page.on("pageerror", complaints.append)
    page.goto(file.as_uri())
    shown = page.locator(".idea:visible")

    expect(page.locator("#needs_you h3")).to_have_text(MARKUP)
    expect(page.locator("#needs_you")).to_contain_text("hiro approve cents")
    expect(page.get_by_role("button")).to_have_count(0)
    expect(shown).to_have_count(5)

    page.get_by_label("Outcome").select_option("safety_rejection")
    expect(shown).to_have_count(1)
    shown.get_by_text("Look for pytest").click()
    expect(shown.locator(".gates li:visible")).to_contain_text("pytest")
    page.get_by_label("Search").fill("no such words")
    expect(page.get_by_text("No idea matches.")).to_be_visible()

    page.locator("#landed").get_by_role("link").click()
    expect(page.locator("#idea-fee circle:visible")).to_have_count(12)
    expect(page.locator("#idea-fee ol.canary")).to_contain_text("0 min passed")

    page.set_viewport_size({"width": 360, "height": 700})
    page.evaluate("document.querySelectorAll('details').forEach((part) => part.open = true)")
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    assert (requests, complaints) == ([file.as_uri()], [])
