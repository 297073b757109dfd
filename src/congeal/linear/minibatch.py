"""CCA by stochastic gradient descent, for more columns than a covariance can hold.

With A = [[0, Cxy], [Cyx, 0]] and B = blockdiag(Cxx, Cyy), the minima of -2 tr(W'AW) + |W'BW|^2
span the leading canonical pairs. A small exact CCA within that span then finds the pairs.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.linalg import eigvalsh

from congeal.arrays import Array
from congeal.linear.blocks import centred_blocks, column_moments, dense, project
from congeal.linear.canonical import (
    CanonicalPairs,
    WhitenedViews,
    standardising_scales,
)
from congeal.linear.ridge import choose_ridge
from congeal.linear.spectrum import fixed_signs, leading_eigenpairs
from congeal.linear.summaries import summarise

_BATCH_ROWS = 256
_LEAST_BATCHES_AN_EPOCH = 40
_SAMPLE_ROWS = 1024
_MOST_SAMPLE_VALUES = 1 << 26
_SPARE_PAIRS = 4  # So that the last pair wanted need not be well apart from the next.
_STEP = 0.3
_MOMENTUM = 0.8
_STEP_CUTS = 3


@dataclass(frozen=True)
class Descent:
    """What the solver found and did. `objective` has one value an epoch."""

    pairs: CanonicalPairs
    objective: Array
    converged: bool


class _View:
    """One view's rows, standardised on demand."""

    def __init__(self, rows: Any, name: str) -> None:
        self.rows, self.count = rows, rows.shape[0]
        self.mean, squares = column_moments(rows)
        self.scales = standardising_scales(self.mean, squares / (self.count - 1), name)
        self.n_varying = int(np.count_nonzero(self.scales))

    def leverages(self) -> Array:
        """Each row's squared length, as a multiple of the usual one."""
        blocks = centred_blocks(self.rows, self.mean, np.float64)
        return np.concatenate([b**2 @ self.scales**2 for _, b in blocks]) / self.n_varying

    def batch(self, index: Array) -> Array:
        """Standardised rows, in float32."""
        rows = dense(self.rows[index])
        # Narrow types are centred in float32, which is as fine as their own values.
        mean = self.mean.astype(np.result_type(rows, np.float32))
        block = (rows - mean).astype(np.float32, copy=False)
        block *= self.scales.astype(np.float32)
        return block

    def structure(self, weights: Array) -> Array:
        """Each column's correlation with the variates of unit variance that `weights` make."""
        blocks = centred_blocks(self.rows, self.mean, np.float64)
        products = sum(block.T @ (block @ weights) for _, block in blocks)
        return self.scales[:, None] * products / (self.count - 1)


