"""Search a sheet for examples."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cache, partial
from itertools import pairwise
from typing import Any

import cv2
import numpy as np
from scipy.spatial import KDTree

from congeal.arrays import Array
from congeal.errors import InputError
from congeal.pages.paper import grey_bytes, noise_level, rough_ink
from congeal.pages.search.comparing import Comparer, Verdict
from congeal.pages.search.fitting import fit_poses
from congeal.pages.search.hits import Hits, Match, as_hits
from congeal.pages.search.scanning import cell_size, direction_planes, scan
from congeal.pages.search.symbol import Symbol, enclosing_circle, example_ink, prepare
from congeal.pages.sources import as_page, as_pages
from congeal.parallel import map_chunks

_CLOSE = 0.015  # The mismatch within which a place is surely the symbol.
_LOOSEST = 0.04  # The most mismatch that is considered, unless a threshold is given.
_SMALLEST_SCALE, _LARGEST_SCALE = 0.05, 20
_WIDEST_RANGE = 1.7  # One size of cell serves scales that differ by up to this factor.
_LARGEST_RADIUS = 64  # Larger symbols are sought on a reduced page.
_MOST_TILT = np.radians(10)
_BAND_ROWS = 768


def find(
    page: Any,
    example: Any,
    rotate: bool = False,
    *,
    mirror: bool = False,
    scales: tuple[float, float] = (0.8, 1.25),
    threshold: float | None = None,
    n_jobs: int | None = None,
) -> Hits:
    """Find every occurrence of an example on a sheet, even where lines cross it.

    Parameters
    ----------
    page : an array, a Pillow image, or the path of a picture or a one-page PDF.
    example : an image or a path; a sequence of them; or a mapping from names to one or more.
        Examples compete: each place goes to the one that explains it best.
    rotate : whether to try every angle. Otherwise a symbol may tilt by a few degrees.
    mirror : whether to try the mirror image too.
    scales : the least and the greatest size to try, relative to the example.
    threshold : the least score to report. By default from 0.96 to 0.99, according to how well
        the best matches score. Give a lower one for worn print or hand-drawn symbols.
    n_jobs : threads to use; None for every core.
    """
    return Finder(example, rotate, mirror, scales, threshold).search(page, n_jobs)


@dataclass(frozen=True)
class _Search:
    """One example, one way round, over one range of scales, on the page reduced `shrink` times."""

    example: int
    symbol: Symbol
    comparer: Comparer
    scales: tuple[float, float]
    shrink: int


class Finder:
    """Examples, checked and prepared once for any number of pages. See `find`."""

    def __init__(
        self,
        example: Any,
        rotate: bool,
        mirror: bool,
        scales: tuple[float, float],
        threshold: float | None,
    ) -> None:
        if (
            np.shape(scales) != (2,)
            or not _SMALLEST_SCALE <= scales[0] <= scales[1] <= _LARGEST_SCALE
        ):
            raise InputError(
                f"scales must be the least and the greatest, from {_SMALLEST_SCALE} to "
                f"{_LARGEST_SCALE}; got {scales}."
            )
        if threshold is not None and not 0 <= threshold <= 1:
            raise InputError(f"threshold must be from 0 to 1; got {threshold}.")
        self._rotate, self._is_automatic = rotate, threshold is None
        self._limit = _LOOSEST if threshold is None else 1 - threshold
        images, names, labels = _named_examples(example)
        self._labels = np.array(labels)
        # A tight crop may not show which tone is its ink, so either kind of page has a plan.
        self._plans: tuple[list[_Search], list[_Search]] = [], []
        for number, (image, name) in enumerate(zip(images, names, strict=True)):
            for is_light, plan in enumerate(self._plans):
                plan += _plan(
                    number, example_ink(image, name, bool(is_light)), name, scales, mirror
                )

    def search(self, page: Any, n_jobs: int | None = None) -> Hits:
        """Every occurrence on one page."""
        grey = grey_bytes(as_page(page))
        contrast, is_light = _contrast(grey)
        plan, matches = self._plans[is_light], []
        for shrink in sorted(
            {search.shrink for search in plan if 4 * search.shrink <= min(grey.shape)}
        ):
            reduced = cv2.resize(
                grey, None, fx=1 / shrink, fy=1 / shrink, interpolation=cv2.INTER_AREA
            )
            searches = [search for search in plan if search.shrink == shrink]
            search_band = partial(self._search_band, reduced, contrast / shrink, searches)
            for band in map_chunks(search_band, len(reduced), _BAND_ROWS, n_jobs):
                matches += band
        if self._is_automatic:
            close = [match.mismatch for match in matches if match.mismatch < _CLOSE]
            limit = 0.009 + 2.5 * np.median(close) if close else 0
            matches = [match for match in matches if match.mismatch <= limit]
        return as_hits(matches, self._labels, grey.shape)

    def _search_band(
        self, grey: Array, contrast: float, searches: list[_Search], rows: slice
    ) -> list[Match]:
        """The matches centred on some rows. Bands bound the memory and feed the threads."""
        reach = int(max(search.symbol.radius * search.scales[1] for search in searches)) + 8
        top = max(0, rows.start - reach)
        planes = cache(partial(direction_planes, grey[top : rows.stop + reach]))
        matches = []
        for search in searches:
            symbol = search.symbol
            cell = cell_size(symbol.radius)
            pad = int(reach / cell) + 2
            poses = scan(
                planes(cell, contrast, pad), pad, cell, symbol, search.scales, self._rotate
            )
            poses[:, 1] += top
            poses = poses[(poses[:, 1] >= rows.start - cell) & (poses[:, 1] < rows.stop + cell)]
            fits = np.empty((len(poses), 4))
            fit_poses(grey, symbol.edges, symbol.radius, cell, contrast / 2, poses, fits)
            for k in _worth_comparing(poses, fits, search, self._rotate, self._limit):
                if verdict := search.comparer.compare(grey, poses[k], fits[k], self._limit):
                    matches.append(_match(search, poses[k], verdict))
        return matches


def _named_examples(example: Any) -> tuple[list[Array], list[str], list[Any]]:
    """The images, what to call each in a message, and their labels."""
    is_named = isinstance(example, Mapping)
    images, names = [], []
    labels: list[Any] = []
    for label, given in example.items() if is_named else [(None, example)]:
        group = as_pages(given)
        for image, name in zip(group, group.names, strict=True):
            labels.append(label if is_named else len(labels))
            names.append(repr(labels[-1]) if name.startswith("#") else name)
            images.append(image)
    if not images:
        raise InputError("There are no examples to search for.")
    return images, names, labels


def _contrast(grey: Array) -> tuple[float, bool]:
    """The least contrast that makes an edge, and whether most of the ink is light."""
    step = max(1, int(np.sqrt(grey.size / 1e6)))
    ink, is_light = rough_ink(np.ascontiguousarray(grey[::step, ::step]))
    level = cv2.threshold(ink, 0, 1, cv2.THRESH_OTSU)[0]
    return max(0.27 * level, 2.5 * noise_level(grey), 8), is_light


def _plan(
    number: int, ink: Array, name: str, scales: tuple[float, float], mirror: bool
) -> Iterator[_Search]:
    count = max(1, int(np.ceil(np.log(scales[1] / scales[0]) / np.log(_WIDEST_RANGE))))
    radius = enclosing_circle(ink)[1]
    for low, high in pairwise(np.geomspace(*scales, count + 1)):
        middle = 1 if low <= 1 <= high and count == 1 else np.sqrt(low * high)
        shrink = 1 + int(radius * middle / _LARGEST_RADIUS)
        for mirrored in (False, True)[: 1 + mirror]:
            symbol = prepare(ink, name, middle / shrink, mirrored)
            yield _Search(number, symbol, Comparer(symbol), (low / middle, high / middle), shrink)


def _worth_comparing(
    poses: Array, fits: Array, search: _Search, rotate: bool, limit: float
) -> Array:
    """The fits that hold and are in range, once each."""
    scale = np.hypot(poses[:, 2], poses[:, 3])
    play = 1.02 + 1 / search.symbol.radius
    holds = (fits[:, 0] > 0.7 - limit) & (np.abs(fits[:, 3]) < 1 + 0.04 * search.symbol.radius)
    holds &= (scale > search.scales[0] / play) & (scale < search.scales[1] * play)
    holds &= rotate | (poses[:, 2] > scale * np.cos(_MOST_TILT))
    kept = np.flatnonzero(holds)
    kept = kept[np.argsort(-fits[kept, 0], kind="stable")]
    rim = poses[kept] * [1, 1, search.symbol.radius, search.symbol.radius]
    return np.delete(kept, KDTree(rim).query_pairs(1.0, output_type="ndarray")[:, 1])


def _match(search: _Search, pose: Array, verdict: Verdict) -> Match:
    x, y, a, b = pose * search.shrink
    to_page = np.array([[a, -b, x], [b, a, y], [0, 0, 1]])
    to_page[:2, 2] += (search.shrink - 1) / 2
    matrix = to_page @ search.symbol.from_example
    hull = (search.symbol.hull @ to_page[:2, :2].T + to_page[:2, 2]).astype(np.float32)
    return Match(search.example, *verdict, matrix, hull)
