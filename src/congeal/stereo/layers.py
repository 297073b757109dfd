"""Several disparities at a pixel, for semi-transparent surfaces and reflections.

CCA whitens both views and then takes their cross-covariance. When surfaces add, that is a sum of
shifted copies of the whitened autocorrelation, one for each surface. A single pair of adapted
filters merges copies that lie close together, so here the copies are fitted to all lags at once.
"""

import cv2
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from congeal.arrays import Array
from congeal.jit import inlined, kernel
from congeal.stereo.matching import grey, in_bands
from congeal.stereo.phase import resampled, spline_blurred
from congeal.stereo.views import View, sampling_step

WINDOW = (8.0, 12.0)  # Standard deviations across and down, in pixels.
LEAST_STRENGTH = 0.1  # The share of whitened contrast that a layer must explain.
LEAST_UNEXPLAINED = 0.12
LEAST_GAP = 1.25  # Pixels between two layers.
NOISE_SHARE = 0.7
LEVEL_SIGMA = 1.5

_CELL = 2
_PATCH = 7
_REACH = 4  # Lags on each side of a peak.
_STEPS = 16  # Positions tried in each pixel of disparity.
_F = np.float32


def match_layers(
    left: View, right: View, opaque: list[Array], lowest: int, highest: int, layers: int, n_jobs: int | None
) -> list[Array]:
    """Disparity, certainty and validity, each (layers, h, w), given those of one opaque layer."""
    greys = [grey(view.colour()) for view in (left, right)]
    taps = _whitening_filter(greys)
    whites = [_whitened(view, taps) for view in greys]
    shapes = _peak_shapes(whites[0])
    first, count = lowest - _REACH - 1, highest - lowest + 2 * _REACH + 3
    height, width = greys[0].shape

    def band(rows: slice) -> tuple[Array, Array, Array]:
        views = whites[0][rows], whites[1][rows]
        disparity, strength = _fit_layers(*views, first, count, shapes, layers)
        dense, certainty, valid = (values[rows] for values in opaque)
        is_opaque = _unexplained(*views, dense, disparity) < LEAST_UNEXPLAINED
        is_opaque |= np.isnan(disparity[1])
        disparity[:, is_opaque], strength[:, is_opaque] = np.nan, 0
        disparity[0, is_opaque], strength[0, is_opaque] = dense[is_opaque], certainty[is_opaque]
        measured = np.isfinite(disparity)
        measured[0, is_opaque] = valid[is_opaque]
        return disparity.clip(lowest, highest), strength.clip(0, 1), measured

    row_bytes = width * (8 * count // _CELL**2 + 40 * layers + 100)
    return in_bands(band, height, row_bytes, n_jobs, "Separating layers", int(4 * WINDOW[1]))


def _whitening_filter(greys: list[Array]) -> Array:
    """The centre row of the patch covariance's inverse root, less what only noise would fill."""
    step = max(1, sampling_step(greys[0].shape) // 2)
    windows = [sliding_window_view(view, (_PATCH, _PATCH))[::step, ::step] for view in greys]
    patches = np.concatenate(windows).reshape(-1, _PATCH**2).astype(np.float64)
    power, basis = np.linalg.eigh(np.cov(patches.T))
    power = power + 1e-5 * power.mean() + 1e-3
    gains = np.sqrt(power - NOISE_SHARE * power[0]) / power
    taps = ((basis * gains) @ basis[_PATCH**2 // 2]).reshape(_PATCH, _PATCH)
    # What is constant along a row says nothing about disparity.
    return (taps - taps.mean(axis=1, keepdims=True)).astype(_F)


def _whitened(view: Array, taps: Array) -> Array:
    """With local contrast levelled, so that one strong edge cannot outvote a window."""
    white = cv2.filter2D(view, -1, taps)
    energy = cv2.GaussianBlur(white * white, (0, 0), LEVEL_SIGMA)
    return white / np.sqrt(energy + _F(0.02 * energy.mean() + 1e-6))


def _peak_shapes(white: Array) -> Array:
    """The autocorrelation at whole lags about a peak at each fraction: (_STEPS, 2 _REACH)."""
    rows = white[:: sampling_step(white.shape)]
    size = 2 * max(rows.shape[1], _REACH)
    power = np.mean(np.abs(np.fft.rfft(rows, size)) ** 2, axis=0) + 1e-9
    fine = np.fft.irfft(power, size * _STEPS)
    lags = np.arange(1 - _REACH, _REACH + 1) * _STEPS - np.arange(_STEPS)[:, None]
    return (fine[lags] / fine[0]).astype(_F)


def _windowed(values: Array, cell: int = 1) -> Array:
    across, down = (sigma / cell for sigma in WINDOW)
    size = 2 * int(2.2 * across) + 1, 2 * int(2.2 * down) + 1
    return cv2.GaussianBlur(values, size, across, sigmaY=down, borderType=cv2.BORDER_CONSTANT)


def _fit_layers(
    left: Array, right: Array, first: int, count: int, shapes: Array, layers: int
) -> tuple[Array, Array]:
    """Disparity and strength (layers, h, w), strongest first; NaN and 0 where there is none."""
    height, width = left.shape
    cells = -(-height // _CELL), -(-width // _CELL)
    volume = np.zeros((*cells, count), _F)
    _cross_covariance(left, cv2.flip(right, 1), first, volume)
    for start in range(0, count, 64):  # OpenCV limits the number of channels.
        lags = volume[..., start : start + 64]
        lags[:] = np.atleast_3d(_windowed(np.ascontiguousarray(lags), _CELL))
    # Dividing by the root of the window's share in the image keeps chance peaks equally high.
    volume /= _CELL**2 * np.sqrt(_windowed(np.ones(cells, _F), _CELL))[..., None]
    places, strengths = np.zeros((*cells, layers), np.int64), np.zeros((*cells, layers), _F)
    _fit_peaks(volume, shapes, LEAST_STRENGTH, places, strengths)
    order = np.argsort(-strengths, kind="stable")
    places, strengths = (np.take_along_axis(values, order, 2) for values in (places, strengths))
    present = strengths > LEAST_STRENGTH
    maps = np.array([np.where(present, first + places / _STEPS, np.nan), strengths * present], _F)
    maps = np.moveaxis(maps, 3, 1).repeat(_CELL, 2).repeat(_CELL, 3)[..., :height, :width]
    return maps[0], maps[1]


@kernel
def _cross_covariance(left: Array, mirrored_right: Array, first: int, volume: Array) -> None:
    height, width = left.shape
    for y in range(height):
        for x in range(width):
            mirror = width - 1 - x + first
            skipped = max(0, -mirror)
            sums, others = volume[y // _CELL, x // _CELL, skipped:], mirrored_right[y, mirror + skipped :]
            own = left[y, x]
            for lag in range(min(len(sums), len(others))):
                sums[lag] += own * others[lag]


@inlined
def _add_peak(lags: Array, shapes: Array, place: int, strength: float) -> None:
    start = place // _STEPS + 1 - _REACH
    for k in range(2 * _REACH):
        lags[start + k] += strength * shapes[place % _STEPS, k]


@inlined
def _fit_peak(lags: Array, shapes: Array, place: int) -> tuple[float, float]:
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
                for turn in range(2 * new + 1):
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


def _unexplained(left: Array, right: Array, dense: Array, layers: Array) -> Array:
    """How strongly the layers match what one opaque surface at each pixel leaves over.

    A depth edge or a repeating pattern also gives a window two peaks, but leaves only noise.
    """
    own, matched = spline_blurred(left), resampled(right, dense)
    energy = _windowed(own * own + matched * matched) / 2 + _F(1e-6)
    correlation = _windowed(own * matched) / energy
    evidence = np.zeros_like(own)
    for layer in layers:
        layer = np.where(np.isnan(layer), dense, layer)
        # Close to the dense match the right view's noise is on both sides, and must not count.
        share = np.where(np.abs(layer - dense) < 2.5, correlation, _F(1))
        evidence += (own - share * matched) * resampled(right, layer)
    return _windowed(evidence) / energy
