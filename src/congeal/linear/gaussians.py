"""A Gaussian for each class: principal directions, and a floor on the variance of the rest."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from congeal.arrays import Array
from congeal.linear.scatter import Scatter
from congeal.linear.spectrum import leading_eigenpairs
from congeal.linear.summaries import summarise
from congeal.parallel import chunk_slices

_BLOCK_ROWS = 256
_DIRECTIONS_A_BLOCK = 1024
# With one row a class, nothing shows the spread within a class; assume this share of the total.
_ASSUMED_SHARE_WITHIN = 0.5


@dataclass(frozen=True)
class ClassGaussians:
    """The density of each of c classes in d dimensions.

    Attributes
    ----------
    means : (c, d).
    directions : (c, k, d). Orthonormal rows, then rows of 0 where a class has fewer than k.
    variances : (c, k), along those directions; never below the floor.
    floors : (c,), the variance in every other direction. It is pooled over the classes, and higher
        for a class with few rows, whose directions leave more unexplained.
    """

    means: Array
    directions: Array
    variances: Array
    floors: Array

    @classmethod
    def fit(cls, X: Array, class_index: Array, n_directions: int = 50) -> "ClassGaussians":
        """Fit to rows (n, d), whose classes (n,) count from 0 with none missing.

        The arrays are float32 if `X` is, and so is the arithmetic of `log_density`.
        """
        scatters = class_scatters(X, class_index)
        dtype = np.float32 if X.dtype == np.float32 else np.float64
        return cls.from_scatters([scatters[c] for c in range(len(scatters))], n_directions, dtype)

    @classmethod
    def from_scatters(
        cls, scatters: Sequence[Scatter], n_directions: int, dtype: Any = np.float64
    ) -> "ClassGaussians":
        """Fit to the summary of each class."""
        means = np.array([scatter.mean for scatter in scatters])
        freedom = np.array([scatter.count - 1 for scatter in scatters])
        size = int(min(n_directions, means.shape[1], freedom.max()))
        directions = np.zeros((len(means), size, means.shape[1]), dtype)
        sums = np.zeros((len(means), size))
        for index, scatter in enumerate(scatters):
            if kept := min(size, freedom[index]):
                sums[index, :kept], directions[index, :kept] = _leading_axes(scatter, kept)
        totals = np.array([scatter.diagonal().sum() for scatter in scatters])
        floors = _floors(sums, totals, freedom, means, np.finfo(dtype).eps)
        variances = np.maximum(sums / np.maximum(freedom, 1)[:, None], floors[:, None])
        return cls(means.astype(dtype), directions, variances.astype(dtype), floors.astype(dtype))

    def log_density(self, X: Array) -> Array:
        """The log-density of each row of `X`, (n, d), under each class: (n, c)."""
        classes, size, width = self.directions.shape
        centre = self.means.mean(axis=0)
        X, means = np.subtract(X, centre, dtype=centre.dtype), self.means - centre
        distances = X @ (-2 * means.T)
        distances += np.vecdot(X, X)[:, None]
        distances += np.vecdot(means, means)
        # Each direction takes back the part of the squared distance that its variance explains.
        gains = np.sqrt(1 - self.floors[:, None] / self.variances)
        X = np.column_stack([X, np.ones(len(X), X.dtype)])
        for group in chunk_slices(classes if size else 0, 1 + _DIRECTIONS_A_BLOCK // (size or 1)):
            axes = self.directions[group] * gains[group, :, None]
            weights = np.dstack([axes, -axes @ means[group, :, None]]).reshape(-1, width + 1)
            for part in chunk_slices(len(X), _BLOCK_ROWS):
                along = (X[part] @ weights.T).reshape(-1, len(axes), size)
                distances[part, group] -= np.einsum("nck,nck->nc", along, along)
        volumes = np.log(2 * np.pi * self.variances).sum(axis=1)
        volumes += (width - size) * np.log(2 * np.pi * self.floors)
        distances *= -0.5 / self.floors
        distances -= 0.5 * volumes
        return distances


def class_scatters(X: Array, labels: Array) -> dict[Any, Scatter]:
    """The summary of the rows of `X`, (n, d), that bear each label."""
    classes, index, counts = np.unique(labels, return_inverse=True, return_counts=True)
    members = np.split(np.argsort(index, kind="stable"), counts.cumsum()[:-1])
    return {
        label: summarise(X[rows], arithmetic="root" if len(rows) < X.shape[1] else "double")
        for label, rows in zip(classes.tolist(), members, strict=True)
    }


def _leading_axes(scatter: Scatter, count: int) -> tuple[Array, Array]:
    if scatter.squares is not None or len(scatter.root) >= scatter.width:
        return leading_eigenpairs(scatter.matrix(), count, count)[:2]
    sums, mixtures, _ = leading_eigenpairs(scatter.root @ scatter.root.T, count, count)
    scales = np.where(sums > 1e-12 * sums[0], sums, np.inf) ** -0.5
    return sums, (mixtures * scales[:, None]) @ scatter.root


def _floors(sums: Array, totals: Array, freedom: Array, means: Array, epsilon: float) -> Array:
    """The variance that a new row shows off its class's directions, for each dimension there.

    A class's own rows leave nothing beyond their own span. So the scatter is measured beyond half
    of that span, in every class that has any, and divided by its degrees of freedom.
    """
    width = means.shape[1]
    between = means.var(axis=0).mean()
    beyond = totals[:, None] - np.pad(sums.cumsum(axis=1), ((0, 0), (1, 0)))
    levels = np.minimum(freedom // 2, min(sums.shape[1], width - 1))
    within = totals.sum() / (width * max(freedom.sum(), 1))
    if within <= epsilon * between or within == 0:
        return np.full(len(means), _ASSUMED_SHARE_WITHIN * between or 1.0)
    floors = np.empty(len(means))
    for level in np.unique(levels):
        pool = freedom > level
        degrees = (freedom[pool] - level).sum() * (width - level)
        floors[levels == level] = beyond[pool, level].sum() / degrees
    # Below this, rounding in `log_density` would outweigh the distances that it measures.
    return np.maximum(floors, 1e3 * epsilon * width * (within + between))
