"""The page, in headless Chromium."""

import shutil
from contextlib import contextmanager
from pathlib import Path

import pytest
from playwright.sync_api import sync_playwright

from benchmarks.discovery_review import reviewing, serving

CHROMIUM = next(filter(None, map(shutil.which, ("chromium", "chromium-browser"))), None)
pytestmark = pytest.mark.skipif(not CHROMIUM, reason="there is no chromium on PATH")


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM)


@contextmanager
def opened(browser, *command):
    with reviewing(*command) as session, serving(session) as client, browser.new_page() as page:
        errors = []
        page.on("pageerror", errors.append)
        page.goto(str(client.base_url))
        press(page)
        yield page, session
        assert not errors


def press(page, *keys):
    """Press keys without pausing, then wait until the page is at rest."""
    for key in keys:
        page.keyboard.press(key)
    page.wait_for_selector("body[aria-busy=false]")


def rows(page, which=".tile"):
    return page.eval_on_selector_all(which, "tiles => tiles.map((tile) => tile.row)")


def selected(page):
    return rows(page, "[aria-selected=true]")


def test_name_groups_by_typing_ahead_and_undo(browser, digits):
    with opened(browser, "discover", "images.npy", "-k", "12") as (page, session):
        group = session.results.table["group"].to_numpy()
        press(page, "a", "Enter", "Enter", "b", "Enter", "a", "Enter", "Delete")
        names = [set(session.result.label[group == number]) for number in range(5)]
        assert names == [{"a"}, {"group-001"}, {"b"}, {"a"}, {"(ignore)"}]
        press(page, "Control+z", "Control+z")
        assert page.inner_text("nav [aria-current=true] bdi") == "group-003"
        folders = {path.name for path in Path("discover").iterdir()}
        assert {"a", "b", "group-003", "group-004"} < folders


def test_answers_typed_ahead_go_to_the_images_on_the_screen(browser, digits):
    with opened(browser, "label", "examples", "images.npy") as (page, session):
        asked = rows(page)
        assert asked == session.questions(len(asked)).tolist()
        assert selected(page) == asked[:1]
        guess = session.result.label[asked[0]]
        # The server's replies are held back until all the keys are in.
        held = []
        page.route("**/api/edit", lambda route: held.append(route), times=1)
        for key in ("Enter", "x", "Enter", "ArrowRight", "y", "Enter"):
            page.keyboard.press(key)
        while not held:
            page.wait_for_timeout(10)
        held[0].continue_()
        press(page)
        assert session.result.label[[asked[0], asked[1], asked[3]]].tolist() == [guess, "x", "y"]
        assert session.answered.sum() == 3


def test_select_and_relabel_with_keys_and_mouse(browser, digits):
    with opened(browser, "label", "examples", "images.npy") as (page, session):
        page.click("nav button:has(bdi:text-is('1'))")
        press(page)
        shown = rows(page)
        press(page, "Control+a")
        assert selected(page) == shown
        press(page, "Escape", "ArrowRight", "Shift+ArrowRight", "Shift+ArrowRight")
        page.click(f"#row-{shown[5]}", modifiers=["Control"])
        chosen = [*shown[:3], shown[5]]
        assert selected(page) == chosen
        label = "<img src=x onerror=alert(1)>"
        page.keyboard.insert_text(label)
        press(page, "Enter")
        assert set(session.result.label[chosen]) == {label}
        assert label in page.inner_text("nav")
        assert label in page.inner_text("#message")
        assert not page.query_selector("img[src=x]")
        press(page, "Control+z")
        assert sorted(selected(page)) == sorted(chosen)
        assert not session.answered.any()
        press(page, "Alt+ArrowDown")
        assert page.inner_text("#prompt") == "Class 2"


def test_proofread_the_text_and_hear_of_a_failure_to_save(browser, text, letters):
    with opened(browser, "read", letters, "page.png") as (page, _):
        press(page, "Alt+ArrowDown")
        press(page, "ArrowRight", "ArrowDown")
        assert "page.png, line 2" in page.inner_text("#source")
        press(page, "O", "Enter")
        assert page.inner_text("#sheet") + "\n" == text == Path("read/text.txt").read_text()
        press(page, "Shift+ArrowRight", "Shift+ArrowRight", "&", "Control+Enter")
        assert Path("read/text.txt").read_text() == text.replace("Odo'", "O&")
        page.route("**/api/*", lambda route: route.abort())
        press(page, "x", "Enter")
        assert "Not saved" in page.inner_text("#message.error")
