"""An exported lesson, opened from disk in Chromium at a phone's width."""

import os
import shutil

import pytest

from toolkit.cli import main
from toolkit.course.folder import ROOT

if not os.environ.get("TOOLKIT_REQUIRE_BROWSER"):
    pytest.importorskip("playwright")
    if not shutil.which("chromium"):
        pytest.skip("Chromium is not installed", allow_module_level=True)

from visitor import chromium


def test_a_lesson_can_be_stepped_through_and_fits_a_phone(tmp_path):
    (tmp_path / "notebooks").mkdir()
    shutil.copy(ROOT / "notebooks/00_start_here.ipynb", tmp_path / "notebooks")
    assert main(["export", "pages"]) == 0
    with chromium() as browser:
        page = browser.new_page(viewport={"width": 390, "height": 800})
        page.set_default_timeout(120_000)
        asked_for = []
        page.on("request", lambda request: asked_for.append(request.url))
        page.goto((tmp_path / "pages/notebooks/00_start_here.html").as_uri())
        inspector = page.locator(".tcl-stepper").first
        inspector.get_by_role("button", name="Next").click()
        assert "Turn 2 of 4" in inspector.inner_text()
        solution = page.locator(".help pre").first
        assert not solution.is_visible()
        page.get_by_text("One solution").first.click()
        assert solution.is_visible()
        assert page.evaluate("document.documentElement.scrollWidth") == 390
        assert asked_for == [page.url]
