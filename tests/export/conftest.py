"""The real engines and the real browser that exports are run in."""

import os
import shutil
from contextlib import contextmanager

import pytest

from tests.helpers import databases


@pytest.fixture(scope="module", params=databases.DIALECTS)
def database(request):
    if request.param == "spark":
        yield databases.Spark(request.getfixturevalue("spark"))
    else:
        with getattr(databases, f"{request.param}_database")() as running:
            yield running


@pytest.fixture(scope="module")
def browser():
    playwright = pytest.importorskip("playwright.sync_api", reason="needs Playwright")
    path = shutil.which("chromium") or shutil.which("chromium-browser")
    if not path:
        pytest.skip("needs Chromium on the PATH")
    with playwright.sync_playwright() as driver:
        # Chromium's sandbox refuses to run as root.
        running = driver.chromium.launch(
            executable_path=path, args=["--disable-background-networking"], chromium_sandbox=os.geteuid() != 0
        )
        allowed = ["clipboard-read", "clipboard-write"]
        yield running.new_context(viewport={"width": 1400, "height": 850}, offline=True, permissions=allowed)
        running.close()


@pytest.fixture
def opened(browser, tmp_path):
    """Opens a report. The test fails if the page logs a fault or asks for anything but itself."""
    with _opener(browser, tmp_path) as open_report:
        yield open_report


@pytest.fixture
def opened_on_phone(browser, tmp_path):
    screen = {"viewport": {"width": 390, "height": 760}, "has_touch": True, "is_mobile": True}
    phone = browser.browser.new_context(offline=True, **screen)
    with _opener(phone, tmp_path) as open_report:
        yield open_report
    phone.close()


@contextmanager
def _opener(context, folder):
    from playwright.sync_api import expect

    page, path, faults = context.new_page(), folder / "report.html", []
    page.on("pageerror", faults.append)
    page.on("console", lambda message: faults.append(message.text))
    page.on("request", lambda request: request.url.startswith(path.as_uri()) or faults.append(request.url))

    def open_report(model, **options):
        path.write_text(model.to_html(**options), encoding="utf-8")
        page.goto(path.as_uri())
        expect(page.locator("#node-0")).to_be_in_viewport()
        return page

    yield open_report
    page.close()
    assert faults == []
