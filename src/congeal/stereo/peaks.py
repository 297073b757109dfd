"""Peaks of the local cross-covariance of two whitened views.

When surfaces add, the cross-covariance is a sum of shifted copies of the autocorrelation, one for
each surface. The copies are fitted jointly, so that close ones do not pull each other aside.
"""

import cv2
import numpy as np

from congeal.arrays import Array
from congeal.jit import inlined, kernel
from congeal.stereo.whitening import Whitened

# The standard deviations of the window across and down, for white noise. Chance correlations then
# have a deviation of 0.03.
WINDOW = (7.5, 13.0)
MOST_GRAIN = 6.0
LEAST_GAP = 1.25  # Pixels between two peaks.

_CELL = 2
_REACH = 4  # Lags on each side of a peak.
_STEPS = 16  # Positions tried in each pixel of disparity.
_F = np.float32


def windowed(values: Array, window: Array) -> Array:
    """Gaussian sums with standard deviations `window`, across and down. Outside is zero."""
    size = tuple(2 * int(2.2 * sigma) + 1 for sigma in window)
    return cv2.GaussianBlur(
        values, size, window[0], sigmaY=window[1], borderType=cv2.BORDER_CONSTANT
    )


class PeakFinder:
    """Finds peaks between two disparities, for views with the spectrum of `white`."""

    def __init__(self, white: Whitened, lowest: int, highest: int) -> None:
        # The window holds the same number of independent samples, however coarse the texture.
        self.window = np.array(WINDOW) * np.sqrt(np.clip(white.grain, 1, MOST_GRAIN))
        self.first, self.count = lowest - _REACH - 1, highest - lowest + 2 * _REACH + 3
        self.pixel_bytes = 4 * self.count // _CELL**2
        lags = np.arange(1 - _REACH, _REACH + 1) * _STEPS - np.arange(_STEPS)[:, None]
        self.shapes = white.peak_shape(_STEPS)[lags].astype(_F)

    def find(self, left: Array, right: Array, most: int, least: float) -> tuple[Array, Array]:
        """Disparity and height (most, h, w) of peaks above `least`, highest first; else NaN, 0."""
        height, width = left.shape
        cells, window = (-(-height // _CELL), -(-width // _CELL)), self.window / _CELL
        volume = np.zeros((*cells, self.count), _F)
        _cross_covariance(left, cv2.flip(right, 1), self.first, volume)
        for start in range(0, self.count, 64):  # OpenCV limits the number of channels.
            lags = volume[..., start : start + 64]
            lags[:] = np.atleast_3d(windowed(np.ascontiguousarray(lags), window))
        # The root of the window's share in the image keeps chance peaks equally high at the border.
        volume /= _CELL**2 * np.sqrt(windowed(np.ones(cells, _F), window))[..., None]

        places, strengths = np.zeros((*cells, most), np.int64), np.zeros((*cells, most), _F)
        _fit_peaks(volume, self.shapes, least, places, strengths)
        order = np.argsort(-strengths, kind="stable")
        places, strengths = (np.take_along_axis(values, order, 2) for values in (places, strengths))
        present = strengths > least
        disparity = np.where(present, self.first + places / _STEPS, np.nan)
        maps = np.moveaxis(np.array([disparity, strengths * present], _F), 3, 1)
        maps = maps.repeat(_CELL, axis=2).repeat(_CELL, axis=3)[..., :height, :width]
        return maps[0], maps[1]


@kernel
def _cross_covariance(left: Array, mirrored_right: Array, first: int, volume: Array) -> None:
    height, width = left.shape
    for y in range(height):
        for x in range(width):
            mirror = width - 1 - x + first
            skipped = max(0, -mirror)
            sums, others = (
                volume[y // _CELL, x // _CELL, skipped:],
                mirrored_right[y, mirror + skipped :],
            )
            own = left[y, x]
            for lag in range(min(len(sums), len(others))):
                sums[lag] += own * others[lag]


@inlined
def _add_peak(lags: Array, shapes: Array, place: int, strength: float) -> None:
    start = place // _STEPS + 1 - _REACH
    for k in range(2 * _REACH):
        lags[start + k] += strength * shapes[place % _STEPS, k]


@inlined
def _fit_peak(lags: Array, shapes: Array, place: int) -> tuple[np.float32, np.float32]:
    """How well a peak at `place` fits, and its least-squares strength."""
    start, overlap, energy = place // _STEPS + 1 - _REACH, _F(0), _F(0)
    for k in range(2 * _REACH):
        shape = shapes[place % _STEPS, k]
        overlap += shape * lags[start + k]
        energy += shape * shape
    return overlap / np.sqrt(energy), overlap / energy


@inlined
def _is_free(place: int, places: Array, own: int, count: int) -> bool:
    """Whether `place` is in range, and clear of the other peaks."""
    free = _REACH * _STEPS <= place <= (count - 1 - _REACH) * _STEPS
    for k in range(len(places)):
        free &= k == own or places[k] == 0 or abs(place - places[k]) >= LEAST_GAP * _STEPS
    return free


@kernel
def _fit_peaks(volume: Array, shapes: Array, least: float, places: Array, strengths: Array) -> None:
    """Add the highest peak left, then refit each against what the others leave, and repeat."""
    height, width, count = volume.shape
    for y in range(height):
        for x in range(width):
            lags, place, strength = volume[y, x], places[y, x], strengths[y, x]
            for new in range(len(place)):
                highest, start = _F(0.6 * least), 0
                for lag in range(_REACH, count - _REACH):
                    if lags[lag] > highest and _is_free(lag * _STEPS, place, new, count):
                        highest, start = lags[lag], lag * _STEPS
                if not start:
                    break
                place[new] = start
                for turn in range(5 * new + 1):
                    k = (new + turn) % (new + 1)
                    _add_peak(lags, shapes, place[k], strength[k])
                    best, strength[k] = _fit_peak(lags, shapes, place[k])
                    for halving in range(4):
                        centre, stride = place[k], _STEPS >> (halving + 1)
                        for trial in (centre - stride, centre + stride):
                            if _is_free(trial, place, k, count):
                                fit, size = _fit_peak(lags, shapes, trial)
                                if fit > best:
                                    best, place[k], strength[k] = fit, trial, size
                    _add_peak(lags, shapes, place[k], -strength[k])
