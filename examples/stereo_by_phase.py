"""How do filters adapt to a slanted surface, and can two transparent planes be told apart?

After figures 5 and 6 of Borga and Knutsson's "Finding Efficient Nonlinear Visual Operators using
Canonical Correlation Analysis". On a disparity gradient one view is a scaled copy of the other, so
CCA gives the two filters different centre frequencies. Two added random-dot planes that cross give
two disparities at each pixel, except where they meet.
"""

import sys
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from scipy import ndimage

import congeal
from congeal.plot import filter_pair
from congeal.stereo import adapted_filters

rng = np.random.default_rng(0)
folder = Path(sys.argv[1] if len(sys.argv) > 1 else "docs/gallery")
folder.mkdir(parents=True, exist_ok=True)


def dotted_plane(shape, slope):
    """Both views of random dots whose disparity is `slope` times the distance from the centre."""
    left = ndimage.gaussian_filter(rng.standard_normal(shape), 0.6)
    y, x = np.indices(shape)
    centre = (shape[1] - 1) / 2
    right = ndimage.map_coordinates(left, [y, centre + (x - centre) / (1 - slope)], mode="reflect")
    return np.array([left, right])


# Many rows of one narrow strip: the filters stay put while the texture varies.
left, right = dotted_plane((4000, 61), slope=0.25)[..., 16:-16]
filters = adapted_filters(left, right, offsets=range(-8, 9, 2), frequency=np.pi / 4)
filter_pair(filters).savefig(folder / "stereo_adapted_filters.png", dpi=80)
left_rate, right_rate = (np.angle(np.vdot(f[:-1], f[1:])) for f in (filters.left, filters.right))
print(f"The views' scales are as 0.75; the filters' frequencies as {left_rate / right_rate:.2f}.")

views = dotted_plane((160, 256), 10 / 255) + dotted_plane((160, 256), -10 / 255)
views += rng.normal(0, views.std() / 10, views.shape)
depth = congeal.disparity(*views, max_disparity=8, min_disparity=-8, layers=2)

figure = Figure(figsize=(11, 4), layout="constrained")
picture, section = figure.subplots(1, 2)
picture.imshow(views[0], cmap="gray")
picture.set_title("The left view: two planes added, at 20 dB")
x = np.arange(256)
truth = (x - 127.5) * 10 / 255
for layer in depth.disparity:
    section.plot(x, layer[20:-20:4].T, ".", color="C0", markersize=2, alpha=0.3)
section.plot(x, np.transpose([truth, -truth]), "k--", linewidth=0.8)
section.set(title="Estimates in 30 rows, and the truth", xlabel="Column", ylabel="Disparity")
figure.savefig(folder / "stereo_crossing_planes.png", dpi=80)
print(f"{depth.valid[1].mean():.0%} of the pixels have two disparities.")
