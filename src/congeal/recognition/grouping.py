"""Divide points into groups of any number and any sizes.

Neither of two kinds of evidence is enough alone. The neighbour graph follows a handwritten symbol
through all its styles, but it also joins a rare symbol to whatever is nearest. Distances show that
a rare symbol is far from the rest, but cannot find the border between two broad groups. So the
graph makes pure pieces, and pieces merge where their means are close for their spread.

Distances are squared throughout, between descriptors of unit length.
"""

import numpy as np
from scipy import sparse

from congeal.arrays import Array
from congeal.parallel import map_chunks
from congeal.recognition.graph import neighbours

_SHARPNESS = 2.7
_LONGEST_RADIUS = 3.5  # Times the usual distance to a nearest neighbour.
_LEAST_RADIUS = 0.01
_UNLIKE = 0.25  # Even in handwriting, most glyphs lie nearer than this to another of their symbol.
_USUAL_IN_PRINT = 0.02
_SELF_WEIGHT = 0.1  # A point whose edges weigh less than this stays on its own.

_LEAK = 0.4  # The share of a small piece's weight that must lead out of it for it to merge.
_LEAK_DECAY = 0.6  # The power of a piece's size by which that share falls.
_VOTE_STEPS = 3

_SAME_SHAPE = 0.012  # Resampling alone moves a glyph this far.
_STRAY = 0.1  # How much farther a single glyph may lie from its group, by a flaw of its own.
_STRAY_SPREADS = 0.7
_NEAR_SPREADS = 0.3  # Means this many spreads apart are one symbol's.
_STYLE_SPREADS = 1.5  # And this many more, if the graph joins them and one is large.
_JOINED = 0.015
_LARGE = (25, 100)
_WIDEST = 0.3  # Of the whole collection's spread.


def find_groups(points: Array, n_groups: int | None, n_jobs: int | None) -> Array:
    """The group of each of (n, d) float32 points, from 0. `n_groups`, if given, is at most n."""
    weights = _graph(points, n_jobs)
    fewest = n_groups or 1
    group = _vote(weights, _pieces(weights, fewest), fewest)
    group = _merge_by_means(points, weights, group, n_groups, n_jobs)
    return _vote(weights, group, fewest)


def distances_to_means(points: Array, group: Array) -> tuple[Array, Array]:
    """Each group's mean, and each point's squared distance from its own."""
    means = (_membership(group).T @ points) / np.bincount(group).astype(np.float32)[:, None]
    return means, _gaps(points, np.arange(len(points)), means, group)


def usual_repeat_distance(distances: Array) -> float | None:
    """How far a glyph usually is from its nearest, given the distances that `neighbours` finds.

    None if most symbols seem to occur once: the nearest is then another symbol, and sets no scale.
    """
    usual = float(np.median(distances[:, :2][:, -1]))
    return usual if usual < _UNLIKE else None


def _graph(points: Array, n_jobs: int | None) -> sparse.csr_array:
    """Unlike a graph for spreading labels, this leaves a point far from all others unattached."""
    distances, nearest = neighbours(points, n_jobs)
    count, width = nearest.shape
    usual = usual_repeat_distance(distances)
    usual = _USUAL_IN_PRINT if usual is None else usual
    radius = np.minimum(distances[:, -1:], _LONGEST_RADIUS * usual) + np.float32(_LEAST_RADIUS)
    weights = np.exp(-_SHARPNESS * distances / radius) * (nearest != np.arange(count)[:, None])
    weights[weights < 1e-6] = 0
    starts = np.arange(count + 1) * width
    directed = sparse.csr_array((weights.ravel(), nearest.ravel(), starts), (count, count))
    return (directed + directed.T).tocsr()


def _pieces(weights: sparse.csr_array, fewest: int) -> Array:
    """Agglomerate, pairs with the densest edges first, until every piece holds its own weight."""
    group, size = np.arange(weights.shape[0]), np.ones(weights.shape[0])
    volume = weights.sum(axis=1) + _SELF_WEIGHT
    while len(size) > fewest:
        first, second, cut = _edges(weights)
        smaller = np.where(volume[first] < volume[second], first, second)
        # A piece among many fragments of its own symbol gives little to each, and much in all.
        leak = np.sqrt(cut * np.bincount(first, cut, len(size))[smaller]) / volume[smaller]
        leaks = leak > _LEAK * (1 + size[smaller] / 10) ** -_LEAK_DECAY
        if not leaks.any():
            break
        sparseness = volume[first] * volume[second] / cut
        merged = _merged(first[leaks], second[leaks], sparseness[leaks], volume, fewest)
        member = _membership(merged)
        weights = (member.T @ weights @ member).tocsr()
        group, size, volume = merged[group], member.T @ size, member.T @ volume
    return group


