import shutil

import pytest
from playwright.sync_api import sync_playwright

QUIET = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium")):
        pytest.skip("needs chromium on the PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=QUIET)


@pytest.fixture
def opened(browser):
    """Opens a page, and fails the test if it logs anything, throws, or asks for another file."""
    faults, pages = [], []

    def open_page(path, width=1200, **options):
        pages.append(page := browser.new_page(viewport={"width": width, "height": 800}, offline=True, **options))
        page.on("console", lambda message: faults.append(message.text))
        page.on("pageerror", lambda error: faults.append(error.message))
        page.on("request", lambda sent: sent.url.startswith((path.as_uri(), "blob:")) or faults.append(sent.url))
        page.goto(path.as_uri())
        return page

    yield open_page
    for page in pages:
        page.close()
    assert not faults
