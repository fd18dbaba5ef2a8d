"""Chromium fixtures for page tests. Load with `pytest_plugins = ["tests.support.browser"]`.

Tests import its helpers before pytest loads it as a plugin, hence PYTEST_DONT_REWRITE.
"""

import os
import re
import shutil
from contextlib import ExitStack
from functools import cache
from pathlib import Path

import pytest

from tests.support import prerequisites

PHONE_WIDTH, DESKTOP_WIDTH = 390, 1280
# No page is open for long enough to recover the cost of V8's optimizing compilers.
_CHROMIUM_ARGUMENTS = ["--disable-gpu", "--js-flags=--no-opt --no-maglev"]

_REPORT_POLICY_VIOLATIONS = """
document.addEventListener("securitypolicyviolation", (event) =>
  console.error(`CSP violation: ${event.violatedDirective} ${event.blockedURI}`));
"""
# `Axe.run` also transfers every passed check, which takes as long as the audit.
_LIST_AXE_VIOLATIONS = "axe.run({resultTypes: ['violations']}).then((report) => report.violations)"


_browser_resources = ExitStack()


@cache
def _launch_browser():
    from playwright.sync_api import sync_playwright

    # The headless shell omits the browser UI, which is slower to start than our pages are to load.
    executable_path = shutil.which("chromium-headless-shell") or prerequisites.require_program(
        "chromium"
    )
    _browser_resources.callback(_launch_browser.cache_clear)
    playwright = _browser_resources.enter_context(sync_playwright())
    return _browser_resources.enter_context(
        playwright.chromium.launch(executable_path=executable_path, args=_CHROMIUM_ARGUMENTS)
    )


@pytest.fixture(scope="module")
def browser():
    """Headless Chromium. Consecutive modules share it, but none of its contexts.

    Playwright occupies this thread's event loop, so async tests must be in a different module.
    """
    chromium = _launch_browser()
    yield chromium
    for context in chromium.contexts:
        context.close()


@pytest.hookimpl(wrapper=True)
def pytest_runtest_teardown(item, nextitem):
    """Close Chromium after a module, unless the next test uses it."""
    try:
        return (yield)
    finally:
        if not nextitem or (nextitem.path != item.path and "browser" not in nextitem.fixturenames):
            _browser_resources.close()


@pytest.fixture
def new_page(browser):
    """A factory of pages that share no cookies. A console error on any of them fails the test.

    `allow` lists expected errors as HTTP statuses or message substrings ("ERR_INTERNET").
    """
    contexts, errors = [], []

    def open_page(width=DESKTOP_WIDTH, dark=False, allow=(), **options):
        context = browser.new_context(
            viewport={"width": width, "height": 844 if width < 900 else 800},
            color_scheme="dark" if dark else "light",
            reduced_motion="reduce",
            **options,
        )
        contexts.append(context)
        context.set_default_timeout(15_000)
        context.add_init_script(_REPORT_POLICY_VIOLATIONS)
        allowed_patterns = [
            f"status of {pattern}" if isinstance(pattern, int) else pattern for pattern in allow
        ]

        def record_console_error(message):
            if message.type == "error" and not any(
                pattern in message.text for pattern in allowed_patterns
            ):
                errors.append(f"{message.text} ({message.location['url']})")

        context.on("console", record_console_error)
        context.on("weberror", lambda failure: errors.append(str(failure.error)))
        return context.new_page()

    yield open_page
    for context in contexts:
        context.close()
    assert not errors, "The browser reported errors:\n" + "\n".join(errors)


def assert_accessible(page):
    """Assert that axe-core reports nothing serious or critical, and the page fits the viewport's
    width.
    """
    from axe_playwright_python.sync_playwright import Axe

    if not page.evaluate("'axe' in window"):
        page.evaluate(Axe().axe_script)
    findings = [
        f"{violation['id']} at {node['target']}: {node['failureSummary']}"
        for violation in page.evaluate(_LIST_AXE_VIOLATIONS)
        if violation["impact"] in ("serious", "critical")
        for node in violation["nodes"]
    ]
    assert not findings, f"axe-core on {page.url}:\n" + "\n".join(findings)
    overflow_px = page.evaluate("document.documentElement.scrollWidth - innerWidth")
    assert overflow_px <= 0, f"{page.url} is {overflow_px} px wider than the screen"


def save_screenshot(page, name, full_page=True):
    """Save `<name>-<width>.png` if the `SCREENSHOTS` environment variable names a directory."""
    if output_directory := os.environ.get("SCREENSHOTS"):
        stem = re.sub(r"[^\w-]+", "-", name)
        size = page.viewport_size
        if full_page:
            # Resize the viewport so that fixed bars appear at the edges of the screenshot.
            height = page.evaluate("document.documentElement.scrollHeight")
            page.set_viewport_size({**size, "height": height})
        page.screenshot(path=Path(output_directory) / f"{stem}-{size['width']}.png")
        page.set_viewport_size(size)


MARKUP = "<img src=x onerror=alert(1)> & Co"


def check_and_capture_page(page, name):
    """Assert that the page is accessible and escapes `MARKUP`, then save a screenshot."""
    assert page.locator("main img[src=x]").count() == 0
    assert_accessible(page)
    save_screenshot(page, name)


def click_navigation_link(page, label):
    link = page.get_by_role("navigation", name="Main").get_by_role("link", name=label)
    if not link.count():
        page.locator(".more summary").click()
    link.click()


def click_button(page, label):
    page.get_by_role("button", name=label).first.click()
