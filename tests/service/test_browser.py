"""The pages' main paths in Chromium, by keyboard."""

import shutil
from dataclasses import replace

import pytest

import qindex
from qindex.sample import sample_calls

playwright = pytest.importorskip("playwright.sync_api", reason="Playwright is not installed")
expect = playwright.expect

FLAGS = ["--disable-gpu", "--disable-background-networking", "--disable-component-update"]
PATIENCE_MS = 120_000  # a first run compiles kernels


@pytest.fixture(scope="module")
def browser():
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    if not chromium:
        pytest.skip("chromium is not on the PATH; on Debian, apt-get install chromium")
    expect.set_options(timeout=PATIENCE_MS)
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=chromium, args=FLAGS)


@pytest.fixture
def page(browser):
    """A page that fails its test on a script error or a request to any other host."""
    with browser.new_context() as context:
        context.set_default_timeout(PATIENCE_MS)
        page, errors, urls = context.new_page(), [], []
        page.on("pageerror", lambda error: errors.append(error))
        page.on("request", lambda request: urls.append(request.url))
        yield page
    assert errors == []
    assert [url for url in urls if not url.startswith("http://127.0.0.1:")] == []


def test_review_a_batch(page, client, path, batch_file):
    page.goto(client.link)
    assert "token" not in page.url
    page.get_by_role("link", name="Review", exact=True).press("Enter")
    expect(page.get_by_text("Nothing to review yet")).to_be_visible()
    page.get_by_label("Files of calls").set_input_files(batch_file)
    page.get_by_role("button", name="Upload").press("Enter")
    call_id, choices = page.locator("#call-id"), page.locator(".choices button")
    expect(page.locator(".transcript mark").first).to_be_visible()
    expect(page.get_by_label("Themes through the call").get_by_role("link").first).to_be_visible()

    def press(key, reviewed):
        page.keyboard.press(key)
        expect(page.locator("#progress")).to_contain_text(f"{reviewed} of")

    expected = {call_id.inner_text(): choices.first.get_attribute("value")}
    press("Enter", 1)
    second = call_id.inner_text()
    press("1", 2)
    press("u", 1)
    expect(call_id).to_have_text(second)
    page.keyboard.type("tsummer timetable")  # T goes to the field, and then keys are only text
    press("Enter", 2)
    expected[second] = "summer timetable"
    press("s", 3)

    page.keyboard.press("a")
    page.get_by_role("checkbox").press("Space")
    page.get_by_role("button", name="Apply to the index").press("Enter")
    expect(page.get_by_text("Applied 2 decisions")).to_be_visible()
    assert {call.id: call.label for call in qindex.load(path).calls(expected)} == expected

    page.goto(f"{client.base_url}/")
    expect(page.frame_locator("iframe").get_by_role("heading", level=1)).to_be_visible()
    expect(page.get_by_text("Drawing the report")).to_be_hidden()
    page.go_back()

    # A decision that could not be saved says so, and stays on its call.
    waiting = call_id.inner_text()
    client.stop()
    page.keyboard.press("s")
    expect(page.get_by_role("alert")).to_contain_text("did not answer")
    expect(call_id).to_have_text(waiting)


def test_sign_in_and_search(page, reader):
    page.goto(f"{reader.base_url}/search")
    page.get_by_label("Token").fill(reader.link.partition("=")[2])
    page.keyboard.press("Enter")
    expect(page.get_by_role("rowheader", name="lost and found")).to_be_visible()
    page.get_by_role("link", name="Search").press("Enter")
    expect(page.get_by_role("searchbox")).to_be_focused()
    page.keyboard.type("Inspector\n")
    expect(page.locator(".hits mark").first).to_have_text("inspector")
    page.locator(".hits a").first.press("Enter")
    expect(page.locator(".transcript")).to_contain_text("inspector")
    expect(page.get_by_text("Calls like this one")).to_be_visible()


def test_discover_makes_a_classifier_of_an_index_without_labels(page, start, tmp_path):
    path = tmp_path / "unlabelled.h5"
    qindex.build(replace(call, label=None) for call in sample_calls(120)).save(path)
    page.goto(start(path).link)
    page.get_by_role("link", name="Discover the themes").press("Enter")
    page.get_by_label("Groups").fill("4")
    page.keyboard.press("Enter")
    expect(page.get_by_label("Name of group 1")).to_be_focused()
    groups = qindex.discover(qindex.load(path), groups=4).groups
    expect(page.get_by_role("region", name="Group 2")).to_contain_text(groups[1].examples[0])
    page.keyboard.type("first\nsecond\nfirst\n\n")  # merges 1 and 3, and leaves 4 unnamed
    expect(page.get_by_role("button", name="Apply the names")).to_be_focused()
    page.keyboard.press("Enter")
    expect(page.get_by_role("link", name="See the themes")).to_be_visible()
    labels = {call.id: call.label for call in qindex.load(path).calls() if call.label}
    assert labels == {
        id_: name
        for group, name in zip(groups, ["first", "second", "first"], strict=False)
        for id_ in group.core
    }
