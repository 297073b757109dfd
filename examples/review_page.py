"""What does naming a group look like? A screenshot of `congeal review` on a page of Fraktur.

The scan is a test page of the OCRopus project (Apache-2.0), and the names are model-labelled.
It needs Playwright and Chromium. Run from the repository's root: python -m examples.review_page
"""

import shutil
import sys
import tempfile
from contextlib import chdir
from pathlib import Path

import pandas as pd
from playwright.sync_api import sync_playwright
from scipy.spatial import KDTree

from benchmarks.data import DATA
from benchmarks.discovery_review import reviewing, serving

target = Path(sys.argv[1] if len(sys.argv) > 1 else "docs/gallery", "review.png").absolute()
typed = pd.read_csv(Path(__file__).with_name("fraktur_names.csv"), keep_default_na=False)
scan = str(DATA.absolute() / "pages" / "fraktur_page.png")

with (
    tempfile.TemporaryDirectory() as folder,
    chdir(folder),
    reviewing("discover", scan) as session,
    serving(session) as client,
    sync_playwright() as playwright,
):
    corners = session.results.table[["x", "y", "width", "height"]].to_numpy()
    rows = KDTree(corners[:, :2] + corners[:, 2:] / 2).query(typed[["x", "y"]])[1]
    for row, name in list(zip(rows, typed["label"], strict=True))[:13]:
        session.rename(str(session.result.label[row]), name)
    browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
    page = browser.new_page(viewport={"width": 1280, "height": 640})
    page.goto(str(client.base_url))
    page.wait_for_selector("body[aria-busy=false]")
    page.keyboard.type(typed["label"][13])
    page.screenshot(path=target)
