import pytest
from playwright.sync_api import expect, sync_playwright

from tests.console.conftest import PASSWORD, USER
from tests.support.crawl import read_records
from tests.support.programs import need
from tests.support.web import links, page


@pytest.fixture
def web(serve):
    """It must start before Playwright does, which takes this thread's event loop."""
    home = links(*(f"/calendar/{day}" for day in range(1000)), "/about")
    return serve(lambda hit: home if hit.target == "/" else page(hit.target, delay=0.2))


@pytest.fixture
def tab():
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=need("chromium"), args=["--no-proxy-server"])
        login = {"username": USER, "password": PASSWORD}
        expect.set_options(timeout=30_000)
        yield browser.new_page(ignore_https_errors=True, http_credentials=login)
        browser.close()


def test_a_job_from_the_form_through_a_pause_and_an_exclusion_to_its_warc(console, web, tab, tmp_path):
    complaints = []
    tab.on("pageerror", complaints.append)
    tab.on("console", lambda message: "Content Security" in message.text and complaints.append(message.text))

    def press(name):
        tab.get_by_role("button", name=name, exact=True).press("Enter")

    def go_to(name):
        tab.get_by_role("link", name=name, exact=True).first.press("Enter")

    tab.goto(console.url)
    go_to("New job")
    tab.get_by_label("Name", exact=True).fill("Town news")
    tab.get_by_label("Seeds", exact=True).fill(f"{web.url()}\nhttp://exam ple/")
    tab.get_by_label("Delay", exact=True).fill("soon")
    tab.get_by_label("Exclude").fill("favicon")
    tab.get_by_label("Delay factor").fill("0")
    press("Create the job")
    expect(tab.locator("#seeds-about")).to_contain_text("Line 2")
    expect(tab.locator("#DOWNLOAD_DELAY-about")).to_contain_text("Delay cannot be 'soon'")
    expect(tab.get_by_label("Seeds", exact=True)).to_be_focused()
    tab.get_by_label("Seeds", exact=True).fill(web.url())
    tab.get_by_label("Delay", exact=True).fill("0")
    press("Create the job")

    press("Launch")
    expect(tab.locator("#heading .badge")).to_have_text("Paused")
    assert web.hits == []
    press("Unpause")
    expect(tab.locator("#overview")).to_contain_text("/calendar/")  # It comes without a reload.
    press("Pause")
    expect(tab.locator("#heading .badge")).to_have_text("Paused")
    fetched = sum("calendar" in target for target in web.targets())
    expect(tab.locator(".card", has_text="Queued").locator("strong")).to_have_text(f"{1001 - fetched:,}")

    go_to("Steer")
    pattern = ".*.*.*x|/calendar/"  # So slow that the page comes before the number, as on a large job
    tab.get_by_label("Pattern").fill(pattern)
    press("Count matches")
    press(f"Exclude, and drop {1000 - fetched} URLs")
    expect(tab.locator("#changes")).to_contain_text(f"exclude {pattern}")
    press("Unpause")
    expect(tab.locator("#heading .badge")).to_have_text("Finished")

    go_to("Find a URL")
    tab.get_by_role("searchbox").fill(web.url("/calendar/999"))
    press("Explain")
    expect(tab.locator("main")).to_contain_text("excluded after the URL was queued")

    go_to("Reports and files")
    with tab.expect_download() as download:
        tab.get_by_role("link", name=".warc.gz").click()
    download.value.save_as(tmp_path / "downloads" / download.value.suggested_filename)
    stored = [record.url for record in read_records(tmp_path / "downloads", "response")]
    assert stored == list(map(web.url, ["/robots.txt", "/", *(f"/calendar/{n}" for n in range(fetched)), "/about"]))
    assert complaints == []
