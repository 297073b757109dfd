"""The graph that joins each glyph of a collection to those most like it."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from congeal.arrays import Array
from congeal.linear import PCA
from congeal.parallel import map_chunks

NEIGHBOURS = 10
DIMENSIONS = 128
EXACT_UP_TO = 20_000
SHARPNESS = 4.0
_CELL_SIZE = 256
_CELLS_SEARCHED = 10


@dataclass(frozen=True)
class Projection:
    """The leading principal axes of a sample of descriptors, in which neighbours are sought."""

    axes: Array | None
    scale: Array | None = None

    @classmethod
    def fit(cls, sample: Array, scale: Array | None = None) -> "Projection":
        """Fit to columns times `scale`. A small sample means that descriptors can be kept whole."""
        if len(sample) < 8 * DIMENSIONS or sample.shape[1] <= DIMENSIONS:
            return cls(None, scale)
        factors = 1 if scale is None else scale
        axes = PCA(DIMENSIONS).fit(sample * factors).components_ * factors
        return cls(np.ascontiguousarray(axes.T, np.float32))

    def __call__(self, descriptors: Array) -> Array:
        descriptors = descriptors.astype(np.float32, copy=False)
        if self.axes is not None:
            return descriptors @ self.axes
        return descriptors if self.scale is None else descriptors * self.scale


class NeighbourGraph:
    """A symmetric graph of nearest neighbours over (n, d) float32 points.

    Attributes
    ----------
    weights : (n, n) sparse. Each point gives its k nearest the weight exp(-4 d^2 / d_k^2).
    radius : (n,). The squared distance d_k^2.
    """

    def __init__(self, points: Array, n_jobs: int | None = None) -> None:
        count = len(points)
        self._n_jobs = n_jobs
        self._index, order = _build_index(points, n_jobs)
        distances, nearest = _search(self._index, points, order, NEIGHBOURS + 1, n_jobs)
        self.radius = distances[:, -1].copy()
        weights = edge_weights(distances) * (nearest != np.arange(count)[:, None])
        starts = np.arange(count + 1, dtype=np.int32) * nearest.shape[1]
        directed = sparse.csr_array((weights.ravel(), nearest.ravel(), starts), (count, count))
        self.weights = (directed + directed.T).tocsr()

    def nearest(self, points: Array) -> tuple[Array, Array]:
        """The squared distances to other points' nearest nodes, rising, and those nodes."""
        return _search(self._index, points, np.arange(len(points)), NEIGHBOURS, self._n_jobs)


def neighbours(points: Array, n_jobs: int | None = None) -> tuple[Array, Array]:
    """Squared distances to each point's nearest, itself included, and those points, (n, k + 1)."""
    index, order = _build_index(points, n_jobs)
    return _search(index, points, order, NEIGHBOURS + 1, n_jobs)


def edge_weights(distances: Array) -> Array:
    """Weights for rows of rising squared distances, each scaled by its own last."""
    return np.exp(-SHARPNESS * distances / (distances[:, -1:] + np.float32(1e-5)))


def _faiss() -> Any:
    """FAISS, held to the calling thread: its own threads would not survive a fork."""
    import faiss

    faiss.omp_set_num_threads(1)
    return faiss


def _build_index(points: Array, n_jobs: int | None) -> tuple[Any, Array]:
    """An index of the points, and an order in which searching them stays in the cache."""
    faiss = _faiss()
    count, width = points.shape
    flat = faiss.IndexFlatL2(width)
    if count <= EXACT_UP_TO:
        flat.add(points)
        return flat, np.arange(count)
    # Cells of a fixed size keep the work for each point level as the collection grows.
    index = faiss.IndexIVFFlat(flat, width, count // _CELL_SIZE)
    index.cp.niter, index.cp.min_points_per_centroid, index.cp.max_points_per_centroid = 4, 1, 16
    index.nprobe = _CELLS_SEARCHED
    index.train(points)

    def assign(rows: slice) -> Array:
        _faiss()
        return flat.assign(points[rows], 1)[:, 0]

    cells = np.concatenate(map_chunks(assign, count, 4096, n_jobs))
    index.add_core(count, faiss.swig_ptr(points), None, faiss.swig_ptr(cells))
    return index, np.argsort(cells, kind="stable")


def _search(
    index: Any, points: Array, order: Array, count: int, n_jobs: int | None
) -> tuple[Array, Array]:
    """Each point's nearest, with the points taken in the given order."""
    count = min(count, index.ntotal)
    distances = np.empty((len(points), count), np.float32)
    nearest = np.empty((len(points), count), np.int32)

    def search(chunk: slice) -> None:
        _faiss()
        rows = order[chunk]
        gaps, found = index.search(points[rows], count)
        # An approximate search may come up short; the first neighbour then stands in.
        distances[rows] = np.where(found < 0, gaps[:, :1], gaps).clip(0, 4)
        nearest[rows] = np.where(found < 0, found[:, :1].clip(0), found)

    map_chunks(search, len(order), 1024, n_jobs, "Finding neighbours")
    return distances, nearest
