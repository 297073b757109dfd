"""Exponentials and logarithms of many small matrices at once, which SciPy takes one at a time."""

import numpy as np

from congeal.arrays import Array

_TAYLOR_TERMS = 12  # Enough for float64 once the norm is at most a quarter.


def exponential(generators: Array) -> Array:
    """The matrix exponential of each (..., k, k), by scaling and squaring."""
    norms = np.abs(generators).sum(axis=-1).max(axis=-1)
    halvings = np.maximum(np.frexp(norms)[1] + 2, 0)[..., None, None]
    small = np.ldexp(generators, -halvings)
    result = identity = np.eye(generators.shape[-1])
    for term in range(_TAYLOR_TERMS, 0, -1):
        result = identity + small @ result / term
    for done in range(halvings.max(initial=0)):
        result = np.where(done < halvings, result @ result, result)
    return result


def logarithm_2x2(matrices: Array) -> Array:
    """The real principal logarithm of each (..., 2, 2), or NaN where there is none.

    With N = M / sqrt(det M) = c I + K and K traceless, K^2 = -s^2 I, and
    log M = log(det M) / 2 I + atan2(s, c) / s K. For imaginary s that factor is asinh|s| / |s|.
    """
    with np.errstate(invalid="ignore", divide="ignore"):
        size = np.sqrt(np.linalg.det(matrices))[..., None, None]
        unit = matrices / size
        cosine = (unit[..., :1, :1] + unit[..., 1:, 1:]) / 2
        traceless = unit - cosine * np.eye(2)
        squared_sine = -(traceless[..., :1, :1] ** 2 + unit[..., :1, 1:] * unit[..., 1:, :1])
        sine = np.sqrt(np.abs(squared_sine))
        stretch = np.where(cosine > 0, np.where(sine > 0, np.arcsinh(sine) / sine, 1), np.nan)
        result = np.where(squared_sine > 0, np.arctan2(sine, cosine) / sine, stretch) * traceless
        is_half_turn = (cosine < 0) & (np.abs(traceless).max((-2, -1), keepdims=True) < 1e-12)
        result = np.where(is_half_turn, [[0, -np.pi], [np.pi, 0]], result)
        return result + np.log(size) * np.eye(2)
