"""Kernels that pick, from the similarities of descriptors, what is worth aligning."""

import numpy as np

from congeal.arrays import Array
from congeal.jit import kernel

# A class's cost is a weighted mean over its nearest examples, so that one odd example cannot win.
_NEAREST_WEIGHTS = (0.5, 0.3, 0.2)


@kernel
def nearest_in_each_class(
    similarity: Array, price: Array, owner: Array, class_starts: Array, costs: Array, views: Array
) -> None:
    """Fill `costs` and `views`, (n, classes, m), with each class's m nearest examples, best first.

    The columns of `similarity` are views, sorted by class and then by the example that is their
    `owner`. An example counts once, in its best view. Places left over cost infinity.
    """
    depth = costs.shape[2]
    for i in range(len(similarity)):
        row = similarity[i]
        for c in range(len(class_starts) - 1):
            for k in range(depth):
                costs[i, c, k], views[i, c, k] = np.inf, class_starts[c]
            worst = np.float32(np.inf)
            for view in range(np.uint64(class_starts[c]), np.uint64(class_starts[c + 1])):
                cost = price[view] - 2 * row[view]
                if cost >= worst:
                    continue
                slot = 0
                while slot < depth - 1 and owner[views[i, c, slot]] != owner[view]:
                    slot += 1
                if cost >= costs[i, c, slot]:
                    continue
                while slot > 0 and costs[i, c, slot - 1] > cost:
                    costs[i, c, slot] = costs[i, c, slot - 1]
                    views[i, c, slot] = views[i, c, slot - 1]
                    slot -= 1
                costs[i, c, slot], views[i, c, slot] = cost, view
                worst = costs[i, c, depth - 1]


def class_costs(sorted_costs: Array) -> Array:
    """Combine the last axis, each class's example costs in rising order, into one cost."""
    nearest = sorted_costs[..., : len(_NEAREST_WEIGHTS)]
    present = np.isfinite(nearest)
    weights = present * np.array(_NEAREST_WEIGHTS[: nearest.shape[-1]], np.float32)
    return np.vecdot(np.where(present, nearest, 0), weights) / weights.sum(axis=-1)
