"""The report and the denoising player, in Chromium."""

import shutil

import numpy as np
import pytest

from symdiff_jax.evaluation.trajectory import denoise
from symdiff_jax.plotting.trajectories import Film

pytestmark = pytest.mark.slow


@pytest.fixture
def visit():
    """Opens a file. Any error, dialog or request for more fails the test."""
    api, faults = pytest.importorskip("playwright.sync_api"), []
    if not (program := shutil.which("chromium")):
        pytest.skip("chromium is not on the path")
    with api.sync_playwright() as driver:
        page = driver.chromium.launch(
            executable_path=program, args=["--disable-background-networking"]
        ).new_page()
        page.route("http*://**", lambda route: route.abort())
        page.on("request", lambda sent: sent.url.startswith("http") and faults.append(sent.url))
        page.on("console", lambda message: message.type == "error" and faults.append(message.text))
        for event in ("pageerror", "dialog"):
            page.on(event, lambda fault: faults.append(fault))
        yield lambda path: page.goto(path.as_uri()) and page
    assert not faults


def test_the_report_shows_its_pictures_and_keeps_names_as_text(visit, command, root, tmp_path):
    name, table = "<script>alert(1)</script>", tmp_path / "table.csv"
    table.write_text((root / "examples" / "puromycin.csv").read_text().replace("untreated", name))
    assert command("fit", table, "--group=state", f"--report={tmp_path}/fit.html")[0] == 0
    page = visit(tmp_path / "fit.html")
    page.screenshot(path=tmp_path / "report.png", full_page=True)
    assert name in page.inner_text("body") and not page.locator("script").count()
    assert (
        page.evaluate("[...document.images].map(image => image.naturalWidth > 100)") == [True] * 2
    )


def test_the_slider_moves_through_the_steps(visit, rng, tmp_path):
    X = rng.uniform(-3, 3, (200, 2))
    path = denoise("bivariate-masked", X, np.sin(1.4 * X[:, 0]) + X[:, 1], temperature=0)
    (tmp_path / "film.html").write_text('<meta charset="utf-8">' + Film(path)._repr_html_())
    page = visit(tmp_path / "film.html")
    slider, frames = page.locator("input[type=range]"), []
    for end in ("min", "max"):
        slider.fill(slider.get_attribute(end))
        frames.append(page.locator("img:visible").screenshot(path=tmp_path / f"{end}.png"))
    assert frames[0] != frames[1]
