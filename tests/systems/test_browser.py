"""The widget in JupyterLab, and the report on screen and on paper, in Chromium.

With chromium on PATH, and jupyterlab and playwright installed, this file also runs by itself:
pytest -m systems tests/systems/test_browser.py
"""

import json
import secrets
import shutil
import sys
from urllib.parse import urlsplit
from urllib.request import urlopen

import nbformat
import numpy as np
import pypdfium2
import pytest
from PIL import Image

from citp_dask import Gallery, read_pairs
from citp_dask.inputs.records import Entry
from citp_dask.views.search_wording import LEADS_NOTICE
from tests.cluster.processes import free_port, wait_until

CELLS = [
    """
import citp_dask as citp
gallery = citp.Gallery.open("gallery.zarr")
widget = gallery.widget(citp.read_pairs({pairs!r})[0].sketch, case="26-1")
widget
""",
    'widget.write_report("report.html"); widget.save("state.csv")',
]


@pytest.fixture
def page():
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": 1400, "height": 1100})
        page.set_default_timeout(120_000)
        yield page
        browser.close()


@pytest.fixture
def lab(programs, tmp_path):
    """A function that gives the address of a notebook in `tmp_path`."""
    port, token = free_port(), secrets.token_hex()
    own = ("JUPYTER_CONFIG_DIR", "JUPYTER_DATA_DIR", "JUPYTER_RUNTIME_DIR", "IPYTHONDIR")
    programs.start(
        *(sys.executable, "-m", "jupyterlab", "--no-browser", "--allow-root"),
        *("--ip=127.0.0.1", f"--port={port}", f"--IdentityProvider.token={token}"),
        # JupyterLab's own look-ups on the internet.
        *("--LabApp.news_url=", "--LabApp.extension_manager=readonly"),
        "--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate",
        cwd=tmp_path,
        env={name: tmp_path / ".jupyter" / name for name in own},
    ).expect("is running at")
    return lambda name: f"http://127.0.0.1:{port}/lab/tree/{name}?token={token}"


def test_the_widget_in_jupyterlab(page, lab, model, demo_data, tmp_path):
    gallery, log = Gallery.create(tmp_path / "gallery.zarr", model), tmp_path / "log.jsonl"
    gallery.enroll(demo_data.test)
    gallery.set_log(log)
    cells = [nbformat.v4.new_code_cell(cell.format(pairs=str(demo_data.test))) for cell in CELLS]
    kernel = {"kernelspec": {"name": "python3", "display_name": "Python 3"}}
    nbformat.write(nbformat.v4.new_notebook(cells=cells, metadata=kernel), tmp_path / "case.ipynb")
    requests, errors = [], []
    page.on("request", lambda request: requests.append(urlsplit(request.url)))

    def run_cell(number):
        page.locator(".jp-Cell .cm-content").nth(number).click()
        page.keyboard.press("Control+Enter")

    def answer():
        """The logged sketch and the scores on show, once the search is done."""
        page.locator(".ranking[aria-busy=false]").wait_for(state="attached")
        searches = [json.loads(line) for line in log.read_text().splitlines()]
        return searches[-1]["sketches"][0] | {"n": len(searches)}, cards.all_inner_texts()

    def drag(*points):
        box = page.locator(".stage").bounding_box()
        start, *rest = (np.add(points, 0.5) * box["width"] / 216 + [box["x"], box["y"]]).tolist()
        page.mouse.move(*start)
        page.mouse.down()
        for point in rest:
            page.mouse.move(*point, steps=5)
        page.mouse.up()
        return answer()

    def click(name):
        page.get_by_role("button", name=name, exact=True).click()
        return answer()

    page.goto(lab("case.ipynb"))
    page.get_by_text("| Idle").wait_for()
    page.on("pageerror", lambda error: errors.append(error))
    run_cell(0)
    cards, pair = page.locator(".citp-search .cards > div"), read_pairs(demo_data.test)[0]
    _, first = answer()
    assert len(first) == 10 and pair.subject in first[0]

    left = np.array(pair.sketch.landmarks[0])
    sketch, moved = drag(left, left + np.array([-4, 3]))
    assert sketch["n"] == 2 and moved != first  # one search, when the hand lets go
    assert np.allclose(sketch["landmarks"][0], left + np.array([-4, 3]), atol=0.6)
    page.keyboard.press("ArrowUp")
    nudged, before = answer()
    assert -1 < nudged["landmarks"][0][1] - sketch["landmarks"][0][1] < 0

    _, none = drag(nudged["landmarks"][0], [200, 20])
    assert not none and "Not searched" in page.locator(".problem").inner_text()
    _, before = drag([200, 20], left)

    click("Brush")
    sketch, painted = drag([70, 180], [146, 180])
    assert list(sketch["ignored"][0]) == ["mask", "sha256"] and painted != before
    assert click("Clear paint")[1] == before
    assert click("Undo stroke")[1] == painted
    page.get_by_label("hair").check()
    sketch, shown = answer()
    assert sketch["ignored"][0] == {"region": "hair"}
    page.screenshot(path=tmp_path / "widget.png")

    run_cell(1)
    wait_until((tmp_path / "state.csv").exists)
    again = gallery.search(tmp_path / "state.csv")
    for card, match in zip(shown, again.itertuples(), strict=True):
        assert match.subject in card and f"Score {match.score:.2f}" in card
    assert sketch["ignored"][1]["sha256"] in (tmp_path / "report.html").read_text()
    assert {url.hostname for url in requests if url.scheme not in ("blob", "data")} == {"127.0.0.1"}
    assert not errors


