"""Pictures of a congealed set."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from congeal.alignment.congealer import Congealer
from congeal.alignment.stacks import Stack
from congeal.arrays import Array
from congeal.errors import InputError
from congeal.plot.panels import thinned

_COLUMNS = 10
_MOST_SIDE = 600  # Pixels: more than a panel has.
_MEASURES = {
    "entropy": "Entropy (bits a pixel)",
    "least_squares": "Share of variance unexplained",
}


def mean_images(aligner: Congealer) -> Figure:
    """The mean of the set before and after aligning, on one scale."""
    figure = Figure(figsize=(7, 3.7), layout="constrained")
    means = {"Before": aligner.mean_before_, "After": aligner.mean_}
    limits = min(map(np.min, means.values())), max(map(np.max, means.values()))
    for axes, (title, mean) in zip(figure.subplots(1, 2), means.items(), strict=True):
        _draw(axes, _shown(mean, *limits))
        axes.set_title(title)
    return figure


def objective_curve(aligner: Congealer) -> Figure:
    """The objective as the images came, and after each sweep."""
    figure = Figure(figsize=(7, 3), layout="constrained")
    axes = figure.subplots()
    axes.plot(aligner.history_, marker="o", markersize=4)
    axes.set(xlabel="Sweep", ylabel=_MEASURES[aligner.objective_], ylim=(0, None))
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    axes.spines[["top", "right"]].set_visible(False)
    return figure


def before_and_after(aligner: Congealer, images: Any, rows: Sequence[int] | None = None) -> Figure:
    """Some of the images that were fitted, each above its aligned copy and under its row number.

    Without `rows`, ten from the best fit to the worst.
    """
    chosen = np.asarray(_range_of_quality(aligner) if rows is None else rows)
    stack, lines = Stack(images, image_shape=aligner.image_shape), -(-len(chosen) // _COLUMNS)
    height, width = aligner.alignment_.frame_shape
    line_height = 2 * np.clip(height / width, 0.4, 2) + 0.35
    figure = Figure(figsize=(_COLUMNS, lines * line_height))
    margins = {"left": 0, "bottom": 0, "right": 1, "top": 1 - 0.25 / (lines * line_height)}
    grid = figure.add_gridspec(lines, _COLUMNS, wspace=0.05, hspace=0.2, **margins)
    for place, row in enumerate(chosen):
        image, _ = next(stack.take(np.array([row])).read())
        if isinstance(image, InputError):
            continue
        pair = image, aligner.alignment_.warp(row, image, fill=aligner.fill)
        halves = grid[place].subgridspec(2, 1, hspace=0.04)
        upper, lower = figure.add_subplot(halves[0]), figure.add_subplot(halves[1])
        upper.set_title(f"{row}: {aligner.status_[row]}", fontsize=8, pad=3)
        for axes, pixels in zip((upper, lower), pair, strict=True):
            _draw(axes, _shown(pixels, image.min(), image.max()))
    return figure


def _range_of_quality(aligner: Congealer) -> Array:
    trusted = np.flatnonzero(aligner.converged_ | ~aligner.converged_.any())
    ranked = trusted[np.argsort(-aligner.quality_[trusted], kind="stable")]
    return ranked[np.linspace(0, len(ranked) - 1, min(len(ranked), _COLUMNS)).round().astype(int)]


def _shown(image: Array, lowest: float, highest: float) -> Array:
    """Grey or RGB, from 0 to 1, and no larger than it need be."""
    pixels = thinned(image, _MOST_SIDE) - np.float64(lowest)
    pixels = np.clip(pixels / (float(highest) - float(lowest) or 1), 0, 1)
    return pixels if pixels.shape[2:] in ((), (3,)) else pixels.mean(axis=2)


def _draw(axes: Axes, pixels: Array) -> None:
    axes.imshow(pixels, cmap="gray", vmin=0, vmax=1)
    axes.set_axis_off()
