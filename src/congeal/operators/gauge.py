"""Read a property, such as an angle, off the responses of operators that are tuned to it."""

import warnings
from dataclasses import dataclass

import numpy as np

from congeal.arrays import Array
from congeal.errors import InputError

_LEVELS = 90
_HARMONICS = 6
_MOST_AT_THE_ENDS = 0.6  # The share of readings that may lie in the outer tenths of the range.


@dataclass(frozen=True)
class Gauge:
    """The response expected at each level of a property. The best match gives the reading.

    Attributes
    ----------
    levels : (m,), evenly spaced.
    templates, offsets : (m, k) and (m,). A level's score is `template @ responses + offset`.
    period : after how much the property repeats, or None.
    """

    levels: Array
    templates: Array
    offsets: Array
    period: float | None

    @classmethod
    def fit(cls, responses: Array, values: Array, period: float | None, any_gain: bool) -> "Gauge":
        """Fit smooth tuning curves to `responses` (n, k) whose property has known `values` (n,).

        With `any_gain`, scaling all the responses leaves the reading as it is.
        """
        needed = 2 * (2 * _HARMONICS + responses.shape[1])
        if len(values) < needed or not np.ptp(values):
            raise InputError(f"Calibrating needs at least {needed} patches, of varied values.")
        if period is None:
            levels = np.linspace(values.min(), values.max(), _LEVELS)
        else:
            levels = np.arange(_LEVELS) * period / _LEVELS
        basis = _smooth_basis(values, levels, period)
        curves = np.linalg.lstsq(basis, responses, rcond=None)[0]
        expected = _smooth_basis(levels, levels, period) @ curves
        errors = responses - basis @ curves
        noise = errors.T @ errors / len(errors) + 1e-6 * np.diag(responses.var(axis=0))
        templates = np.linalg.solve(noise, expected.T).T
        energy = np.sum(templates * expected, axis=1)
        if any_gain:
            scale = np.sqrt(energy * energy.mean())
            return cls(levels, templates / scale[:, None], np.zeros(_LEVELS), period)
        return cls(levels, templates, -energy / 2, period)

    def read(self, responses: Array) -> tuple[Array, Array]:
        """The reading for each row of `responses` (n, k), and its score."""
        scores = responses @ self.templates.T.astype(responses.dtype)
        scores += self.offsets.astype(responses.dtype)
        best, rows, count = scores.argmax(axis=1), np.arange(len(scores)), len(self.levels)
        before, peak, after = (scores[rows, (best + step) % count] for step in (-1, 0, 1))
        bend = 2 * peak - before - after
        has_neighbours = (bend > 0) & (self.period is not None or best % (count - 1) > 0)
        shift = np.divide(after - before, 2 * bend, out=np.zeros(len(rows)), where=has_neighbours)
        value = self.levels[best] + shift * (self.levels[1] - self.levels[0])
        return value if self.period is None else value % self.period, peak

    def check_range(self, readings: Array, scores: Array) -> None:
        """Warn if the readings pile up at the ends of the range, as those beyond it do."""
        if self.period is not None:
            return
        low, high = self.levels[[0, -1]]
        at_ends = np.abs(readings - (low + high) / 2) > 0.4 * (high - low)
        share = at_ends[scores >= np.median(scores)].mean()
        if share > _MOST_AT_THE_ENDS:
            warnings.warn(
                f"{share:.0%} of the clearer readings are near an end of the calibrated range, "
                f"{low:.2g} to {high:.2g}, so the true values probably lie beyond it.",
                stacklevel=3,
            )


def _smooth_basis(values: Array, levels: Array, period: float | None) -> Array:
    if period is None:
        place = 2 * (values - levels[0]) / (levels[-1] - levels[0]) - 1
        return np.polynomial.legendre.legvander(place, 2 * _HARMONICS)
    angles = np.outer(values, np.arange(_HARMONICS + 1)) * 2 * np.pi / period
    return np.hstack([np.cos(angles), np.sin(angles[:, 1:])])
