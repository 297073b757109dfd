"""What figures share: rows of small panels, and pictures fitted to them."""

from typing import Any

import numpy as np
from matplotlib.figure import Figure

from congeal.arrays import Array

_TITLE_INCHES = 0.3


def panel_grid(count: int, columns: int, width: float, height: float) -> tuple[Figure, list[Any]]:
    """A figure of `count` axes without ticks, each of this size in inches, with room for titles."""
    rows = max(1, -(-count // columns))
    size = width * columns, (height + _TITLE_INCHES) * rows
    figure = Figure(figsize=size, layout="constrained")
    panels = [figure.add_subplot(rows, columns, i + 1, xticks=[], yticks=[]) for i in range(count)]
    return figure, panels


def signed_colours(values: Array) -> dict[str, Any]:
    """The options of `imshow` that make values above 0 red, those below blue, and 0 white."""
    reach = float(np.abs(values).max()) or 1
    return {"cmap": "RdBu_r", "vmin": -reach, "vmax": reach}


def thinned(image: Array, most_a_side: int) -> Array:
    """Every k-th row and column of an (h, w, ...) image, so that a large one is drawn quickly."""
    step = -(-max(image.shape[:2]) // most_a_side)
    return image[::step, ::step]
