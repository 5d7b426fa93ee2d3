"""The review page in a browser, on a copy of one night's ten outcomes."""

import httpx
import pytest
from playwright.sync_api import expect

from hiro_pipeline.lifecycle.events import State
from hiro_pipeline.records.wording import WORDS
from hiro_pipeline.reporting.listing import listing
from hiro_pipeline.steps import actions
from hiro_pipeline_tests.browser import page  # noqa: F401
from hiro_pipeline_tests.reporting.nights import MARKUP, PEER, SECRET, labels_patch, new_file
from hiro_pipeline_tests.reporting.serving import TOKEN, serving

pytestmark = pytest.mark.slow

VIEWS = ("", "/ideas", "/new", "/health", "/ideas/cents", "/ideas/logged", "/ideas/vat", "/ideas/later")


@pytest.fixture
def home(morning):
    with serving(morning.project) as address:
        yield address


@pytest.fixture
def tab(home, page):  # noqa: F811
    """Open on the review. No script may fail, and nothing may be asked of another place."""
    faults, requests = [], []
    page.on("pageerror", faults.append)
    page.on("request", lambda request: requests.append(request.url))
    page.goto(f"{home}?token={TOKEN}")
    yield page
    page.close()
    assert (faults, [url for url in requests if not url.startswith(home)]) == ([], [])


def item(tab, idea_id):
    return tab.locator(f"[data-idea={idea_id}]")


def ids_in(tab, selector):
    return tab.locator(f"{selector} [data-idea]").evaluate_all("all => all.map(one => one.dataset.idea)")


def act(tab, idea_id, button, told, fields=None):
    item(tab, idea_id).get_by_role("button", name=f"{button}…").click()
    dialog = tab.get_by_role("dialog")
    for label, text in (fields or {}).items():
        dialog.get_by_role("textbox", name=label).or_(dialog.get_by_role("spinbutton", name=label)).fill(text)
    dialog.get_by_role("button", name=button).click()
    expect(tab.locator("#notice")).to_contain_text(told)


def test_ten_outcomes_are_cleared_from_the_page_and_the_branch_agrees(morning, tab):
    sections = ("needs_you", "in_progress", "landed", "did_not_land", "waiting")
    assert [sorted(ids_in(tab, f"#{name}")) for name in sections] == [
        *(["cents", "plural", "postage", "vat"], ["spaces"], ["fee"], ["eval", "logged", "stale"], ["later"])
    ]
    expect(tab.locator("#totals b")).to_have_text(["4", "1", "1", "3", "1"])
    expect(item(tab, "spaces")).to_contain_text("It should be ready for you shortly")
    expect(item(tab, "stale")).to_contain_text("Amend it with a patch")
    expect(item(tab, "postage").locator(".hold").first).to_contain_text("test_postage")
    expect(item(tab, "plural").locator(".diff summary").first).to_contain_text("shop_labels.py")
    expect(item(tab, "plural").get_by_text("A long line of notes").first).to_be_hidden()
    expect(item(tab, "plural").locator(".evidence")).to_contain_text("red without the patch")
    assert "+++ b/" in item(tab, "postage").locator("textarea[name=patch]").input_value()
    expect(item(tab, "plural").locator(".untested")).to_have_text("return str(number)")
    expect(item(tab, "postage").locator(".evidence")).to_contain_text("What else changed")

    tab.get_by_role("button", name="Select all that are not held").click()
    tab.get_by_role("button", name="Approve 2 selected").click()
    expect(item(tab, "plural")).to_contain_text("approved")
    act(tab, "postage", "Reject", "Rejected postage", {"Reason": "Works as meant"})
    tab.get_by_label("Your answer").fill("Add 20%.\nRound down.")
    tab.get_by_role("button", name="Answer and retry").click()
    expect(tab.get_by_text("Nothing needs you.")).to_be_visible()
    assert morning.idea("vat").memory.notes == ("Add 20%.\nRound down.",)
    act(tab, "fee", "Roll back", "reverts fee")
    for idea_id in ("vat", "later", "stale"):
        act(tab, idea_id, "Reject", f"Rejected {idea_id}")
    actions.reject(morning.project, "spaces")

    morning.drive()

    expect(tab.locator("#totals b")).to_have_text(["0", "0", "2", "8", "0"])
    expect(item(tab, "postage")).to_contain_text("Works as meant")
    landed = [line for line in listing(morning.project) if line.state is State.IMPLEMENTED]
    assert sorted(ids_in(tab, "#landed")) == sorted(line.id for line in landed) == ["cents", "plural"]
    assert {line.commit for line in landed} <= set(morning.git("rev-list", "main").split())
    code = morning.git("show", "main:shop.py", "main:shop_labels.py")
    assert all(text in code for text in ("days >= 30", "round(sum", "ending =", "grams < 500"))