class _Preconditioner:
    """Divides by a sample's variance along its strongest directions, and the least elsewhere."""

    def __init__(self, sample: Array, ridge: float) -> None:
        gram = (sample @ sample.T).astype(float)
        sums, mixtures, _ = leading_eigenpairs(gram, len(sample) // 4, len(sample))
        # Directions hardly stronger than the last are not worth their cost in every step.
        real = slice(1 + np.count_nonzero(sums > max(1.5 * sums[-1], 1e-4 * sums[0])))
        sums = np.maximum(sums, 1e-4 * sums[0])
        self.axes = (mixtures[real] / np.sqrt(sums[real])[:, None]).astype(np.float32) @ sample
        self.levels = ((1 - ridge) * sums[real] / len(sample) + ridge).astype(np.float32)

    def __call__(self, gradient: Array) -> Array:
        along = (1 / self.levels - 1 / self.levels[-1])[:, None] * (self.axes @ gradient)
        return gradient / self.levels[-1] + self.axes.T @ along

    def safe_step(self, batch: Array) -> float:
        """A step that the strongest direction of a fresh batch would not overshoot."""
        largest = np.linalg.eigvalsh(batch @ self(batch.T))[-1] / len(batch)
        return _STEP / (1 + float(largest))


class MinibatchSolver:
    """Two views, (n, p) and (n, q), read a few rows at a time.

    Rows are drawn in proportion to their leverage and scaled down to match, so that a rare, extreme
    value is met often and gently rather than throwing the weights far off once an epoch.
    """

    def __init__(self, x_rows: Any, y_rows: Any, seed: int | None) -> None:
        self.views = _View(x_rows, "X"), _View(y_rows, "Y")
        self.count = x_rows.shape[0]
        self.ranks = tuple(min(view.n_varying, self.count - 1) for view in self.views)
        self._generator = np.random.default_rng(seed)
        leverages = 1 + sum(view.leverages() for view in self.views)
        self._chances = leverages / np.sum(leverages)
        width = x_rows.shape[1] + y_rows.shape[1]
        self._sample_rows = min(_SAMPLE_ROWS, max(64, _MOST_SAMPLE_VALUES // width))

    def choose_ridge(self, n_components: int) -> tuple[float, float]:
        """The best ridge for a sample of the rows, with its odds scaled down to all of them."""
        size = min(self.count, self._sample_rows)
        index = self._generator.choice(self.count, size, replace=False)
        scatter = summarise(*(view.rows[index] for view in self.views), arithmetic="root")
        x, y = choose_ridge(WhitenedViews.of(scatter, len(self.views[0].mean)), size, n_components)
        return x / (x + (1 - x) * self.count / size), y / (y + (1 - y) * self.count / size)

    def solve(
        self, n_components: int, ridge: tuple[float, float], max_epochs: int, tolerance: float
    ) -> Descent:
        """Cut the step whenever an epoch gains less than `tolerance`; stop after a few cuts."""
        sample, trial = (self._batch(self._draw(n)) for n in (self._sample_rows, _BATCH_ROWS))
        preconditioners = list(map(_Preconditioner, sample, ridge))
        steps = list(map(_Preconditioner.safe_step, preconditioners, trial))
        weights = [_start(v, n_components + _SPARE_PAIRS, self._generator) for v in self.views]
        velocities = [np.zeros_like(w) for w in weights]
        n_batches = max(_LEAST_BATCHES_AN_EPOCH, self.count // _BATCH_ROWS)
        history: list[float] = []
        cuts = 0
        while len(history) < max_epochs and cuts <= _STEP_CUTS:
            quotient = np.zeros((2, *[weights[0].shape[1]] * 2))
            for index in self._draw(n_batches * _BATCH_ROWS).reshape(n_batches, -1):
                terms, gradients = _gradients(self._batch(index), weights, ridge)
                quotient += terms
                for side, precondition in enumerate(preconditioners):
                    velocities[side] *= _MOMENTUM
                    velocities[side] += precondition(gradients[side])
                    weights[side] -= steps[side] / 3**cuts * velocities[side]
            history.append(_least_loss(quotient[0], quotient[1], n_components))
            cuts += len(history) > 2 and history[-2] - history[-1] < tolerance * abs(history[-1])
        pairs = _exact_within(self.views, weights, n_components, ridge)
        pairs = replace(pairs, x_rank=self.ranks[0], y_rank=self.ranks[1])
        return Descent(pairs, np.array(history), cuts > _STEP_CUTS)

    def _draw(self, size: int) -> Array:
        """Row numbers at even steps through the chances, so that epochs differ little."""
        marks = (np.arange(size) + self._generator.random()) / size
        index = np.searchsorted(self._chances.cumsum()[:-1], marks)
        return self._generator.permutation(index)

    def _batch(self, index: Array) -> list[Array]:
        scales = ((self.count * self._chances[index, None]) ** -0.5).astype(np.float32)
        return [view.batch(index) * scales for view in self.views]


def _start(view: _View, size: int, generator: np.random.Generator) -> Array:
    weights = generator.standard_normal((len(view.mean), size), np.float32)
    weights[view.scales == 0] = 0
    # Small, since whatever starts in a direction of little variance is very slow to leave.
    return weights * np.float32(0.01 / np.sqrt(view.n_varying))


def _gradients(
    blocks: list[Array], weights: list[Array], ridge: tuple[float, float]
) -> tuple[Array, list[Array]]:
    """W'AW with W'BW, and each side's gradient, whose two factors of B use different rows."""
    count, size = len(blocks[0]), weights[0].shape[1]
    variates = [(b @ w).reshape(2, -1, size) for b, w in zip(blocks, weights, strict=True)]
    spreads: Any = sum(
        (1 - r) * 2 / count * z.mT @ z + r * w.T @ w
        for z, w, r in zip(variates, weights, ridge, strict=True)
    )
    cross = (variates[0].mT @ variates[1]).sum(axis=0) / count
    # A ridge lets W'BW grow past 1, and the curvature grows with it.
    damping = max(1.0, float(np.linalg.eigvalsh(spreads.mean(axis=0))[-1]))
    gradients = []
    for side, r in enumerate(ridge):
        error = (1 - r) * variates[side] @ spreads[::-1] - variates[1 - side]
        gradient = blocks[side].T @ error.reshape(count, size) / count
        gradients.append((gradient + r * weights[side] @ spreads.mean(axis=0)) / damping)
    return np.stack([cross + cross.T, spreads.mean(axis=0)]), gradients


def _least_loss(between: Array, within: Array, n_components: int) -> float:
    """The loss of the best `n_components` pairs in the span, so that spare ones do not count."""
    within = within + 1e-6 * within.trace() * np.eye(len(within))
    return -float((eigvalsh(between, within)[-n_components:].clip(0) ** 2).sum())


def _exact_within(
    views: tuple[_View, _View],
    weights: list[Array],
    n_components: int,
    ridge: tuple[float, float],
) -> CanonicalPairs:
    x, y = views
    # An orthonormal basis leaves the ridge meaning what it meant for the columns.
    bases = [
        view.scales[:, None] * np.linalg.qr(w.astype(float))[0]
        for view, w in zip(views, weights, strict=True)
    ]
    scatter = summarise(project(x.rows, x.mean, bases[0]), project(y.rows, y.mean, bases[1]))
    small = WhitenedViews.of(scatter, bases[0].shape[1], standardise=False)
    pairs = small.pairs(n_components, ridge)
    x_weights, y_weights = bases[0] @ pairs.x_weights, bases[1] @ pairs.y_weights
    x_structure = x.structure(x_weights)
    signs = fixed_signs(x_structure.T)
    return replace(
        pairs,
        x_weights=x_weights * signs,
        y_weights=y_weights * signs,
        x_structure=x_structure * signs,
        y_structure=y.structure(y_weights) * signs,
        x_mean=x.mean,
        y_mean=y.mean,
    )
