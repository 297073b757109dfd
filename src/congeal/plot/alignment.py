"""Pictures of a congealed set, and the report of `congeal align`."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from congeal.alignment.congealer import Congealer
from congeal.alignment.stacks import Stack
from congeal.arrays import Array
from congeal.errors import InputError
from congeal.images import ImageSet
from congeal.plot.report import Section, write_report

_COLUMNS = 10
_MOST_FLAGGED_SHOWN = 30
_MOST_FLAGGED_LISTED = 200
_MOST_SIDE = 600  # Pixels: more than a panel has.
_MEASURES = {
    "entropy": "Entropy (bits a pixel)",
    "least_squares": "Share of variance unexplained",
}
_MEANINGS = {
    "ambiguous": "Another pose fits as well, or the pattern repeats",
    "uncertain": "Too little holds it in place, or it is an unusual member of the set",
    "mismatch": "It fits the mean far worse than the rest",
    "blank": "It is of one flat tone",
    "unreadable": "The file cannot be read",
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


def summary(aligner: Congealer) -> str:
    """One sentence on how many images were aligned, and how many flagged for each reason."""
    counts = Counter(aligner.status_.tolist())
    flagged = ", ".join(f"{counts[status]:,} {status}" for status in _MEANINGS if counts[status])
    done = f"Aligned {counts['aligned']:,} of {len(aligner.status_):,} images"
    return f"{done}; flagged {flagged}." if flagged else f"{done}."


def write_alignment_report(path: Path, aligner: Congealer, images: ImageSet) -> None:
    """Replace the report: the means, the objective's curve, some images, and the flagged ones."""
    first, last = aligner.history_[[0, -1]]
    sections = [
        Section(
            "Mean",
            "Mismatched, blank and unreadable images are left out.",
            mean_images(aligner),
        ),
        _flagged(aligner, images),
        Section(
            "Objective",
            f"From {first:.3f} to {last:.3f}, under {aligner.motion} motion.",
            objective_curve(aligner),
        ),
    ]
    if aligner.converged_.any():
        text = "From the best fit to the worst that was not flagged. Each is above its result."
        sections.append(Section("Aligned images", text, before_and_after(aligner, images)))
    write_report(path, "Alignment", summary(aligner), sections)


def _flagged(aligner: Congealer, images: ImageSet) -> Section:
    rows = np.flatnonzero(~aligner.converged_)
    if not len(rows):
        return Section("Flagged images", "None.")
    text = "Do not trust these transforms. Rows count from 0."
    if len(rows) > _MOST_FLAGGED_LISTED:
        text += f" These are the first {_MOST_FLAGGED_LISTED}; transforms.csv has them all."
    rows = rows[:_MOST_FLAGGED_LISTED]
    status = aligner.status_[rows]
    columns = {"file": images.select(rows).names, "row": rows, "status": status}
    table = pd.DataFrame({**columns, "meaning": [_MEANINGS[word] for word in status]})
    shown = rows[status != "unreadable"][:_MOST_FLAGGED_SHOWN]
    figure = before_and_after(aligner, images, shown.tolist()) if len(shown) else None
    return Section("Flagged images", text, figure, table)


def _range_of_quality(aligner: Congealer) -> Array:
    trusted = np.flatnonzero(aligner.converged_ | ~aligner.converged_.any())
    ranked = trusted[np.argsort(-aligner.quality_[trusted], kind="stable")]
    return ranked[np.linspace(0, len(ranked) - 1, min(len(ranked), _COLUMNS)).round().astype(int)]


def _shown(image: Array, lowest: float, highest: float) -> Array:
    """Grey or RGB, from 0 to 1, and no larger than it need be."""
    step = -(-max(image.shape[:2]) // _MOST_SIDE)
    pixels = image[::step, ::step] - np.float64(lowest)
    pixels = np.clip(pixels / (float(highest) - float(lowest) or 1), 0, 1)
    return pixels if pixels.shape[2:] in ((), (3,)) else pixels.mean(axis=2)


def _draw(axes: Axes, pixels: Array) -> None:
    axes.imshow(pixels, cmap="gray", vmin=0, vmax=1)
    axes.set_axis_off()
