"""Choose CCA's ridge by cross-validation, from the scatter alone.

Gaussian rows, mixed by any rotation, are as good a sample as the rows themselves. So folds are
drawn as a fixed random rotation of a factor of the covariance. Unlike folds of actual rows, these
are the same for any batching, order or units, and need no second pass.
"""

from functools import cache

import numpy as np
from scipy.linalg import eigh

from congeal.arrays import Array
from congeal.linear.canonical import WhitenedViews, leading_singular
from congeal.linear.spectrum import fixed_signs

_RIDGES = (1e-4, 1e-3, 1e-2, 0.03, 0.1, 0.25, 0.5, 0.75, 0.9, 0.97, 0.995)
_FOLDS = 5
_HELD_OUT_ROWS = 200  # Small samples are split again until this many rows have been held out.
_PAIRS_JUDGED = 3
_TIE = 0.005  # Of ridges this close in merit, the strongest gives the steadiest weights.


def choose_ridge(views: WhitenedViews, count: int, n_components: int | None) -> tuple[float, float]:
    """The ridges on X and Y whose leading pairs correlate best on held-out rows."""
    if count <= _FOLDS:
        return _RIDGES[-1], _RIDGES[-1]
    splits = _splits(views, count)
    n_pairs = min(n_components or _PAIRS_JUDGED, *(min(split.cross.shape) for split in splits))

    @cache
    def merit(ridge: tuple[float, float]) -> float:
        correlations = _pooled_correlations(splits, ridge, n_pairs)
        # Squaring keeps pairs of mere noise from steering the choice.
        return float(correlations @ np.abs(correlations))

    def strongest_good(candidates: list[tuple[float, float]]) -> tuple[float, float]:
        best = max(map(merit, candidates))
        return [ridge for ridge in candidates if merit(ridge) >= best - _TIE * abs(best)][-1]

    chosen = strongest_good([(ridge, ridge) for ridge in _RIDGES])
    chosen = strongest_good([(ridge, chosen[1]) for ridge in _RIDGES])
    return strongest_good([(chosen[0], ridge) for ridge in _RIDGES])


def held_out_correlations(
    views: WhitenedViews, count: int, ridge: tuple[float, float], n_pairs: int
) -> Array:
    """Each pair's correlation on held-out rows, (n_pairs,); NaN for one that a fold lacks."""
    correlations = np.full(n_pairs, np.nan)
    if count > _FOLDS:
        splits = _splits(views, count)
        found = min(n_pairs, *(min(split.cross.shape) for split in splits))
        correlations[:found] = _pooled_correlations(splits, ridge, found)
    return correlations


def _splits(views: WhitenedViews, count: int) -> list["_Split"]:
    factor, generator = _joint_factor(views, count - 1), np.random.default_rng(0)
    splits = []
    for _ in range(min(5, -(-_HELD_OUT_ROWS // count))):
        folds = _folds(factor, count - 1, generator)
        splits += [_Split(folds, held_out, len(views.cross)) for held_out in range(_FOLDS)]
    return splits


def _pooled_correlations(splits: list["_Split"], ridge: tuple[float, float], n_pairs: int) -> Array:
    cross, x, y = np.sum([split.held_out_moments(ridge, n_pairs) for split in splits], axis=0)
    return cross / np.sqrt(np.maximum(x * y, 1e-300))


def _joint_factor(views: WhitenedViews, freedom: int) -> Array:
    """Rows whose products make the covariance of both views' principal components."""
    signs = np.concatenate([fixed_signs(view.axes.T) for view in (views.x, views.y)])
    x, y = np.diag(views.x.variances), np.diag(views.y.variances)
    joint = np.block([[x, views.cross], [views.cross.conj().T, y]]) * np.outer(signs.conj(), signs)
    values, vectors = eigh(joint, driver="evd")
    values, vectors = values[-freedom:], vectors[:, -freedom:].conj().T
    return (np.sqrt(np.maximum(values, 0)) * fixed_signs(vectors))[:, None] * vectors


def _folds(factor: Array, freedom: int, generator: np.random.Generator) -> list[Array]:
    """For each fold, rows whose products are its share of the covariance."""
    rank, blocks = len(factor), []
    for fold in range(_FOLDS):
        size = (freedom + fold) // _FOLDS
        # Bartlett's triangle stands for `size` Gaussian rows, in no more than `rank` of them.
        block = np.triu(generator.standard_normal((min(size, rank), rank)))
        np.fill_diagonal(block, np.sqrt(generator.chisquare(size - np.arange(len(block)))))
        blocks.append(block if size > rank else generator.standard_normal((size, rank)))
    rows = np.linalg.qr(np.vstack(blocks))[0] @ factor
    return np.split(rows, np.cumsum([len(block) for block in blocks[:-1]]))


class _Split:
    """All folds but one, and that one, along the principal axes of the former."""

    def __init__(self, folds: list[Array], held_out: int, x_width: int) -> None:
        rows = np.vstack(folds[:held_out] + folds[held_out + 1 :]) * np.sqrt(1 + 1 / (_FOLDS - 1))
        self.variances, self.tests, scores = [], [], []
        for columns in (slice(x_width), slice(x_width, None)):
            values, axes = eigh(rows[:, columns].conj().T @ rows[:, columns], driver="evd")
            real = values > 1e-12 * values[-1]
            self.variances.append(values[real])
            self.tests.append(folds[held_out][:, columns] @ axes[:, real])
            scores.append(rows[:, columns] @ axes[:, real])
        self.cross = scores[0].conj().T @ scores[1]

    def held_out_moments(self, ridge: tuple[float, float], n_pairs: int) -> Array:
        """(3, n_pairs): each pair's product, and its two squares, summed over the held-out rows."""
        scales = [((1 - r) * v + r) ** -0.5 for v, r in zip(self.variances, ridge, strict=True)]
        left, _, right = leading_singular(self.cross * np.outer(*scales), n_pairs)
        variates = []
        for side, mixtures in enumerate((left, right)):
            weights = scales[side][:, None] * mixtures
            deviations = np.sqrt(self.variances[side] @ np.abs(weights) ** 2)
            variates.append(self.tests[side] @ weights / np.maximum(deviations, 1e-150))
        x, y = variates
        return np.array([np.vecdot(a.T, b.T).real for a, b in ((x, y), (x, x), (y, y))])
