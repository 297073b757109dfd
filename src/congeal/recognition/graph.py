"""The graph that joins each glyph of a collection to those most like it."""

from typing import Any

import numpy as np
from scipy import sparse

from congeal.arrays import Array
from congeal.parallel import map_chunks

NEIGHBOURS = 10
EXACT_UP_TO = 12_000
MOST_HUBS = 100_000
COPY_DISTANCE = 0.02  # Squared. Two scans of one glyph are nearer; two hands seldom are.
# How fast an edge's weight falls with its length, at 10 and at 100 hubs a class. Among few, the far
# neighbours are of other classes. Among many, they are what joins a rare style to its class.
SHARPNESS = (4.0, 2.0)
_COPIES_BORNE = 0.12  # Fewer are not worth another search.
_CELL_SIZE = 256
_CELLS_SEARCHED = 10


class NeighbourGraph:
    """A graph of nearest neighbours over (n, d) float32 points.

    Only hubs serve as neighbours: one of each set of near copies, and a sample of a very large
    collection. Copies add no knowledge, and would be each other's only neighbours. Points whose
    `guesses` differ, as o and O do by size alone, are never copies.

    Attributes
    ----------
    hubs : (m,). Those points, in order. Among them the graph is symmetric.
    weights : (n, n) sparse. Each point gives its k nearest hubs the weight exp(-s d^2 / d_k^2).
    radius : (n,). The squared distance d_k^2.
    """

    def __init__(self, points: Array, guesses: Array, n_jobs: int | None = None) -> None:
        count = len(points)
        self._n_jobs = n_jobs
        self.hubs = np.sort(np.random.default_rng(0).permutation(count)[:MOST_HUBS])
        distances, nearest = self._thin(points, guesses)
        if len(self.hubs) < count:
            distances, nearest = self.nearest(points, NEIGHBOURS + 1)
        self.radius = distances[:, -1].copy()
        hubs_a_class = len(self.hubs) / len(np.unique(guesses))
        self._sharpness = np.float32(np.interp(np.log10(hubs_a_class), (1, 2), SHARPNESS))
        weights = self.edge_weights(distances, distances[:, -1:]) * (
            nearest != np.arange(count)[:, None]
        )
        starts = np.arange(count + 1, dtype=np.int32) * nearest.shape[1]
        directed = sparse.csr_array((weights.ravel(), nearest.ravel(), starts), (count, count))
        is_hub = sparse.diags_array(np.bincount(self.hubs, minlength=count).astype(np.float32))
        self.weights = (directed + (is_hub @ directed).T).tocsr()

    def nearest(self, points: Array, count: int = NEIGHBOURS) -> tuple[Array, Array]:
        """The squared distances to any points' nearest hubs, rising, and those hubs."""
        distances, nearest = _search(self._index, points, count, self._n_jobs)
        return distances, self.hubs.astype(np.int32)[nearest]

    def edge_weights(self, distances: Array, radius: Array) -> Array:
        """The weights of edges of these squared lengths, from points of this squared radius."""
        return np.exp(-self._sharpness * distances / (radius + np.float32(1e-5)))

    def _thin(self, points: Array, guesses: Array) -> tuple[Array, Array]:
        """Drop hubs that copy an earlier one, until few do. Returns the last hubs' neighbours."""
        while True:
            chosen, guessed = points[self.hubs], guesses[self.hubs]
            self._index = _build_index(chosen, self._n_jobs)
            distances, nearest = _search(self._index, chosen, NEIGHBOURS + 1, self._n_jobs)
            is_earlier = nearest < np.arange(len(chosen))[:, None]
            is_same = (distances < COPY_DISTANCE) & (guessed[nearest] == guessed[:, None])
            is_copy = (is_earlier & is_same).any(axis=1)
            if is_copy.mean() <= _COPIES_BORNE:
                return distances, nearest
            self.hubs = self.hubs[~is_copy]


def neighbours(points: Array, n_jobs: int | None = None) -> tuple[Array, Array]:
    """Squared distances to each point's nearest, itself included, and those points, (n, k + 1)."""
    return _search(_build_index(points, n_jobs), points, NEIGHBOURS + 1, n_jobs)


def _faiss() -> Any:
    """FAISS, held to the calling thread: its own threads would not survive a fork."""
    import faiss

    faiss.omp_set_num_threads(1)
    return faiss


def _build_index(points: Array, n_jobs: int | None) -> Any:
    faiss = _faiss()
    count, width = points.shape
    index = faiss.IndexFlatL2(width)
    if count > EXACT_UP_TO:
        # Cells of a fixed size keep the work for each point level as the collection grows.
        index = faiss.IndexIVFFlat(index, width, count // _CELL_SIZE)
        index.cp.niter, index.cp.min_points_per_centroid = 4, 1
        index.cp.max_points_per_centroid, index.nprobe = 16, _CELLS_SEARCHED
        index.train(points)
        cells = _cells(index, points, n_jobs)
        index.add_core(count, faiss.swig_ptr(points), None, faiss.swig_ptr(cells))
    else:
        index.add(points)
    return index


def _cells(index: Any, points: Array, n_jobs: int | None) -> Array:
    """The cell of an approximate index that each point falls in."""

    def assign(rows: slice) -> Array:
        _faiss()
        return index.quantizer.assign(points[rows], 1)[:, 0]

    return np.concatenate(map_chunks(assign, len(points), 4096, n_jobs))


def _search(index: Any, points: Array, count: int, n_jobs: int | None) -> tuple[Array, Array]:
    """Each point's nearest. Taken cell by cell, the points that are searched stay in the cache."""
    order = np.arange(len(points))
    if hasattr(index, "quantizer"):
        order = np.argsort(_cells(index, points, n_jobs), kind="stable")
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
