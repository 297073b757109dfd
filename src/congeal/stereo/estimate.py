"""The public function, its checks and its result."""

import warnings
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any

import numpy as np

from congeal.arrays import Array
from congeal.errors import InputError
from congeal.stereo.holes import MAX_DISPARITIES
from congeal.stereo.layers import match_layers
from congeal.stereo.opaque import match_opaque
from congeal.stereo.survey import search_range
from congeal.stereo.views import View, as_views

MAX_LAYERS = 4
_LEAST_USUAL_SHARE = 0.5  # If fewer pixels match, something is probably wrong with the pair.


@dataclass(frozen=True)
class Depth:
    """Disparity for the left view: `left[y, x]` matches `right[y, x - disparity[y, x]]`.

    The arrays are (h, w) for one layer, and otherwise (layers, h, w), strongest first.

    Attributes
    ----------
    disparity : float32 array
        In pixels. The first layer is dense; the others are NaN where they are absent.
    certainty : float32 array
        From 0 to 1, and 0 where `valid` is False. It ranks pixels, and is not a probability.
    valid : bool array
        True where the disparity was measured, False where it was filled in or is absent.
    min_disparity, max_disparity : int
        The range that was searched, with both ends.
    """

    disparity: Array
    certainty: Array
    valid: Array
    min_disparity: int
    max_disparity: int


def disparity(
    left: Any,
    right: Any,
    max_disparity: float | None = None,
    min_disparity: float | None = None,
    layers: int = 1,
    *,
    n_jobs: int | None = None,
) -> Depth:
    """Measure the disparity of a rectified stereo pair, to a fraction of a pixel.

    A wide search with edge-aware aggregation finds each match. CCA then combines quadrature
    filters into adapted ones, and the phase of their scalar product refines it.

    Parameters
    ----------
    left, right : array (h, w) or (h, w, channels), Pillow image or path
        Grey or colour, of any real dtype and range. Gain, gamma and horizontal scale may differ.
    max_disparity, min_disparity : number, optional
        The range to search, with both ends; it may be negative. Without `max_disparity` the range
        is estimated. With it, `min_disparity` is 0 unless given.
    layers : int
        The most surfaces to report at one pixel, up to 4. How many there are is decided at each.
    n_jobs : int, optional
        Threads; every core by default. The result does not depend on it.

    Returns
    -------
    Depth

    Examples
    --------
    >>> left = np.random.default_rng(0).random((60, 90))
    >>> depth = disparity(left, np.roll(left, -5, axis=1), max_disparity=16)
    >>> round(float(np.median(depth.disparity)), 1)
    5.0
    """
    if not isinstance(layers, Integral) or not 1 <= layers <= MAX_LAYERS:
        raise InputError(f"layers must be a whole number from 1 to {MAX_LAYERS}; got {layers!r}.")
    views = as_views(left, right)
    lowest, highest = _whole_range(views, min_disparity, max_disparity, layers)
    maps = match_opaque(*views, lowest, highest, n_jobs)
    if layers > 1:
        maps = match_layers(*views, maps, lowest, highest, layers, n_jobs)
    depth = Depth(maps[0], maps[1], maps[2], lowest, highest)
    matched = (depth.valid if layers == 1 else depth.valid[0]).mean()
    if matched < _LEAST_USUAL_SHARE / layers:
        warnings.warn(
            f"Only {matched:.0%} of the pixels matched at disparities from {lowest} to {highest}. "
            "The range may be wrong, the views swapped or not rectified, or the scene transparent.",
            stacklevel=2,
        )
    return depth


def _estimated_range(views: tuple[View, View], layers: int) -> tuple[int, int]:
    width = views[0].pixels.shape[1]
    found = search_range(*views)
    if found is None and layers == 1:
        raise InputError(
            "The views have too little in common to estimate the range of disparity. "
            "Check that they are a rectified pair, or give the range."
        )
    # Shrinking the views can lose a faint layer, or both of two equal ones.
    room = 0 if layers == 1 else max(32, width // 16)
    lowest, highest = found or (-room, room)
    return max(lowest - room, 1 - width), min(highest + room, width - 1)


def _whole_range(
    views: tuple[View, View], lowest: float | None, highest: float | None, layers: int
) -> tuple[int, int]:
    width = views[0].pixels.shape[1]
    for name, value in (("minimum", lowest), ("maximum", highest)):
        if value is not None and not (isinstance(value, Real) and -width < value < width):
            raise InputError(
                f"The {name} disparity must be a number smaller in size than the views' width, "
                f"{width}, or they would not overlap; got {value!r}."
            )
    if highest is None:
        least, highest = _estimated_range(views, layers)
        lowest = least if lowest is None else lowest
    lowest = lowest or 0
    if lowest >= highest:
        raise InputError(
            f"The disparity range is empty: the maximum, {highest}, "
            f"must be above the minimum, {lowest}."
        )
    first, last = int(np.floor(lowest)), int(np.ceil(highest))
    if last - first >= MAX_DISPARITIES:
        raise InputError(
            f"The range from {first} to {last} is too wide; the limit is {MAX_DISPARITIES:,} "
            "disparities. Narrow the range or shrink the views."
        )
    return first, last
