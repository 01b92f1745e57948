"""Headless Chromium, kept off the network."""

import shutil
from contextlib import contextmanager

import pytest
from playwright.sync_api import sync_playwright


@contextmanager
def open_page(width=1280, height=900):
    """A page that notes its `errors`, and the `requests` that it makes. Only those to loopback or a file go out."""
    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("chromium is not on PATH")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium, args=["--disable-gpu", "--disable-quic"])
        page = browser.new_page(viewport={"width": width, "height": height})
        page.errors, page.requests = [], []
        page.on("console", lambda message: message.type == "error" and page.errors.append(message.text))
        page.on("pageerror", lambda error: page.errors.append(str(error)))
        page.on("request", lambda request: page.requests.append(request.url))
        page.route(lambda url: not url.startswith(("http://127.0.0.1:", "file:")), lambda route: route.abort())
        yield page
        browser.close()
