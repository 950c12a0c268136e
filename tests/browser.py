"""Real Chromium for tests and scripts. In a test file: `from browser import chromium, page`."""

import os
import shutil
from contextlib import contextmanager

import pytest
from playwright.sync_api import sync_playwright

NAMES = "chromium", "chromium-browser", "google-chrome"
QUIET = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]


def executable():
    return next(filter(None, map(shutil.which, NAMES)), None)


@contextmanager
def launched():
    root = hasattr(os, "geteuid") and os.geteuid() == 0  # Chromium's sandbox refuses root
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=executable(), args=QUIET, chromium_sandbox=not root
        )
        try:
            yield browser
        finally:
            browser.close()


@pytest.fixture(scope="module")
def chromium():
    """One for each file: while Playwright runs, its thread cannot start another event loop."""
    if not executable():
        (pytest.fail if os.environ.get("CI") else pytest.skip)("there is no Chromium on PATH")
    with launched() as browser:
        yield browser


@pytest.fixture
def page(chromium):
    """A laptop's window. A script's error, or a breach of the page's CSP, fails the test."""
    faults = []
    with chromium.new_context(viewport={"width": 1440, "height": 900}) as context:
        tab = context.new_page()
        tab.on("pageerror", lambda error: faults.append(error.stack))
        tab.on("console", lambda said: "Content Security" in said.text and faults.append(said.text))
        yield tab
    assert not faults