def test_an_approval_from_a_tab_that_is_out_of_date_is_refused_and_the_new_diff_shown(morning, tab, home):
    for idea_id in ("spaces", "later", "stale"):
        actions.reject(morning.project, idea_id)
    asleep = tab.context.browser.new_page()
    asleep.add_init_script("Object.defineProperty(document, 'hidden', {value: true})")
    asleep.goto(f"{home}?token={TOKEN}")
    item(tab, "plural").get_by_label("Select").check()
    tab.get_by_label("Your answer").fill("Half a thou")
    patch = labels_patch('{noun}s"', '{noun}" + "s" * (number != 1)')
    actions.amend(morning.project, "plural", patch=patch.encode())
    morning.drive()

    expect(item(tab, "plural")).to_contain_text("This diff has changed since the page first showed it")
    expect(item(tab, "plural").get_by_label("Select")).not_to_be_checked()
    expect(tab.get_by_label("Your answer")).to_have_value("Half a thou")
    expect(tab.get_by_label("Your answer")).to_be_focused()
    expect(item(asleep, "plural")).not_to_contain_text("number != 1")
    for one in (tab, asleep):
        item(one, "plural").get_by_role("button", name="Approve").click()
        expect(one.locator("#notice")).to_contain_text("has changed since you saw it")
        expect(item(one, "plural").locator(".diff").get_by_text("number != 1")).to_be_in_viewport()
    assert not morning.idea("plural").approved

    item(asleep, "plural").get_by_role("button", name="Approve").click()
    expect(asleep.locator("#notice")).to_contain_text("Approved plural")
    assert morning.idea("plural").approved


def test_the_other_buttons_do_what_they_say_and_a_refusal_keeps_what_was_typed(morning, tab, home):
    tab.get_by_role("button", name="Pause").click()
    expect(tab.get_by_text("Hiro is paused")).to_be_visible()
    assert morning.pipeline().paused
    tab.get_by_role("button", name="Resume").click()
    expect(tab.get_by_role("button", name="Pause")).to_be_visible()
    assert not morning.pipeline().paused
    act(tab, "later", "Prioritize", "priority 7", {"Priority": "7"})
    assert morning.idea("later").place.priority == 7
    act(tab, "eval", "Retry", "fresh attempts", {"Note": "No peeking"})
    assert morning.idea("eval").memory.notes == ("No peeking",)
    act(tab, "stale", "Amend", "Not done", {"Patch": "no diff"})
    expect(tab.get_by_role("textbox", name="Patch")).to_have_value("no diff")
    tab.keyboard.press("Escape")
    act(tab, "stale", "Amend", "Your version", {"Patch": new_file("NEWS.md", "Fine.\n").rstrip()})
    assert morning.idea("stale").next_patch.supplied_is_due

    tab.goto(f"{home}/ideas/postage")
    act(tab, "postage", "Quarantine", "banned")
    assert morning.idea("postage").memory.quarantined
    act(tab, "postage", "Reclassify", "Reclassified")
    assert morning.idea("postage").state is State.REJECTED
    tab.goto(f"{home}/ideas/logged")
    act(tab, "logged", "Edit", "Edited", {"Title": "A call from the logs"})
    edited = morning.project.idea(morning.idea("logged"))
    assert (edited.title, edited.body) == ("A call from the logs", str(SECRET))

    tab.get_by_role("link", name="New idea").click()
    tab.get_by_label("Title").fill("Free days ✓")
    tab.get_by_label("Failing cases").fill("{")
    tab.get_by_role("button", name="Submit").click()
    expect(tab.locator("#notice")).to_contain_text("Not done: replay")
    tab.get_by_label("Failing cases").fill('{"call": "shop:fee", "args": [31], "expect": {"equals": 0}}')
    tab.get_by_role("button", name="Submit").click()
    tab.get_by_role("link", name="Open it").click()
    expect(tab.locator("h1")).to_have_text("Free days ✓")
    assert morning.project.idea(morning.idea("free-days")).replay[0].call == "shop:fee"


