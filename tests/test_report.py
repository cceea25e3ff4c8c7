"""The report in a real browser."""

import shutil

import numpy as np
import pytest

import synthlong as sl

HOSTILE = "<img src=x onerror=document.title='ran'>"


def test_the_page_is_self_contained_and_fits_a_phone(clinic, tmp_path):
    playwright = pytest.importorskip("playwright.sync_api")
    browser_path = shutil.which("chromium") or shutil.which("google-chrome")
    if not browser_path:
        pytest.skip("needs chromium on PATH")
    table = clinic.rename(columns={"crp": "</table>$a_b_c$ {{ 7 * 7 }}"})
    table["zip"] = np.where(table.zip == "01067", HOSTILE, table.zip)
    report = sl.synthesize(
        sl.Cohort(table, "patient", "seen"), seed=0, analyses="weight ~ zip", predict="dead"
    ).report
    report.to_html(tmp_path / "report.html")
    with playwright.sync_playwright() as driver:
        flags = ["--disable-background-networking", "--disable-component-update"]
        page, requests = (
            driver.chromium.launch(executable_path=browser_path, args=flags).new_page(),
            [],
        )
        page.on("request", lambda request: requests.append(request.url))
        page.goto((tmp_path / "report.html").as_uri())
        assert [url for url in requests if not url.startswith("data:")] == [page.url]
        text = page.locator("body").text_content()
        assert HOSTILE in text and "{{ 7 * 7 }}" in text and "anonym" not in text.lower()
        assert page.title() != "ran"
        assert page.locator("#verdict").inner_text().lower() == report.audit.verdict
        assert page.locator("#js").inner_text() == f"{report.metrics['js']:.3f}"
        assert page.evaluate("[...document.images].every(image => image.naturalWidth > 0)")
        for width in (1280, 360):
            page.set_viewport_size({"width": width, "height": 800})
            assert page.evaluate("document.documentElement.scrollWidth") <= width
