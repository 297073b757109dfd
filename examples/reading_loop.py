"""Can a page be read in a typeface that the recogniser has never been shown?

The glyphs are cut out and grouped, each group gets a name, and the named glyphs then serve as
examples. `fraktur_names.csv` stands in for the typing: it has a model-labelled name for the glyph
at each of some points of the page. The scan is a test page of the OCRopus project (Apache-2.0).

Run from the repository's root: python -m examples.reading_loop
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle
from PIL import Image
from scipy.spatial import KDTree

import congeal
from benchmarks.data import DATA
from congeal.pages import read

INK, ACCENT, MUTED = "#1d2430", "#2456c4", "#5d6778"
LINES, COLUMNS, ROWS = range(2, 16), 9, 4

page = congeal.read_image(DATA / "pages" / "fraktur_page.png")
glyphs = congeal.segment(page)
groups = congeal.discover(glyphs)

typed = pd.read_csv(Path(__file__).with_name("fraktur_names.csv"), keep_default_na=False)
named = KDTree(glyphs.boxes[:, :2] + glyphs.boxes[:, 2:] / 2).query(typed[["x", "y"]])[1]
reading = read(page, congeal.Recognizer().fit(glyphs[named], typed["label"]))
print(glyphs, groups, reading.text, sep="\n")

figure = Figure(figsize=(16, 3.85), dpi=110)
panels = []
for left, width, title, note in (
    (0.008, 0.345, "1  Cut out", f"{len(glyphs):,} glyphs, no labels"),
    (0.376, 0.255, "2  Group and name", f"{len(groups.sizes)} groups"),
    (0.654, 0.345, "3  Read", f"from {len(named)} examples"),
):
    panels.append(figure.add_axes((left, 0.02, width, 0.84), frameon=False, xticks=[], yticks=[]))
    figure.text(left, 0.91, title, size=18, weight="bold", color=INK)
    figure.text(left + width - 0.006, 0.91, note, size=13, color=MUTED, ha="right")
scan, alphabet, text = panels

boxes = glyphs.boxes[np.isin(glyphs.line, LINES)]
(left, top), (right, bottom) = boxes[:, :2].min(axis=0), (boxes[:, :2] + boxes[:, 2:]).max(axis=0)
scan.imshow(page, "gray", vmin=0, vmax=np.median(page) - 12)
scan.set(xlim=(left - 8, right + 8), ylim=(bottom - 4, top - 1))
for row in np.flatnonzero(np.isin(glyphs.line, LINES[:4])):
    x, y, width, height = glyphs.boxes[row]
    colour = ("#2f7bff", "#ffb400")[row % 2]
    scan.add_patch(Rectangle((x, y), width, height, facecolor=colour, alpha=0.27))

name_of = dict(zip(groups.group[named[::-1]], typed["label"][::-1], strict=True))
shown = {}
for group in sorted(name_of):
    shown.setdefault(name_of[group], groups.representatives[group])
for place, (name, row) in enumerate(list(shown.items())[: COLUMNS * ROWS]):
    x, y, image = place % COLUMNS + 0.5, place // COLUMNS, glyphs.images[row]
    half = 0.58 * image.shape[1] / image.shape[0]
    rgba = np.dstack([np.zeros((*image.shape, 3), np.uint8), 255 - image])
    alphabet.imshow(rgba, extent=(x - half, x + half, y + 0.68, y - 0.02))
    alphabet.text(x, y + 0.88, name, size=15, family="DejaVu Serif", color=ACCENT, ha="center")
alphabet.set(xlim=(0, COLUMNS), ylim=(ROWS, -0.05), aspect="auto", facecolor="#f1f4fb")
alphabet.set_frame_on(True)
alphabet.spines[:].set_visible(False)

for place, line in enumerate(reading.text.splitlines()[LINES.start : LINES.stop]):
    height = 1 - (place + 0.68) / len(LINES)
    text.text(0, height, line, size=12.2, family="DejaVu Serif", color=INK)

folder = Path(sys.argv[1] if len(sys.argv) > 1 else "docs/gallery")
folder.mkdir(parents=True, exist_ok=True)
figure.savefig(folder / "loop.png")
picture = Image.open(folder / "loop.png").convert("RGB")
picture.quantize(200, Image.Quantize.MAXCOVERAGE).save(folder / "loop.png", optimize=True)
