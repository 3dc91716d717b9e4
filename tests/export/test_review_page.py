"""The review page, in Chromium."""

import csv
import json
import shutil

import numpy as np
import pytest
from made_results import field_page, form_page, table_page, value

from glyphmatch.reading.export.review import Review

_QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-quic"]


@pytest.fixture(scope="module")
def browser():
    found = next(
        filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None
    )
    if not found:
        pytest.skip("needs Chromium on the PATH")
    with pytest.importorskip("playwright.sync_api").sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=found, args=_QUIET)


@pytest.fixture
def review(browser, tmp_path):
    """Opens the review of some pages, and fails on any script error or use of the network."""
    tab, faults = browser.new_page(), []
    tab.on("pageerror", faults.append)
    tab.on("request", lambda r: r.url.startswith(("file:", "data:", "blob:")) or faults.append(r))

    def show(pages, problems=()):
        made = Review(lambda number: (np.zeros((28, 28), np.uint8), f"<u>{number}"))
        for page in pages:
            made.add(page, np.full((50, 100), 200, np.uint8))
        made.save(tmp_path / "review.html", list(problems))
        tab.goto((tmp_path / "review.html").as_uri())
        return tab

    yield show
    tab.close()
    assert not faults


def keys(tab, *presses):
    for press in presses:
        (tab.keyboard.press if press[0].isupper() else tab.keyboard.type)(press)


def focused(tab):
    return tab.evaluate("document.activeElement.value")


def saved(tab):
    with tab.expect_download() as download:
        tab.keyboard.press("Control+s")
    with download.value.path().open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def test_a_form_is_corrected_by_keyboard_and_survives_a_reload(review):
    page = form_page(a=value("1", 0.6), b=value("2", 0.2), c=value("3"), d=value("4", 0.7))
    tab = review([page])
    assert focused(tab) == "2"
    keys(tab, "007", "Enter", "Enter", "9", "Escape", "ArrowDown", "=2+é")
    tab.reload()
    assert focused(tab) == "=2+é"
    assert "left to check: 1 of 3. Corrected: 2" in tab.inner_text("#progress")
    (row,) = saved(tab)
    exact = json.loads(row.pop("exact"))
    assert list(row.values()) == ["scan.png", "1", "1", "007", "'=2+é", "4", "d"]
    assert exact == {"a": "1", "b": "007", "c": "=2+é", "d?": "4"}
    assert focused(review([form_page(a=value("5"))])) == "5"


def test_evidence_is_shown_and_text_stays_text(review):
    line = value("<b>", 0.5, examples=[7, 8], runners_up=[("<i>", 0.25)])
    tab = review([field_page(line, "</script><s>.png")], ["<s>.jpg is damaged."])
    assert tab.locator("s, u, i").count() == 0
    assert tab.inner_text("#place") == "</script><s>.png"
    assert tab.locator("#characters figcaption").all_inner_texts() == ["<u>7", "<u>8"] * 3
    assert "or <i> (25%)" in tab.inner_text("#characters")
    assert "<s>.jpg is damaged." in tab.inner_text("#list")
    keys(tab, "-6", "Enter")
    assert [(row["text"], row["confidence"]) for row in saved(tab)] == [("-6", "1")]


def test_thousands_of_cells_are_shown_a_screen_at_a_time(review):
    rows = [
        [value(str(5 * r + c), 0.1 + (5 * r + c) / 6000) for c in range(5)] for r in range(1000)
    ]
    tab = review([table_page(rows)])
    keys(tab, "PageDown", "PageDown", "ArrowUp")
    assert (focused(tab), tab.locator("#values li").count()) == ("99", 50)
    assert tab.inner_text("#place") == "log.png, table 1, row 20, column 5"
    sheet, mark = (tab.locator(name).bounding_box() for name in ("#sheet img", "#mark"))
    assert (mark["x"] - sheet["x"], mark["width"]) == pytest.approx((10, 80), abs=1)
    keys(tab, "1,5")
    corrected = saved(tab)
    assert (len(corrected), corrected[19]["row"], corrected[19]["column_5"]) == (1000, "20", "1,5")