def _merge_by_means(
    points: Array, weights: sparse.csr_array, group: Array, n_groups: int | None, n_jobs: int | None
) -> Array:
    """Merge groups that are too close to be two symbols or, to reach `n_groups`, the closest."""
    volume = weights.sum(axis=1) + _SELF_WEIGHT
    whole, widest = distances_to_means(points, np.zeros_like(group))[1].mean(), None
    while group.max() >= (n_groups or 1):
        member, size = _membership(group), np.bincount(group)
        means, gaps = distances_to_means(points, group)
        spread = gaps[np.lexsort((gaps, group))[size.cumsum() - size + size // 2]]
        usual = size @ spread / max(len(group) - len(size), 1) if len(size) < len(group) else 0
        # Without a limit, a group of odds and ends would grow broad enough to swallow any other.
        widest = min(2 * usual, _WIDEST * whole) if widest is None else widest
        scatter = size * np.minimum(spread, widest)

        nearest = neighbours(means, n_jobs)[1]
        first, second = np.repeat(np.arange(len(size)), nearest.shape[1]), nearest.ravel()
        first, second = np.c_[[first, second], [second, first]][:, np.tile(first != second, 2)]
        cut = (member.T @ weights @ member).tocsr()[first, second]
        joined = cut / (member.T @ volume)[[first, second]].min(axis=0)
        sizes = size[[first, second]]
        pooled = (scatter[first] + scatter[second] + widest) / sizes.sum(axis=0)
        excess = _gaps(means, first, means, second) / _allowed_gap(sizes, pooled, joined)

        allowed = excess < 1
        if not allowed.any():
            if n_groups is None:
                break
            # A wrong merge costs less for a small group, and is rarer where the graph joins two.
            excess *= sizes.min(axis=0) ** 0.75 / (joined + _JOINED / 3) ** 0.4
            allowed = excess <= 1.1 * excess.min()
        merged = _merged(first[allowed], second[allowed], excess[allowed], size, n_groups or 1)
        group = merged[group]
    return group


def _allowed_gap(sizes: Array, spread: Array, joined: Array) -> Array:
    """How far apart two groups of one symbol may lie, given their (2, m) sizes."""
    styles = np.interp(sizes.max(axis=0), _LARGE, (0, _STYLE_SPREADS)) * joined / (joined + _JOINED)
    error_of_means = (1 / sizes).sum(axis=0)
    stray = np.minimum((1 / sizes**2).sum(axis=0), 1) * (_STRAY + _STRAY_SPREADS * spread)
    return _SAME_SHAPE + (_NEAR_SPREADS + styles + error_of_means) * spread + stray


def _merged(first: Array, second: Array, cost: Array, size: Array, fewest: int) -> Array:
    """One round of merging along edges listed both ways: the new number of each group.

    Two groups merge if each is the other's cheapest. So that a crowd round one group does not take
    a round each, any group much smaller than its cheapest also joins it, if that one stays put.
    """
    own = np.arange(len(size))
    lowest, partner = np.full(len(size), np.inf), np.full(len(size), len(size))
    np.minimum.at(lowest, first, cost)
    is_best = cost <= lowest[first]
    np.minimum.at(partner, first[is_best], second[is_best])
    partner = np.where(partner < len(size), partner, own)
    is_smaller = (size < size[partner]) | ((size == size[partner]) & (own > partner))
    moves = is_smaller & ((partner[partner] == own) | (4 * size <= size[partner]))
    if not moves.any():  # Rounding may leave the two directions of an edge a little different.
        moves = own == lowest.argmin()
    moving = np.flatnonzero(moves & ~moves[partner])
    moving = moving[np.argsort(lowest[moving], kind="stable")[: len(size) - fewest]]
    own[moving] = partner[moving]
    return np.unique(own, return_inverse=True)[1]


def _vote(weights: sparse.csr_array, group: Array, fewest: int) -> Array:
    """Move each point to the group in which a short walk from it most often ends."""
    walk = weights + _SELF_WEIGHT * sparse.eye_array(len(group), dtype=np.float32)
    walk = (sparse.diags_array(1 / walk.sum(axis=1)) @ walk).tocsr()
    for _ in range(3):
        votes = _membership(group)
        for _ in range(_VOTE_STEPS):
            votes = walk @ votes
            votes.data[votes.data < 0.005] = 0
            votes.eliminate_zeros()
        top = np.repeat(votes.max(axis=1).toarray(), np.diff(votes.indptr))
        rows, columns = votes.tocoo().coords
        chosen = group.copy()
        chosen[rows[votes.data == top]] = columns[votes.data == top]
        while len(kept := np.unique(chosen)) < fewest:
            emptied = np.setdiff1d(group, kept)[: fewest - len(kept)]
            chosen = np.where(np.isin(group, emptied), group, chosen)
        group = np.searchsorted(kept, chosen)
    return group


def _membership(group: Array) -> sparse.csr_array:
    """(points, groups), 1 where a point is in a group."""
    return sparse.csr_array((np.ones(len(group), np.float32), group, np.arange(len(group) + 1)))


def _edges(weights: sparse.csr_array) -> tuple[Array, Array, Array]:
    edges = weights.tocoo()
    between = edges.row != edges.col
    return edges.row[between], edges.col[between], edges.data[between].astype(float)


def _gaps(these: Array, rows: Array, those: Array, other_rows: Array) -> Array:
    """The squared distance from `these[rows]` to `those[other_rows]`, without copying either."""

    def gaps(chunk: slice) -> Array:
        offsets = these[rows[chunk]] - those[other_rows[chunk]]
        return np.vecdot(offsets, offsets)

    return np.concatenate(map_chunks(gaps, len(rows), 2048, 1))
