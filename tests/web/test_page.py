"""The page, in a real browser."""

import os
import re
import shutil

import pytest
from playwright.sync_api import expect, sync_playwright
from serving import serving

BROWSER = os.environ.get("MPISEARCH_BROWSER") or shutil.which("chromium")
OFFLINE = "--disable-background-networking --disable-component-update --disable-sync --disable-quic"

if not BROWSER and not os.environ.get("CI"):
    cause = "no browser: install chromium, or name one in MPISEARCH_BROWSER"
    pytest.skip(cause, allow_module_level=True)
expect.set_options(timeout=60_000)  # a search may have to compile


@pytest.fixture(scope="module")
def site():
    with serving("--memory", "32M") as server, sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=BROWSER, args=OFFLINE.split()), server.url


@pytest.fixture
def visit(site):
    """No page may raise, break its content policy, or fetch from elsewhere."""
    (browser, url), faults, pages = site, [], []

    def open_page(query="", **options):
        pages.append(page := browser.new_page(**options))
        page.on("pageerror", lambda error: faults.append(error))
        page.on("console", lambda note: "Policy" in note.text and faults.append(note.text))
        page.on("request", lambda sent: sent.url.startswith(url) or faults.append(sent.url))
        page.goto(f"{url}?{query}")
        expect(page.locator("#turn")).not_to_have_text("Loading")
        return page

    yield open_page
    for page in pages:
        page.close()
    assert faults == []


def column(page, name):
    return page.get_by_role("button", name=re.compile(f"^Column {name};"))


def press(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def at(page, query):
    expect(page).to_have_url(re.compile(rf"\?{query}$"))


def paste(page, text):
    press(page, "Paste a game")
    page.locator("#paste-text").fill(text)
    press(page, "Review it")


def test_mouse_and_keys_play_and_the_address_keeps_every_line(visit):
    page = visit()
    expect(column(page, 4)).to_have_accessible_name("Column 4; wins in 21, best; empty")
    column(page, 4).click()
    column(page, 4).press("Enter")
    page.keyboard.press("5")
    at(page, "pos=445")
    expect(column(page, 4)).to_have_accessible_name(re.compile("from the bottom: X, O$"))
    expect(page.get_by_role("log")).to_contain_text("X plays column 5.")
    page.keyboard.press("ArrowLeft")
    expect(column(page, 1)).to_contain_text("loses in 18")
    page.keyboard.press("3")
    at(page, "pos=443&game=445&line=443")
    page.reload()
    press(page, "Back to the game")
    press(page, "Step forward")
    at(page, "pos=445")
    page.get_by_label("Show results").uncheck()
    expect(column(page, 1)).to_have_accessible_name("Column 1; empty")


def test_a_pasted_game_is_reviewed(visit):
    page = visit()
    paste(page, "<img src=x onerror=alert(1)>, 4")
    expect(page.get_by_role("dialog")).to_contain_text("Move 1: '<img' is not a move.")
    press(page, "Cancel")
    paste(page, "1. b1 e1 2. c1 d1 3. c2 c3 4. d2")
    expect(page.locator("#findings")).to_contain_text("The decisive mistake was move 5")
    verdicts = ["?? blunder"] * 3 + ["? mistake"] * 2 + ["best"] * 2
    expect(page.locator(".verdict")).to_have_text(verdicts)
    expect(page.locator("#graph .mark")).to_have_count(5)
    press(page, "Show the better line")
    at(page, r"pos=25344&game=2534334&line=25344\d{37}")
    page.go_back()
    at(page, "pos=")


def test_the_engine_answers_and_two_play_to_the_end(visit):
    page = visit("pos=1122&second=2")
    column(page, 3).click()
    at(page, "pos=112234&second=2")
    page = visit("pos=223341&first=5&second=1")
    expect(page.locator("#turn")).to_have_text("X has won")
    expect(page.locator(".winning")).to_have_count(4)
    expect(page.locator("#findings")).to_contain_text("moves best")


def test_a_large_board_gets_guesses_and_shows_the_ranks(visit):
    page = visit()
    press(page, "Board")
    page.get_by_label("Columns", exact=True).fill("12")
    page.get_by_label("Rows").fill("11")
    press(page, "Start a game")
    expect(column(page, "l")).to_have_accessible_name(re.compile("a guess"))
    expect(page.locator("#workers li")).to_have_text([re.compile(r"rank 0 on .*\d+%")])
    with page.expect_event("requestfailed", lambda sent: "analyze" in sent.url):
        page.keyboard.press("l")
        page.keyboard.press("l")
    at(page, "pos=ll&board=12x11")


def test_a_phone_in_the_dark(visit):
    phone = {"viewport": {"width": 320, "height": 640}, "has_touch": True, "color_scheme": "dark"}
    page = visit("pos=99", **phone)
    expect(page.get_by_role("alert")).to_contain_text("there is no column 9")
    column(page, 7).tap()
    at(page, "pos=7")
    for element in "document.documentElement", "scroller":
        assert page.evaluate(f"{element}.scrollWidth <= {element}.clientWidth")
    assert page.evaluate("getComputedStyle(document.body).backgroundColor") == "rgb(20, 24, 31)"
