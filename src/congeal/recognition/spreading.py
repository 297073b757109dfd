"""Let the images of a collection help each other, by passing evidence along their graph.

Three kinds of evidence add up for each of an image's candidate classes: its own match; the mass
that diffuses to it from the class's examples; and the current beliefs of the images around it,
gathered over shorter and shorter distances. Distances shrink with the size of the collection, so
that a small one falls back on the images' own matches.
"""

from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.special import softmax

from congeal.arrays import Array
from congeal.jit import kernel
from congeal.parallel import map_chunks

REACH_STEPS = 100
REACH_WEIGHT = 3.0
REACH_FLOOR = 0.05
CROWDING = 0.75  # How far a class's mass is scaled to be level, however few images share it.
BELIEF_STEPS = (24, 16, 8, 4, 2, 1)
BELIEF_WEIGHT = 6.0
HALF = 5
BALANCE = 0.5  # The power of its size by which a class's votes are divided.


@dataclass(frozen=True)
class Spread:
    """For each image and candidate, (n, k): the total evidence, and two of its parts."""

    evidence: Array
    reach: Array
    votes: Array


class Walk:
    """A random walk on a graph whose nodes each carry values for their own candidate classes.

    Keeping only candidates makes a step cost the same for 10 classes or 1,000.
    """

    def __init__(self, weights: sparse.csr_array, classes: Array, n_jobs: int | None) -> None:
        self.weights, self.classes, self._n_jobs = weights, classes, n_jobs
        self.degree = weights.sum(axis=1)[:, None] + np.float32(1e-6)
        self._class_count = int(classes.max()) + 1
        self.images_a_class = len(classes) / self._class_count

    def step(self, values: Array) -> Array:
        """Each node's weighted mean of its neighbours' values."""
        graph, result = self.weights, np.empty_like(values)

        def gather(rows: slice) -> None:
            starts = graph.indptr[rows.start : rows.stop + 1]
            edges = (starts, graph.indices, graph.data)
            _gather(*edges, self.classes, self._class_count, values, rows.start, result)

        map_chunks(gather, len(values), 1 << 14, self._n_jobs)
        return result

    def by_class(self, values: Array) -> Array:
        """The total of each class's values, laid out again by candidate."""
        return np.bincount(self.classes.ravel(), values.ravel()).astype(np.float32)[self.classes]


def spread(walk: Walk, own: Array, sources: Array, pull: Array) -> Spread:
    """Combine the evidence. All arrays are (n, k).

    `own` holds each image's log-probabilities, `sources` the examples' mass, and `pull` the weight
    that each class's nearest example would have as the image's neighbour. A rare symbol's example
    is nearer than any other image, and so outvotes them.
    """
    size = walk.images_a_class
    reach = _reach(walk, sources, int(np.clip(size / 4, 2, REACH_STEPS)))
    weight = REACH_WEIGHT * min(1, float(np.log1p(size / 10) / np.log(11)))
    evidence = fixed = own + weight * np.log(reach + np.float32(REACH_FLOOR))
    total = walk.degree + pull.sum(axis=1, keepdims=True)
    from_neighbours, from_examples = walk.degree / total, pull / total
    for longest in BELIEF_STEPS:
        belief = softmax(evidence, axis=1)
        votes = first = from_neighbours * walk.step(belief) + from_examples
        steps = int(min(longest, size / 8))
        for _ in range(steps):
            votes = (steps * (from_neighbours * walk.step(votes) + from_examples) + first) / (
                steps + 1
            )
        votes = votes / (walk.by_class(belief) + 1) ** BALANCE
        votes /= votes.sum(axis=1, keepdims=True) + np.float32(1e-12)
        evidence = fixed + BELIEF_WEIGHT * size / (size + HALF) * np.log(votes + np.float32(0.01))
    return Spread(evidence, reach, votes)


def _reach(walk: Walk, sources: Array, steps: int) -> Array:
    """The density of walkers who set out from each class's examples, with a mean of 1."""
    density = start = sources / walk.degree
    for _ in range(steps):
        density = walk.step(density)
        density += start
    mass = density * walk.degree
    typical = walk.by_class(mass * density) / (walk.by_class(mass) + np.float32(1e-20))
    density /= typical**CROWDING + np.float32(1e-20)
    return density / (density.sum(axis=1).mean() + np.float32(1e-20))


@kernel
def _gather(
    starts: Array,
    neighbours: Array,
    weights: Array,
    classes: Array,
    class_count: int,
    values: Array,
    first: int,
    result: Array,
) -> None:
    """Candidates are in rising order, so when every class is one they line up between nodes."""
    width = values.shape[1]
    slots = np.full(class_count, width, np.uint32)
    totals = np.empty(width + 1, np.float32)
    for row in range(len(starts) - 1):
        node = first + row
        for k in range(width):
            slots[classes[node, k]], totals[k] = k, 0
        degree = np.float32(1e-6)
        for edge in range(np.uint64(starts[row]), np.uint64(starts[row + 1])):
            other, weight = np.uint32(neighbours[edge]), weights[edge]
            degree += weight
            if class_count == width:
                for k in range(width):
                    totals[k] += weight * values[other, k]
            else:
                for k in range(width):
                    totals[slots[np.uint32(classes[other, k])]] += weight * values[other, k]
        for k in range(width):
            slots[classes[node, k]] = width
            # Flushed, because arithmetic on subnormal numbers is very slow.
            result[node, k] = totals[k] / degree if abs(totals[k]) > 1e-20 else 0