def test_the_keyboard_is_enough_and_back_undoes_a_search(morning, tab):
    tab.keyboard.press("j")
    tab.keyboard.press("a")
    expect(item(tab, "plural")).to_be_focused()
    tab.keyboard.press("r")
    expect(tab.get_by_role("textbox", name="Reason")).to_be_focused()
    tab.keyboard.type("a joke\n")
    expect(item(tab, "postage")).to_be_focused()
    assert morning.idea("cents").approved
    assert morning.idea("plural").reason.endswith("a joke")

    tab.keyboard.type("/PATCH old\n")
    expect(tab.locator("#count")).to_have_text("1 idea")
    tab.get_by_label("State").select_option("rejected")
    expect(tab.locator("#count")).to_have_text("No idea matches.")
    tab.go_back()
    expect(tab.get_by_label("State")).to_have_value("")
    expect(item(tab, "stale")).to_be_visible()
    tab.keyboard.type("jo")
    expect(tab.locator("h1")).to_have_text("An old patch")
    tab.go_back()
    expect(tab.get_by_label("Search")).to_have_value("PATCH old")


def test_every_view_fits_a_phone_and_shows_text_as_text_in_plain_words(morning, tab, home):
    tab.set_viewport_size({"width": 360, "height": 700})
    for view in VIEWS:
        html = tab.goto(home + view).text()
        tab.evaluate("document.querySelectorAll('details').forEach((part) => part.open = true)")
        assert tab.evaluate("document.documentElement.scrollWidth") == 360, view
        assert not [text for text in ("<img", "\u202e", str(SECRET), str(PEER)) if text in html]
        words = tab.locator("body").inner_text()
        assert [word for word in WORDS if "_" in word and word in words] == []

    tab.goto(home)
    card = item(tab, "cents")
    expect(card.locator("h3").first).to_have_text(MARKUP)
    expect(card.locator(".added").first).to_contain_text(rf"{MARKUP}\u202e")
    assert card.locator(".diff").first.evaluate("(diff) => diff.scrollWidth === diff.clientWidth")
    card.get_by_role("button", name="Approve").click()
    expect(card).to_contain_text("approved")
    assert morning.idea("cents").approved


def test_only_the_operator_gets_through_and_bad_input_is_explained(morning, home, monkeypatch):
    monkeypatch.setattr("hiro_pipeline.reporting.overview.PAGE_SIZE", 6)
    pause, token = {"action": "pause"}, {"Authorization": f"token {TOKEN}"}
    with httpx.Client(trust_env=False, timeout=60) as stranger:
        assert {stranger.get(home + view).status_code for view in VIEWS} == {403}
        assert stranger.post(home, data=pause).status_code == 403
        assert stranger.post(home, data=pause, headers={**token, "Origin": "null"}).status_code == 403
    with httpx.Client(trust_env=False, timeout=60, headers=token) as operator:
        unchanged = {"If-None-Match": operator.get(home, params=pause).headers["ETag"]}
        for answer, words in (
            (operator.get(f"{home}/ideas/nothing"), "There is no idea"),
            (operator.get(f"{home}/ideas?page=0"), "page"),
            (operator.post(home, data={"action": "approve", "seen": "cents"}), "select the fixes"),
            (operator.post(home, data={"action": "prioritize", "id": "later"}), "whole number"),
            (operator.post(home, content=b"\xff"), "there is no action"),
        ):
            assert (answer.status_code, words in answer.text) == (400, True), words
        assert operator.get(home, headers=unchanged).status_code == 304
        assert operator.get(f"{home}/ideas?page=2").text.count('class="row item"') == 4
    assert not morning.pipeline().paused
