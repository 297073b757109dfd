"""Find the symbols of a collection that has no labels."""

from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from congeal.arrays import Array, evenly_from
from congeal.errors import InputError, check_count
from congeal.images import ImageSet, as_images
from congeal.operators.normalising import normalise
from congeal.operators.normalising_kernels import SIZE
from congeal.parallel import chunk_slices, map_chunks
from congeal.recognition.engine import Settings
from congeal.recognition.examples import Sizes
from congeal.recognition.features import Features
from congeal.recognition.graph import neighbours
from congeal.recognition.grouping import distances_to_means, find_groups, usual_repeat_distance
from congeal.recognition.grouping_means import congealed_means
from congeal.recognition.points import read_points

if TYPE_CHECKING:
    import pandas as pd

_PLACEMENT_WEIGHT = 2.0  # Puts o and O about as far apart as two different shapes.
_WIDTH_WEIGHT = 2.5  # Normalising leaves 0 and O nearly alike.
_STEADY = 0.04  # In print, like glyphs' tops and bottoms agree to this share of the text's size.
_IN_A_MEAN = 48
_ODD = 5  # Times the usual squared distance from the middle of a group.
_FEWEST_FOR_A_SPREAD = 8


@dataclass(frozen=True)
class Groups:
    """The groups of a collection, numbered from 0, largest first.

    Blank and unreadable images, if there are any, make one more group, which comes last.

    Attributes
    ----------
    group : (n,) int. The group of each image.
    representatives : (k,) int. The index of each group's most typical image.
    means : (k, 32, 32) float32. Each group's mean after congealing, ink 1 on paper 0.
    distance : (n,) float32. How unlike the middle of its group each image is; NaN without ink.
    problem : (n,) object. Why an image was unreadable, or "".
    """

    group: Array
    representatives: Array
    means: Array
    distance: Array
    problem: Array

    def __repr__(self) -> str:
        return f"<Groups: {len(self.representatives)} of {len(self.group)} images>"

    @property
    def sizes(self) -> Array:
        """(k,) int. How many images each group has."""
        return np.bincount(self.group)

    def members(self) -> list[Array]:
        """The indices of each inked group's images, from its most typical to its least."""
        return members_of(self.group, self.distance)

    def to_frame(self) -> "pd.DataFrame":
        """One row for each image: its group, its distance, and whether it is the representative."""
        import pandas as pd

        is_chosen = self.representatives[self.group] == np.arange(len(self.group))
        columns = {"group": self.group, "distance": self.distance, "representative": is_chosen}
        return pd.DataFrame(columns)


