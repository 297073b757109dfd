"""Let the images of a collection help each other, by passing evidence along their graph.

Three kinds of evidence add up for each of an image's candidate classes: its own match; the mass
that diffuses to it from the class's examples; and the votes of the images around it. Distances and
weights shrink with the size of the collection, so a small one falls back on the own matches.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import softmax

from congeal.arrays import Array
from congeal.recognition.walk import Walk

# Steps that mass diffuses for, for each image that a class has: when even, and when skewed.
RANGES = (0.33, 0.1)
LONGEST_RANGE = 400
REACH_WEIGHT = 30.0
REACH_FLOOR = 0.004
CORE_SHARE = 0.6
CORE_WEIGHT = 20.0
VOTE_RANGES = (16, 8, 4, 2, 1)
VOTE_WEIGHT = 12.0
BALANCE = 0.4  # The power of its size by which a class's votes are divided.


@dataclass(frozen=True)
class Spread:
    """For each image and candidate, (n, k): the total evidence, and the examples' mass."""

    evidence: Array
    reach: Array


def spread(walk: Walk, own: Array, sources: Array, pull: Array) -> Spread:
    """Combine the evidence. All arrays are (n, k).

    `own` holds each image's log-probabilities, `sources` the examples' mass, and `pull` the weight
    that each class's nearest example would have as the image's neighbour. A rare symbol's example
    is nearer than any other image, and so outvotes them.
    """
    size = walk.images_a_class
    counts = walk.by_class(softmax(_settle(walk, own, pull), axis=1)) + 1
    # Equal masses and a long range rescue a class whose example is of a rare style, but would let
    # a rare class invade a common one. So both depend on how even the classes turn out to be.
    skew = _skew(counts, walk.classes)
    time = min(size * RANGES[0] ** (1 - skew) * RANGES[1] ** skew, LONGEST_RANGE)
    mass = sources * counts ** (0.7 * skew) / (walk.by_class(sources) + 1e-6) ** (1 - skew)
    reach = walk.diffuse(mass, time)
    reach /= reach.sum(axis=1).mean() + np.float32(1e-20)
    trust = min(1, float(np.log1p(max(size - 1, 0) / 10) / np.log(11)))
    log_reach = trust * np.log(reach + np.float32(REACH_FLOOR))
    guess = own + REACH_WEIGHT * log_reach
    # Mass starts again from the core of each class, so that it no longer matters where in the class
    # its example lay. An island of a rare style then joins the class that it has most edges to.
    core = _cores(walk, guess, reach)
    share = walk.diffuse(core / (walk.by_class(core) + 1e-6) ** (1 - skew), 2.5 + 0.4 * time)
    share /= share.sum(axis=1, keepdims=True) + np.float32(1e-20)
    evidence = own + CORE_WEIGHT * trust * np.log(share + np.float32(REACH_FLOOR))
    return Spread(_settle(walk, evidence, pull), reach)


def _cores(walk: Walk, evidence: Array, reach: Array) -> Array:
    """1 for the answer of each image that is among those best reached in its class; else 0."""
    best = np.arange(len(evidence)), evidence.argmax(axis=1)
    core = np.zeros_like(reach)
    core[best] = reach[best] >= quantile_by_class(reach[best], walk.classes[best], 1 - CORE_SHARE)
    return core


def quantile_by_class(values: Array, classes: Array, share: float) -> Array:
    """For each of (n,) values, a quantile of those of its class."""
    counts = np.bincount(classes)
    places = counts.cumsum() - counts + np.rint(share * (counts - 1)).astype(int)
    return values[np.lexsort((values, classes))[places[classes]]]


def _skew(counts: Array, classes: Array) -> float:
    """0 if most classes are within a fifth of the median size, 1 if most are off by half."""
    logs = np.zeros(classes.max() + 1)
    logs[classes] = np.log(counts)
    return float(np.clip((np.median(np.abs(logs - np.median(logs))) - 0.2) / 0.2, 0, 1))


def _settle(walk: Walk, fixed: Array, pull: Array) -> Array:
    """Add votes to `fixed`, in rounds that gather them from ever nearer."""
    evidence, size = fixed, walk.images_a_class
    weight = VOTE_WEIGHT * max(size - 1, 0) / (size + 12)
    total = walk.degree + pull.sum(axis=1, keepdims=True)
    from_neighbours, from_examples = walk.degree / total, pull / total
    for longest in VOTE_RANGES:
        belief = softmax(evidence, axis=1)
        votes = first = from_neighbours * walk.step(belief) + from_examples
        steps = int(min(longest, size / 8))
        for _ in range(steps):
            votes = steps * (from_neighbours * walk.step(votes) + from_examples) + first
            votes /= steps + 1
        votes = votes / (walk.by_class(belief) + 1) ** BALANCE
        votes /= votes.sum(axis=1, keepdims=True) + np.float32(1e-12)
        evidence = fixed + weight * np.log(votes + np.float32(0.01))
    return evidence
