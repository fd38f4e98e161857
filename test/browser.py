"""Headless Chromium, with a small window because it renders in software."""

import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

FLAGS = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-gpu",
    "--disable-quic",
    "--disable-sync",
    "--enable-unsafe-swiftshader",
    "--no-first-run",
]
# Drawing takes nearly all of the browser's CPU time, so it is off until `window.drawing` is set.
SKIP_DRAWING = """
for (const name of ["drawArrays", "drawElements", "drawArraysInstanced", "drawElementsInstanced"]) {
  const gl = WebGL2RenderingContext.prototype, draw = gl[name];
  gl[name] = function (...values) { if (window.drawing) draw.apply(this, values); };
}"""


def open_page():
    """The body of a fixture that gives a page."""
    chromium = shutil.which("chromium") or shutil.which("google-chrome")
    if not chromium:
        pytest.skip("neither chromium nor google-chrome is on PATH")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium, args=FLAGS)
        page = browser.new_page(viewport={"width": 800, "height": 500}, device_scale_factor=0.5)
        page.add_init_script(SKIP_DRAWING)
        page.set_default_timeout(120_000)
        expect.set_options(timeout=120_000)
        yield page
        browser.close()


def field(page, label):
    """The text field with a label."""
    return page.get_by_label(label, exact=True).locator("visible=true")