def discover(
    images: Any,
    n_groups: int | None = None,
    *,
    features: Any = "learned",
    n_jobs: int | None = None,
) -> Groups:
    """Group glyphs by the symbol that they show, without labels.

    Groups may differ in size by any factor: a symbol seen once gets a group if it is clearly
    unlike the rest. In doubt a symbol is split in two, since two groups can be given one name.

    Parameters
    ----------
    images : an (n, h, w) or (n, h, w, channels) array, a sequence of arrays or paths, or the
        result of `segment`, whose sizes and heights on the line then count too.
    n_groups : how many groups to make of the images that have ink; None chooses.
    features : as for `Recognizer`.
    n_jobs : threads; None uses every core. The groups do not depend on it.

    Examples
    --------
    >>> from congeal import discover
    >>> from congeal.sample import load_digits
    >>> images, digits = load_digits()
    >>> groups = discover(images, n_groups=20)
    >>> names = digits[groups.representatives]
    >>> bool((names[groups.group] == digits).mean() > 0.97)
    True
    """
    if n_groups is not None:
        check_count("n_groups", n_groups)
    images, settings = as_images(images), Settings.of(features)
    lean = normalise(images.select(slice(0, None, len(images) // 64 + 1)), n_jobs=1).common_lean
    points, sizes, breadth, has_ink, problem = _describe(images, settings.features, lean, n_jobs)
    inked = np.flatnonzero(has_ink)
    if n_groups and n_groups > len(inked):
        raise InputError(f"Cannot make {n_groups:,} groups of {len(inked):,} images with ink.")

    group, distance = np.zeros(len(images), np.int64), np.full(len(images), np.nan, np.float32)
    if len(inked):
        points = _with_placement(points[inked], sizes[inked], breadth[inked], n_jobs)
        found = find_groups(points, n_groups, n_jobs)
        _, first, counts = np.unique(found, return_index=True, return_counts=True)
        found = np.argsort(np.lexsort((first, -counts)))[found]
        group[:] = len(counts)
        group[inked], distance[inked] = found, distances_to_means(points, found)[1]
    members = members_of(group, distance)

    def means_of(which: slice) -> Array:
        chosen = [typical(rows, _IN_A_MEAN) for rows in members[which]]
        glyphs = normalise(images.select(np.concatenate(chosen)), lean=lean, n_jobs=1)
        return congealed_means(glyphs, np.cumsum([0, *map(len, chosen[:-1])]), settings.matcher)

    inkless = np.flatnonzero(~has_ink)[:1]
    means = map_chunks(means_of, len(members), 8, n_jobs, "Congealing")
    means.append(np.zeros((len(inkless), SIZE, SIZE), np.float32))
    representatives = np.array([*(rows[0] for rows in members), *inkless], np.int64)
    return Groups(group, representatives, np.concatenate(means), distance, problem)


def typical(members: Array, count: int) -> Array:
    """Of a group's members, most typical first, up to `count` that span all but the oddest."""
    return evenly_from(members[: len(members) - len(members) // 8], count)


def odd_ones(members: list[Array], distance: Array) -> Array:
    """(n,) bool. Whether an image is so far from its group that it may be another symbol."""
    is_odd = np.zeros(len(distance), bool)
    several = [rows for rows in members if len(rows) > 1]
    # Each member draws the mean towards itself, and most in a small group.
    gaps = [distance[rows] * len(rows) / (len(rows) - 1) for rows in several]
    usual = np.median(np.concatenate(gaps)) + 1e-3 if several else 0
    for rows, gap in zip(several, gaps, strict=True):
        spread = np.median(gap) if len(rows) >= _FEWEST_FOR_A_SPREAD else 0
        is_odd[rows[1:]] = gap[1:] > _ODD * max(spread, usual)
    return is_odd


def members_of(group: Array, distance: Array) -> list[Array]:
    """`Groups.members`, from those two attributes."""
    order = np.lexsort((distance, group))[: np.isfinite(distance).sum()]
    return np.split(order, np.bincount(group[order]).cumsum())[:-1]


def _describe(
    images: ImageSet, features: Features, lean: float, n_jobs: int | None
) -> tuple[Array, Sizes, Array, Array, Array]:
    """Reduced descriptors, sizes, breadths, whether each has ink, and why any was unreadable."""
    read = partial(_read, features, lean)
    parts, points, _ = read_points(read, images, features.graph_scale, n_jobs, "Describing")
    sizes, *others = zip(*parts, strict=True)
    breadth, has_ink, problem = map(np.concatenate, others)
    return points, Sizes.join(sizes), breadth, has_ink, problem


def _read(features: Features, lean: float, images: ImageSet) -> tuple[tuple[Any, ...], Array]:
    glyphs = normalise(images, lean=lean, n_jobs=1)
    breadth = glyphs.moments[:, 2] / np.maximum(glyphs.extent[:, 0] - glyphs.extent[:, 1], 1)
    record = Sizes.of(glyphs, images), breadth, glyphs.has_ink, glyphs.problem
    return record, features.describe(glyphs.images)


def _with_placement(points: Array, sizes: Sizes, breadth: Array, n_jobs: int | None) -> Array:
    """Add each glyph's top, bottom and width to its descriptor, as far as like shapes agree.

    `breadth` is the ink's deviation across, over its height. Loose crops have a place on the
    line only if all were cut in one frame. Handwriting wanders, and there it counts for less.
    """
    placement = sizes.placement.copy()
    is_placed = np.isfinite(placement).all(axis=1)
    on_page = is_placed.any()
    if not on_page:
        if np.ptp(sizes.height) > 0.1 * sizes.height.max():
            return points
        unit = np.quantile(sizes.extent[:, 0] - sizes.extent[:, 1], 0.9)
        placement, is_placed = sizes.extent / max(unit, 1), ~is_placed
    placement = np.c_[placement, _WIDTH_WEIGHT * breadth * (placement[:, 0] - placement[:, 1])]
    sample = np.flatnonzero(is_placed)[:: is_placed.sum() // 2048 + 1]
    distances, nearest = neighbours(points[sample], n_jobs)
    nearest = sample[nearest[:, :2]]
    scatter = np.quantile(np.abs(placement[sample] - placement[nearest[:, -1]]).max(axis=1), 0.75)
    if on_page and usual_repeat_distance(distances) is None:
        scatter = 0  # Neighbours are other symbols, which say nothing of how steady the writing is.
    if scatter > _STEADY and not on_page:
        return points
    unplaced, lengths = np.flatnonzero(~is_placed), np.vecdot(points[sample], points[sample])
    for chunk in chunk_slices(len(unplaced), 1024):
        gaps = lengths - 2 * points[unplaced[chunk]] @ points[sample].T
        placement[unplaced[chunk]] = placement[sample[gaps.argmin(axis=1)]]
    weight = _PLACEMENT_WEIGHT * _STEADY / max(scatter, _STEADY)
    return np.hstack([points, (weight * placement).astype(np.float32)])
