"""Chromium, driven by Playwright. Its event loop owns the test's thread while it is open."""

import shutil
from contextlib import contextmanager

import pytest

PHONE, DESKTOP = {"width": 390, "height": 844}, {"width": 1200, "height": 800}


@contextmanager
def chromium():
    from playwright.sync_api import sync_playwright

    program = next(filter(None, map(shutil.which, ("chromium", "chromium-browser"))), None)
    if program is None:
        pytest.skip("Chromium is not on PATH")
    # No name resolves, so the browser reaches loopback and nothing else.
    offline = ["--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1", "--no-proxy-server"]
    with sync_playwright() as playwright:
        yield (browser := playwright.chromium.launch(executable_path=program, args=offline))
        browser.close()


@pytest.fixture(scope="module")
def browser():
    with chromium() as opened:
        yield opened


@pytest.fixture
def tab(browser):
    """A phone's tab. Breaking the content security policy fails the test."""
    context, complaints = browser.new_context(viewport=PHONE), []
    page = context.new_page()
    page.on("console", lambda message: complaints.append(message.text))
    yield page
    context.close()
    assert not [text for text in complaints if "Content Security Policy" in text]
