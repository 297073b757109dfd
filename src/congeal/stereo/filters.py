"""The adapted filters of one neighbourhood, from any number of basis filters.

`congeal.stereo.phase` solves the two-filter case at every pixel and keeps only the disparity.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from congeal.arrays import Array
from congeal.errors import InputError
from congeal.images import to_grey
from congeal.stereo.phase import quadrature_filter
from congeal.stereo.views import as_views


@dataclass(frozen=True)
class AdaptedFilters:
    """The two combinations of quadrature filters whose responses correlate best.

    Attributes
    ----------
    left, right : complex (taps,)
        Of unit length. A response is the plain sum of products with a row of the view.
    correlation : float
        The canonical correlation of the two responses.
    """

    left: Array
    right: Array
    correlation: float

    def scalar_product(self, disparities: Array) -> Array:
        """`c(d)`: the left filter against the right one, moved `d` pixels to the right."""
        size = 4 * len(self.left)
        cross = np.fft.fft(self.left, size) * np.fft.fft(self.right, size).conj()
        return np.exp(2j * np.pi * np.outer(disparities, np.fft.fftfreq(size))) @ cross / size

    @property
    def disparity(self) -> float:
        """Where the phase of `c` crosses zero; of several such places, where `c` is largest."""
        trials = np.arange(-len(self.left), len(self.left), 0.05)
        c = self.scalar_product(trials)
        crossings = np.flatnonzero((c.imag[:-1] < 0) != (c.imag[1:] < 0))
        best = crossings[c.real[crossings].argmax()]
        return float(trials[best] + 0.05 * c.imag[best] / (c.imag[best] - c.imag[best + 1]))


def adapted_filters(
    left: Any, right: Any, offsets: Sequence[int] = (-1, 1), frequency: float = np.pi / 2
) -> AdaptedFilters:
    """Combine quadrature filters by CCA, over the whole of two patches.

    Parameters
    ----------
    left, right : array (h, w) or (h, w, channels)
        The same neighbourhood of each view.
    offsets : whole numbers
        Where the basis filters lie along the row. They should span the disparity.
    frequency : float
        The basis filter's centre frequency, in radians a pixel.
    """
    from congeal.linear import canonical_pairs, summarise  # Loads scikit-learn, which is slow.

    if not 0.05 <= frequency < np.pi or len(offsets) == 0:
        raise InputError("Give at least one offset, and a frequency from 0.05 to below pi.")
    patches = [to_grey(view.pixels) for view in as_views(left, right)]
    taps = quadrature_filter(frequency)
    if (length := len(taps) + max(offsets) - min(offsets)) > patches[0].shape[1]:
        raise InputError(f"The patches must be at least as wide as the filters, {length} pixels.")
    basis = np.array([np.pad(taps, (at - min(offsets), max(offsets) - at)) for at in offsets]).T
    rows = (sliding_window_view(patch, length, axis=1).reshape(-1, length) for patch in patches)
    pairs = canonical_pairs(summarise(*(samples @ basis for samples in rows)), len(offsets), 1)
    filters = [basis @ weights[:, 0] for weights in (pairs.x_weights, pairs.y_weights)]
    first, second = (taps / np.linalg.norm(taps) for taps in filters)
    return AdaptedFilters(first, second, float(pairs.correlations[0]))
