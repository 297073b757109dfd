"""Whiten a pair of views, so that each surface makes one narrow peak in their cross-covariance."""

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from congeal.arrays import Array
from congeal.stereo.views import sampling_step

LEVEL_SIGMA = 2.0
LEVEL_FLOOR = 0.02  # A share of the mean energy: flat areas are not raised without limit.

_PATCH = 7
# All but the highest frequencies: its response is 1 - sin(w / 2) ** (2 _ORDER).
_ORDER = 12
_LOW_PASS = np.eye(2 * _ORDER + 1)[_ORDER] - np.poly(np.ones(2 * _ORDER)) / 4**_ORDER


@dataclass(frozen=True)
class Whitened:
    """Both views, with a local variance near 1."""

    left: Array
    right: Array
    row_spectrum: Array  # Of what the views share, without their noise.
    grain: float  # Pixels for each independent sample; 1 for white noise.

    def peak_shape(self, steps: int) -> Array:
        """The autocorrelation along a row, `steps` samples a pixel; negative indices work."""
        shape = np.fft.irfft(self.row_spectrum, 2 * (len(self.row_spectrum) - 1) * steps)
        return shape / shape[0]


def whiten(left: Array, right: Array) -> Whitened:
    """Whiten two float32 (h, w) views with one filter."""
    taps, noise = _whitening_filter(left, right)
    whites = [cv2.filter2D(view, -1, taps) for view in (left, right)]
    rows = whites[0][:: sampling_step(left.shape)]
    size = 2 * left.shape[1]
    power = np.mean(np.abs(np.fft.rfft(rows, size)) ** 2, axis=0) / left.shape[1]
    noise_power = noise * np.sum(np.abs(np.fft.rfft(taps, size)) ** 2, axis=0)
    left, right = map(levelled, whites)
    patches = _patches(left)
    covariances = patches[:, _PATCH**2 // 2] @ patches + 1e-9
    grain = np.sum((covariances / covariances.max()) ** 2)
    spectrum = np.maximum(power - noise_power, 0.1 * power + 1e-12)
    return Whitened(left, right, spectrum, float(grain))


def _patches(view: Array) -> Array:
    step = max(1, sampling_step(view.shape) // 2)
    return sliding_window_view(view, (_PATCH, _PATCH))[::step, ::step].reshape(-1, _PATCH**2)


def _whitening_filter(left: Array, right: Array) -> tuple[Array, float]:
    """The centre row of the patch covariance's inverse root, and the variance of the noise.

    Each direction is weighted by its share of signal, which is the canonical correlation that it
    would have between two exactly matched views.
    """
    power, basis = np.linalg.eigh(np.cov(np.vstack([_patches(left), _patches(right)]).T))
    power = power + 1e-6 * power.mean() + 1e-3
    # The weakest direction holds only noise, unless the texture itself is nearly white.
    noise = min(power[0], 0.3 * power.mean())
    gains = (1 - noise / power) / np.sqrt(power)
    taps = ((basis * gains) @ basis[_PATCH**2 // 2]).reshape(_PATCH, _PATCH)
    # What is constant along a row says nothing about disparity.
    taps -= taps.mean(axis=1, keepdims=True)
    # Nor does the finest detail: it cannot be shifted by a fraction of a pixel, and it holds the
    # stripes of a sensor whose odd and even columns differ.
    taps = np.array([np.convolve(row, _LOW_PASS) for row in taps])
    return taps.astype(np.float32), noise


def levelled(white: Array) -> Array:
    """With local contrast made even, so that one strong edge cannot outvote a window."""
    energy = cv2.GaussianBlur(white * white, (0, 0), LEVEL_SIGMA)
    return white / np.sqrt(energy + np.float32(LEVEL_FLOOR * energy.mean() + 1e-6))
