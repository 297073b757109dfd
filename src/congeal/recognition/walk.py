"""A random walk that carries class evidence over a graph."""

import numpy as np
from numpy.polynomial import Chebyshev
from scipy import sparse

from congeal.arrays import Array
from congeal.jit import kernel
from congeal.parallel import map_chunks


class Walk:
    """A random walk on a graph whose nodes each carry values for their own candidate classes.

    Keeping only candidates makes a step cost the same for 10 classes or 1,000.
    """

    def __init__(
        self, weights: sparse.csr_array, classes: Array, hub_count: int, n_jobs: int | None
    ) -> None:
        self.weights, self.classes, self._n_jobs = weights, classes, n_jobs
        self.degree = weights.sum(axis=1)[:, None] + np.float32(1e-6)
        self.class_count = int(classes.max()) + 1
        self.images_a_class = hub_count / self.class_count

    def step(self, values: Array) -> Array:
        """Each node's weighted mean of its neighbours' values."""
        graph, result = self.weights, np.empty_like(values)

        def gather(rows: slice) -> None:
            starts = graph.indptr[rows.start : rows.stop + 1]
            edges = (starts, graph.indices, graph.data)
            _gather(*edges, self.classes, self.class_count, values, rows.start, result)

        map_chunks(gather, len(values), 1 << 13, self._n_jobs)
        return result

    def diffuse(self, mass: Array, time: float) -> Array:
        """The density of `mass` after two walks, each of about `time` steps.

        That is (1 + time (1 - P))^-2 for the step P. Its Chebyshev series needs only about
        9 sqrt(time) steps.
        """
        degree = int(9 * np.sqrt(time)) + 2
        curve = Chebyshev.interpolate(lambda x: (1 + time * (1 - x)) ** -2.0, degree)
        series = curve.coef.tolist()
        before = mass / self.degree
        current = self.step(before)
        density = series[0] * before + series[1] * current
        for coefficient in series[2:]:
            before, current = current, 2 * self.step(current) - before
            density += coefficient * current
        return np.maximum(density, 0)

    def by_class(self, values: Array) -> Array:
        """The total of each class's values, laid out again by candidate."""
        return np.bincount(self.classes.ravel(), values.ravel()).astype(np.float32)[self.classes]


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
