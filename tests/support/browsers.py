"""A headless browser, and pages that are watched for errors."""

import os
import shutil
from contextlib import contextmanager
from urllib.parse import urlsplit

import pytest
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect, sync_playwright

PROGRAMS = {"chromium": ("chromium", "chromium-browser"), "firefox": ("firefox", "firefox-esr")}
PHONE = {"width": 360, "height": 740}

expect.set_options(timeout=60_000)


@contextmanager
def launched(name):
    path = next(filter(None, map(shutil.which, PROGRAMS[name])), None)
    if not path:
        give_up = pytest.fail if os.environ.get("CI") == "true" else pytest.skip
        give_up(f"install {name} to test the page")
    with sync_playwright() as playwright:
        if name == "firefox":
            yield playwright.firefox.launch(executable_path=path, channel="moz-firefox")
        else:
            flags = ["--disable-gpu", "--disable-quic", "--disable-background-networking"]
            yield playwright.chromium.launch(executable_path=path, args=flags)


@contextmanager
def watched_page(browser, url, **options):
    """Whatever a test does, the page must raise no error and ask no other server for anything."""
    with browser.new_page(**options) as page:
        errors, asked = [], set()
        page.on("pageerror", lambda error: errors.append(error))
        page.on("request", lambda request: asked.add(urlsplit(request.url).netloc))
        yield page
    assert errors == []
    assert asked - {""} == {urlsplit(url).netloc}


def saved_lines(page, card):
    """Of a card's CSV. Playwright hears of no download that a script starts in a stock Firefox."""
    link = page.locator(card).get_by_text("Save as CSV")
    if page.context.browser.browser_type.name == "firefox":
        with page.expect_response(lambda response: "table=" in response.url) as answered:
            link.click()
        return answered.value.body().decode("utf-8-sig").splitlines()
    with page.expect_download() as saved:
        link.click()
    return saved.value.path().read_text("utf-8-sig").splitlines()


def assert_accessible(page):
    results = Axe().run(page)
    assert not results.violations_count, results.generate_report()
