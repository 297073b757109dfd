"""Let the images of a collection help each other, by passing evidence along their graph.

Three kinds of evidence add up for each of an image's candidate classes: its own match; the mass
that diffuses to it from the class's examples; and the votes of the images around it. Distances and
weights shrink with the size of the collection, so a small one falls back on the own matches.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import entr, softmax

from congeal.arrays import Array
from congeal.recognition.islands import shares_with_islands_evened, with_orphans_adopted
from congeal.recognition.walk import Walk

# Pairs give a value for even classes and one for skewed classes. Weights multiply logarithms, and
# so count against an image's own log-probability. All were chosen on training sets.
_RANGES = (0.33, 0.1)  # Steps that mass diffuses for, for each image that a class has.
_LONGEST_RANGE = 400
_REACH_WEIGHTS = (90.0, 20.0)  # Of the examples' mass, in choosing each class's core.
_CORE_SHARE = 0.6
_CORE_WEIGHT = 20.0
_LEAST_MASS = np.float32(0.004)
_PRESENT = (0.15, 0.35)  # An example's nearness, over the best one's: from absent to present.
_PRESENCE_WEIGHT = 1.5
_VOTE_RANGES = (16, 8, 4, 2, 1)
_VOTE_WEIGHT = 12.0
_BALANCE = 0.4  # The power of its size by which a class's votes are divided.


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
    trust = min(1, float(np.log1p(max(size - 1, 0) / 10) / np.log(11)))
    # An example that lies far from every image is probably of a class that is absent.
    nearness = walk.by_class(sources) + np.float32(1e-6)
    presence = np.interp(nearness / nearness.max(), _PRESENT, (0.02, 1)).astype(np.float32)
    own = own + _PRESENCE_WEIGHT * trust * np.log(presence)

    # Equal masses and a long range rescue a class whose example is of a rare style, but would let
    # a rare class invade a common one. So both depend on how even the classes turn out to be.
    counts = walk.by_class(softmax(_settle(walk, own, pull), axis=1)) + 1
    skew = _skew(counts, walk.classes)
    time = min(size * _blend(_RANGES, skew), _LONGEST_RANGE)
    reach = walk.diffuse(presence * sources * counts ** (0.7 * skew) / nearness ** (1 - skew), time)
    reach /= reach.sum(axis=1).mean() + np.float32(1e-20)
    guess = own + _blend(_REACH_WEIGHTS, skew) * trust * np.log(reach + _LEAST_MASS)

    # Mass starts again from the core of each class, so that it no longer matters where in the class
    # its example lay. An island of a rare style then joins the class that it has most edges to.
    if skew < 0.5:
        guess = with_orphans_adopted(walk, guess, own, reach, presence)
    core = _cores(walk, guess, reach)
    mass = presence * core / (walk.by_class(core) + 1e-6) ** (1 - skew)
    share = shares_with_islands_evened(walk, walk.diffuse(mass, 2.5 + 0.4 * time), 1 - skew)
    evidence = own + _CORE_WEIGHT * trust * np.log(share + _LEAST_MASS)
    return Spread(_settle(walk, evidence, pull), reach)


def _blend(pair: tuple[float, float], skew: float) -> float:
    return pair[0] ** (1 - skew) * pair[1] ** skew


def _cores(walk: Walk, evidence: Array, reach: Array) -> Array:
    """1 for the answer of each image that is among those best reached in its class; else 0."""
    best = np.arange(len(evidence)), evidence.argmax(axis=1)
    core = np.zeros_like(reach)
    core[best] = reach[best] >= quantile_by_class(reach[best], walk.classes[best], 1 - _CORE_SHARE)
    return core


def quantile_by_class(values: Array, classes: Array, share: float) -> Array:
    """For each of (n,) values, a quantile of those of its class."""
    counts = np.bincount(classes)
    places = counts.cumsum() - counts + np.rint(share * (counts - 1)).astype(int)
    return values[np.lexsort((values, classes))[places[classes]]]


def _skew(counts: Array, classes: Array) -> float:
    """0 for even classes; 1 if most are far from the median size, or a few hold all the images."""
    sizes = np.ones(classes.max() + 1)
    sizes[classes] = counts
    scatter = np.median(np.abs(np.log(sizes / np.median(sizes))))
    in_use = np.exp(entr(sizes / sizes.sum()).sum()) / len(sizes)
    return float(np.clip(max(scatter - 0.2, 0.8 - in_use) / 0.2, 0, 1))


def _settle(walk: Walk, fixed: Array, pull: Array) -> Array:
    """Add votes to `fixed`, in rounds that gather them from ever nearer."""
    evidence, size = fixed, walk.images_a_class
    weight = _VOTE_WEIGHT * max(size - 1, 0) / (size + 12)
    total = walk.degree + pull.sum(axis=1, keepdims=True)
    from_neighbours, from_examples = walk.degree / total, pull / total
    for longest in _VOTE_RANGES:
        belief = softmax(evidence, axis=1)
        votes = first = from_neighbours * walk.step(belief) + from_examples
        steps = int(min(longest, size / 8))
        for _ in range(steps):
            votes = steps * (from_neighbours * walk.step(votes) + from_examples) + first
            votes /= steps + 1
        votes = votes / (walk.by_class(belief) + 1) ** _BALANCE
        votes /= votes.sum(axis=1, keepdims=True) + np.float32(1e-12)
        evidence = fixed + weight * np.log(votes + np.float32(0.01))
    return evidence
