"""Chromium on a real server."""

import asyncio

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.support.programs import program

PATIENCE_MS = 60_000
expect.set_options(timeout=PATIENCE_MS)

# Chromium logs these by itself. A refusal is a 4xx on purpose.
_REFUSALS = tuple(f"the server responded with a status of {status}" for status in (400, 403, 404, 409))

# Each window would load pages for an address bar that nobody sees. The flag replaces Playwright's own, so all but the
# first line repeats that.
_FEATURES_OFF = (
    "WebUIOmniboxPopup,WebUIOmniboxAimPopup,PreloadTopChromeWebUI,SpareRendererForSitePerProcess,"
    "AimEnabled,AvoidCorsURLLoaderRestartOnRedirect,AvoidUnnecessaryBeforeUnloadCheckSync,DestroyProfileOnBrowserClose,"
    "HttpsFirstBalancedModeAutoEnable,HttpsUpgrades,LensOverlay,MediaRouter,NetworkTimeServiceQuerying,"
    "OptimizationHints,PaintHolding,PreconnectToSearch,ThirdPartyStoragePartitioning"
)
_FLAGS = ["--disable-gpu", f"--disable-features={_FEATURES_OFF}"]


@pytest.fixture(scope="session")
def chromium():
    """With Playwright's event loop, which is set aside between tests: Django refuses to work in a thread with one."""
    with sync_playwright() as playwright:
        launched = playwright.chromium.launch(executable_path=program("chromium"), args=_FLAGS)
        loop = asyncio.get_running_loop()
        asyncio._set_running_loop(None)
        yield launched, loop
        asyncio._set_running_loop(loop)
        launched.close()


@pytest.fixture
def browser(chromium):
    launched, loop = chromium
    asyncio._set_running_loop(loop)
    try:
        yield launched
        for context in launched.contexts:
            context.close()
    finally:
        asyncio._set_running_loop(None)


@pytest.fixture
def visit(browser):
    """`visit(cockpit, "name")` is a page signed in by link. A console error fails the test, unless it is `allowed`."""
    errors = []

    def open_page(cockpit, user=None, *, allowed=(), **options):
        context = browser.new_context(**{"viewport": {"width": 1440, "height": 900}} | options)
        context.set_default_timeout(PATIENCE_MS)

        def note(message):
            refused = "/do/" in message.location["url"] and any(text in message.text for text in _REFUSALS)
            if message.type == "error" and not refused and not any(text in message.text for text in allowed):
                errors.append(f"{message.text} at {message.location['url']}")

        context.on("console", note)
        context.on("weberror", lambda thrown: errors.append(str(thrown.error)))
        page = context.new_page()
        page.goto(cockpit.run("user", "link", *([user] if user else [])).stdout.strip())
        return page

    yield open_page
    assert not errors, errors


@pytest.fixture
def page(cockpit, visit):
    """The owner's workbench."""
    return visit(cockpit)


def go(page, url):
    """Returns once the page is following changes."""
    page.goto(url)
    expect(page.locator("body")).to_have_attribute("data-connection", "live")


def open_form(page, verb, within=None, **fields):
    """Clicks the verb's button and fills in its form, by flag."""
    (within or page).locator(f'[data-verb="{verb}"]:visible').first.click()
    return fill_form(page, verb, **fields)


def fill_form(page, verb, **fields):
    form = page.locator(f'form[action="/do/{verb}/"]')
    expect(form).to_be_visible()
    for name, value in fields.items():
        field = form.locator(f'[name="{name.replace("_", "-")}"]').last
        if isinstance(value, bool):
            field.set_checked(value)
        elif field.evaluate("element => element.tagName") == "SELECT":
            field.select_option(value)
        else:
            field.fill(value)
    return form


def act(page, verb, within=None, **fields):
    """Submits the verb's form, and waits until it is accepted."""
    form = open_form(page, verb, within, **fields)
    form.locator("[type=submit]").click()
    expect(form).to_have_count(0)