@pytest.mark.parametrize(("paper", "n_sketches", "n_columns"), [("A4", 1, 3), ("Letter", 3, 60)])
def test_the_report_on_screen_and_on_paper(
    page, model, demo_data, tmp_path, paper, n_sketches, n_columns
):
    pairs, file = read_pairs(demo_data.train), tmp_path / "report.html"
    record = {f"column_{i}": "a value of some length" for i in range(n_columns)}
    gallery = Gallery.create(tmp_path / "gallery.zarr", model)
    gallery.enroll([Entry(f"P{i % 10}", pair.photo, record) for i, pair in enumerate(pairs)])
    about = {"case": "26-1", "examiner": "A. Name", "note": "What the witness said. " * 12}
    gallery.search([p.sketch for p in pairs[:n_sketches]], together=True, report=file, **about)

    page.set_viewport_size({"width": 1400, "height": 900})
    page.goto(file.as_uri())
    last = page.locator(".cards a").last
    assert last.bounding_box()["y"] + last.bounding_box()["height"] < 900
    page.locator(".cards a").nth(6).click()
    sketch = page.locator("aside img").first.bounding_box()
    photo = page.get_by_alt_text("The best photo of candidate 7").bounding_box()
    assert photo["height"] > 300
    assert (photo["y"], photo["height"]) == pytest.approx((sketch["y"], sketch["height"]), abs=3)

    document = pypdfium2.PdfDocument(page.pdf(path=tmp_path / "report.pdf", format=paper))
    assert len(document) <= 4
    texts = [" ".join(sheet.get_textpage().get_text_bounded().split()) for sheet in document]
    assert all(LEADS_NOTICE in text for text in texts)
    assert sum(text.count("The map explains") for text in texts) == 10

    def small(image):
        return np.asarray(image.convert("L").resize((40, 50)), float)

    drawing = small(Image.open(urlopen(page.locator("aside img").first.get_attribute("src"))))
    for sheet in document:
        images = sheet.get_objects([pypdfium2.raw.FPDF_PAGEOBJ_IMAGE])
        assert min(np.abs(small(i.get_bitmap().to_pil()) - drawing).mean() for i in images) < 2
    document.close()
