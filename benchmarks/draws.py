"""Random draws of examples and queries, as the recognition protocols define them."""

from dataclasses import dataclass

import numpy as np

from congeal.arrays import Array


@dataclass(frozen=True)
class Draw:
    """Labelled examples, and queries with their true labels."""

    examples: Array
    labels: Array
    queries: Array
    truth: Array

    @property
    def taught(self) -> Array:
        """Whether each query's class has an example."""
        return np.isin(self.truth, self.labels)

    def only(self, kept: Array) -> "Draw":
        """The same examples, with some of the queries."""
        return Draw(self.examples, self.labels, self.queries[kept], self.truth[kept])


def skewed_sizes(top: int, classes: int = 10) -> Array:
    """max(3, top / rank^1.3) for each rank."""
    return np.maximum(3, top / np.arange(1, classes + 1) ** 1.3).astype(int)


def digits(
    rng: np.random.Generator,
    pool: tuple[Array, Array],
    queries: tuple[Array, Array],
    examples_a_class: int = 1,
    sizes: Array | None = None,
    taught: int = 10,
) -> Draw:
    """Examples of `taught` digits from `pool`; all queries, or `sizes` of the digits, shuffled."""
    chosen = np.concatenate(
        [_some(rng, pool[1] == digit, examples_a_class) for digit in rng.permutation(10)[:taught]]
    )
    asked = np.arange(len(queries[1]))
    if sizes is not None:
        counts = enumerate(rng.permutation(sizes))
        asked = np.concatenate([_some(rng, queries[1] == digit, count) for digit, count in counts])
    return Draw(pool[0][chosen], pool[1][chosen], queries[0][asked], queries[1][asked])


def characters(
    rng: np.random.Generator,
    omniglot: dict[str, Array],
    alphabet: str,
    ways: int = 20,
    drawers: int = 1,
    taught: float = 1.0,
) -> Draw:
    """Examples from one drawer of an Omniglot alphabet, and queries from `drawers` others."""
    present = np.unique(omniglot["character"][omniglot["alphabet"] == alphabet])
    chosen, hands = rng.permutation(present)[:ways], rng.permutation(20)
    examples = 20 * chosen[: round(taught * len(chosen))] + hands[0]
    asked = (20 * chosen[:, None] + hands[1 : 1 + drawers]).ravel()
    images, character = omniglot["images"], omniglot["character"]
    return Draw(images[examples], character[examples], images[asked], character[asked])


def _some(rng: np.random.Generator, where: Array, count: int) -> Array:
    return rng.permutation(np.flatnonzero(where))[:count]
