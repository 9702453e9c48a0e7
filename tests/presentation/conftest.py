import shutil

import pytest
from playwright.sync_api import sync_playwright

from tests.service.servers import embedded

QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-gpu"]


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    with embedded(tmp_path_factory.mktemp("server")) as running:
        yield running


@pytest.fixture(scope="module")  # no wider: while it lives, Playwright holds the thread's event loop
def browser():
    chromium = shutil.which("chromium") or pytest.skip("chromium is not on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=QUIET)


@pytest.fixture
def page(browser):
    """A tab in which no script may fail or break the page's security policy."""
    context = browser.new_context(permissions=["clipboard-read", "clipboard-write"])
    faults = []
    context.on("weberror", lambda error: faults.append(str(error.error)))
    context.on("console", lambda message: "Content Security" in message.text and faults.append(message.text))
    yield context.new_page()
    context.close()
    assert not faults
