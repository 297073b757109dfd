"""Can one example find its copies at any angle and size, when lines run through them?

Pumps are planted among three look-alikes, which lack a part or have one more. Then lines are drawn
over the sheet, so that cutting it into connected marks would give one tangle.
"""

import sys
from pathlib import Path

import cv2
import numpy as np
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle

import congeal

rng = np.random.default_rng(1)
folder = Path(sys.argv[1] if len(sys.argv) > 1 else "docs/gallery")
folder.mkdir(parents=True, exist_ok=True)

RING = np.exp(2j * np.pi * np.linspace(0, 1, 49))
VANE = np.array([-0.5 - 0.85j, 1, -0.5 + 0.85j])
PUMP = [RING, VANE]
LOOK_ALIKES = [[RING], [RING, VANE, VANE[::2]], [RING, VANE, 0.15 * RING]]


def draw(image, strokes, centre, pose, pen=2):
    """Strokes are paths of complex points; `pose` turns and scales them."""
    for stroke in strokes:
        sixteenths = (16 * (centre + pose * stroke)).view(float).reshape(-1, 2).astype(np.int32)
        cv2.polylines(image, [sixteenths], False, 0, pen, cv2.LINE_AA, 4)


example, sheet = np.full((81, 81), 255, np.uint8), np.full((420, 1020), 255, np.uint8)
draw(example, PUMP, 40 + 40j, 28)
centres = np.add.outer(np.arange(60, 1000, 100), 1j * np.arange(60, 400, 100)).ravel()
is_pump = rng.random(len(centres)) < 0.4
for centre, planted in zip(centres, is_pump, strict=True):
    strokes = PUMP if planted else LOOK_ALIKES[rng.integers(3)]
    pose = 28 * rng.uniform(0.8, 1.25) * np.exp(2j * np.pi * rng.random())
    draw(sheet, strokes, centre + rng.uniform(-10, 10, 2) @ [1, 1j], pose)
for _ in range(12):
    through, direction = rng.random(2) @ [1020, 420j], np.exp(1j * np.pi * rng.random())
    draw(sheet, [np.array([-1100, 1100 + 0j])], through, direction, pen=rng.integers(1, 3))

hits = congeal.find(sheet, example, rotate=True)
print(f"Planted {is_pump.sum()} pumps among {np.sum(~is_pump)} look-alikes; found {len(hits)}.")

figure = Figure(figsize=(11.5, 4.5), layout="constrained")
left, right = figure.subplots(1, 2, width_ratios=[81, 1020])
for axes, image, title in [(left, example, "Example"), (right, sheet, f"{len(hits)} hits")]:
    axes.imshow(image, cmap="gray", vmin=-90)
    axes.set(title=title, xticks=[], yticks=[])
for x, y, width, height in hits.boxes:
    right.add_patch(Rectangle((x - 4, y - 4), width + 7, height + 7, fill=False, color="C0", lw=2))
figure.savefig(folder / "find_symbols.png", dpi=80)
