"""The pages in a real browser."""

import base64
import io
import shutil
from pathlib import Path

import nbformat
import numpy as np
import pytest
from PIL import Image
from sklearn.neighbors import KNeighborsClassifier

from knn_study import load_dataset
from knn_study.publish.page import PAGES, to_html

ROOT = Path(__file__).parents[2]
EACH = pytest.mark.parametrize("name", PAGES)


def page_of(name, pages=PAGES):
    return to_html(nbformat.read(ROOT / "notebooks" / f"{name}.ipynb", 4), name, pages)


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder = tmp_path_factory.mktemp("site")
    for name in PAGES:
        (folder / f"{name}.html").write_text(page_of(name), "utf-8")
    (folder / "accuracy_tensor.csv").touch()
    return folder


@pytest.fixture(scope="module")
def browser():
    names = ["chromium", "chromium-browser", "google-chrome", "chrome", "msedge"]
    program = next(filter(None, map(shutil.which, names)), None)
    if program is None:
        pytest.skip("the pages are read in Chromium, Chrome or Edge, and none is on PATH")
    with pytest.importorskip("playwright.sync_api").sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)


@pytest.fixture
def visit(browser, site):
    """Open a page with no network."""
    with browser.new_context(offline=True) as context:

        def open_page(name, width):
            page = context.new_page()
            page.set_viewport_size({"width": width, "height": 800})
            page.goto((site / f"{name}.html").as_uri())
            return page

        yield open_page


def overflow(page):
    return page.evaluate("document.documentElement.scrollWidth - innerWidth")


@EACH
@pytest.mark.parametrize("width", [320, 390, 1280])
def test_nothing_widens_a_page(visit, name, width):
    page = visit(name, width)
    page.evaluate("document.querySelectorAll('details').forEach(fold => fold.open = true)")
    page.evaluate("document.querySelectorAll('figure input').forEach(box => box.checked = true)")
    assert overflow(page) <= 0
    heights = page.eval_on_selector_all("summary", "all => all.map(s => s.offsetHeight)")
    assert min(heights) >= 44
    assert page.locator("details.code + details.code").count() == 0


@EACH
@pytest.mark.parametrize("width", [390, 1280])
def test_every_link_leads_somewhere(visit, site, name, width):
    page = visit(name, width)
    links = page.eval_on_selector_all("a", "all => all.map(a => a.getAttribute('href'))")
    ids = page.eval_on_selector_all("h2, h3", "all => all.map(heading => heading.id)")
    assert all(link[1:] in ids if link[0] == "#" else (site / link).exists() for link in links)
    assert {f"{other}.html" for other in PAGES if other != name} <= set(links)
    assert page.locator(".contents a").count() == page.locator("h2").count() > 4
    page.locator(".contents a").nth(3).click()
    assert abs(page.locator("h2").nth(3).bounding_box()["y"]) < 5
    assert (site / f"{name}.html").stat().st_size < 3_000_000


def test_a_page_alone_links_to_no_other():
    assert '.html"' not in page_of("knn_report", ["knn_report"])


def test_on_a_phone_figures_enlarge_and_tables_scroll_under_their_names(visit):
    page = visit("knn_report", 390)
    picture = page.locator("figure img").first
    assert picture.bounding_box()["width"] < 390
    picture.click()
    assert picture.bounding_box()["width"] == 1000

    page.locator("summary", has_text="winequality").click()
    box = page.locator(".scroll").last
    box.evaluate("box => box.scrollTo(9999, 9999)")
    frame = box.bounding_box()
    name, value = (box.locator(f"tbody {cell}").last.bounding_box() for cell in ("th", "td"))
    assert box.evaluate("box => box.scrollLeft") > 0 and name["x"] == frame["x"]
    assert value["x"] + value["width"] <= frame["x"] + frame["width"] + 1
    assert abs(box.locator("thead").bounding_box()["y"] - frame["y"]) < 1


@EACH
def test_nothing_is_cut_off_in_print(visit, name):
    page = visit(name, 680)  # A4, less its margins
    page.emulate_media(media="print")
    cut = "all => all.filter(part => part.scrollWidth > part.clientWidth + 1).length"
    assert overflow(page) <= 0
    assert page.eval_on_selector_all(".scroll, pre, .formula, .picture", cut) == 0


@pytest.mark.parametrize("width", [390, 1280])
def test_the_explorer_shows_the_chosen_surface(visit, width):
    page = visit("knn_variants", width)
    surface = page.locator(".surface:visible")
    assert surface.get_attribute("alt") == "classical kNN, k = 5, scaler standardize"
    for choice in ("k-15", "algorithm-weighted", "scaler-none"):
        page.check(f"#{choice}")
    assert surface.get_attribute("alt") == "weighted kNN, k = 15, scaler none"

    picture = Image.open(io.BytesIO(base64.b64decode(surface.get_attribute("src").split(",")[1])))
    X, y = load_dataset("wine")
    points = X[["alcohol", "proline"]].to_numpy()
    pad = 0.06 * np.ptp(points, axis=0)
    across, up = np.linspace(points.min(axis=0) - pad, points.max(axis=0) + pad, picture.width).T
    pixels = np.stack(np.meshgrid(across, up[::-1]), axis=-1).reshape(-1, 2)
    expected = KNeighborsClassifier(15, weights=lambda d: d**-2.0).fit(points, y).predict(pixels)
    assert np.mean(np.ravel(picture) + 1 == expected) > 0.999
