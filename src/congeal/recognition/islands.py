"""Where most classes turn out to be of one size, let that settle what the graph cannot.

A rare style of a symbol, such as 7 with a bar, is an island with few edges to any class. Neither
rule here acts inside a well-connected class, so a class that really is rare or common stays so.
All arrays are (n, k), by image and candidate.
"""

import numpy as np
from scipy.special import softmax

from congeal.arrays import Array
from congeal.recognition.walk import Walk

_STARVED, _SWOLLEN = 0.4, 1.4  # A class's size, over the median size.
_SEPARATE = 0.8  # The most mass that a separate part of a class has, against the rest.
_NEAR_EVEN = 0.35  # In log size. A class further than this from the median is its own size.
_ISLAND = (0.8, 0.9)  # The mass that reaches an image, over the median: from island to mainland.
_PULL, _MOST_PULL = 12.0, 0.7  # Log odds for each unit of log size, and their limit.


def with_orphans_adopted(
    walk: Walk, guess: Array, own: Array, reach: Array, presence: Array
) -> Array:
    """`guess`, with the far, separate part of a swollen class given to the starved classes.

    If an example lies on an island, little of its mass escapes. The rest of its class then has no
    example near, and falls to whichever class is next to it.
    """
    best = np.arange(len(guess)), guess.argmax(axis=1)
    answer, mass = walk.classes[best], reach[best]
    sizes = np.bincount(answer, minlength=walk.class_count)
    usual = np.median(sizes)
    is_starved = (sizes < _STARVED * usual)[walk.classes] & (presence == 1)
    guess = guess.copy()
    for label in np.flatnonzero(sizes > _SWOLLEN * usual) if is_starved.any() else ():
        members = np.flatnonzero(answer == label)
        far, near = np.split(members[np.argsort(mass[members])], [int(sizes[label] - usual)])
        if len(far) and len(near) and np.median(mass[far]) < _SEPARATE * np.median(mass[near]):
            far = far[is_starved[far].any(axis=1)]
            guess[far] = np.where(is_starved[far], own[far], -np.inf)
    return guess


def shares_with_islands_evened(walk: Walk, mass: Array, evenness: float) -> Array:
    """Each class's share of the mass at each image. On islands, smaller classes are favoured."""
    total = mass.sum(axis=1, keepdims=True) + np.float32(1e-20)
    share = mass / total
    sizes = walk.by_class(softmax(3 * np.log(share + np.float32(0.004)), axis=1)) + 1
    excess = np.log(sizes / np.median(sizes))
    pull = np.clip(-_PULL * excess, -_MOST_PULL, _MOST_PULL) * (np.abs(excess) < _NEAR_EVEN)
    is_island = np.interp(total / np.median(total), _ISLAND, (evenness, 0)).astype(np.float32)
    return share * np.exp(is_island * pull)
