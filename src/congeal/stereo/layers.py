"""Several disparities at a pixel, for semi-transparent surfaces and reflections.

CCA whitens both views and takes their cross-covariance. One pair of adapted filters keeps a single
direction of that, and merges surfaces that lie close together; here all of it is used. Two peaks
in a window are not yet two surfaces at a pixel, so each must explain something that the best
opaque surface leaves over.
"""

import cv2
import numpy as np

from congeal.arrays import Array
from congeal.stereo.matching import grey, in_bands
from congeal.stereo.peaks import PeakFinder, windowed
from congeal.stereo.phase import resampled, spline_blurred
from congeal.stereo.views import View
from congeal.stereo.whitening import levelled, whiten

# Shares of whitened contrast, or correlations. Chance gives about 0.03.
LEAST_STRENGTH = 0.125
LEAST_UNEXPLAINED = 0.15
LEAST_FAINT, LEAST_FAINT_SHARE = 0.08, 0.03
# Pixels from the opaque match: within these a peak is that match, leaks from it, shares its noise.
SAME, LEAKING, NEAR = 0.5, 1.75, 2.5

_TINY = np.float32(1e-6)


def match_layers(
    left: View,
    right: View,
    opaque: list[Array],
    lowest: int,
    highest: int,
    layers: int,
    n_jobs: int | None,
) -> list[Array]:
    """Disparity, certainty and validity, each (layers, h, w), given those of one opaque layer."""
    white = whiten(grey(left.colour()), grey(right.colour()))
    finder = PeakFinder(white, lowest, highest)

    def band(rows: slice) -> tuple[Array, Array, Array]:
        views = white.left[rows], white.right[rows]
        dense, certainty, valid = (values[rows] for values in opaque)
        disparity, strength = finder.find(*views, layers, LEAST_STRENGTH)
        single = np.isnan(disparity[1]) | ~_are_overlaid(*views, dense, disparity, finder.window)
        disparity[:, single], strength[:, single] = np.nan, 0
        np.copyto(disparity[0], dense, where=single)
        np.copyto(strength[0], certainty, where=single)

        faint, correlation = _faint_layer(*views, dense, finder)
        np.copyto(disparity[1], faint, where=single)
        np.copyto(strength[1], correlation**2, where=single)
        measured = np.isfinite(disparity)
        np.copyto(measured[0], valid, where=single)
        # A filled-in first layer is no ground for a second.
        measured[1] &= measured[0]
        disparity[1, ~measured[1]] = np.nan
        strength = np.minimum.accumulate(strength.clip(0, 1) * measured)
        return disparity.clip(lowest, highest), strength, measured

    height, width = white.left.shape
    row_bytes = width * (2 * finder.pixel_bytes + 40 * layers + 100)
    return in_bands(band, height, row_bytes, n_jobs, "Separating layers", int(3 * finder.window[1]))


def _are_overlaid(left: Array, right: Array, dense: Array, peaks: Array, window: Array) -> Array:
    """Where the peaks match what one surface at each pixel leaves over, across a wide area.

    A depth edge or a repeating pattern also gives a window two peaks, but leaves only noise.
    """
    own, matched = spline_blurred(left), resampled(right, dense)
    energy = (own * own + matched * matched) / 2 + _TINY
    close = np.array([2.5, 2.5])
    correlation = windowed(own * matched, close) / windowed(energy, close)
    evidence = np.zeros_like(own)
    for peak in peaks:
        peak = np.where(np.isnan(peak), dense, peak)
        gap = np.abs(peak - dense)
        residual = own - np.where(gap < NEAR, correlation, np.float32(1)) * matched
        evidence += residual * resampled(right, peak) * (gap > SAME)
    here, around = (
        windowed(evidence, size) / windowed(energy, size) for size in (window, 2 * window)
    )
    return (here > LEAST_UNEXPLAINED / 2) & (around > LEAST_UNEXPLAINED)


def _faint_layer(
    left: Array, right: Array, dense: Array, finder: PeakFinder
) -> tuple[Array, Array]:
    """The disparity and partial correlation of what shows once the main surface is removed."""
    y, x = np.indices(left.shape, np.float32)

    def right_at(disparity: Array) -> Array:
        return cv2.remap(right, x - disparity, y, cv2.INTER_LANCZOS4)

    matched, window = right_at(dense), finder.window
    residual = left - matched * windowed(left * matched, window) / windowed(
        matched**2 + _TINY, window
    )
    (faint,), (correlation,) = finder.find(levelled(residual), right, 1, LEAST_FAINT)
    found = np.abs(faint - dense) > LEAKING
    faint = np.where(found, faint, dense)
    # A repeating pattern echoes on both sides of the main surface; a second surface lies on one.
    one_sided = residual * (right_at(faint) - right_at(2 * dense - faint))
    found &= windowed(correlation * found, 2 * window) > LEAST_FAINT
    found &= windowed(one_sided, 2 * window) > LEAST_FAINT_SHARE
    return np.where(found, faint, np.nan), correlation * found
