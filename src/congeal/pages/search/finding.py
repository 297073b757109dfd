"""Search a sheet for examples, and let them compete for each place."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import cv2
import numpy as np
from scipy.spatial import KDTree

from congeal.arrays import Array
from congeal.errors import InputError
from congeal.geometry import Affine
from congeal.pages.glyphs import BOX_COLUMNS
from congeal.pages.paper import grey_bytes, noise_level, rough_ink
from congeal.pages.search.comparing import Comparer
from congeal.pages.search.fitting import fit_poses
from congeal.pages.search.scanning import cell_size, direction_planes, scan
from congeal.pages.search.symbol import Symbol, example_ink, prepare
from congeal.pages.sources import as_page, as_pages
from congeal.parallel import map_chunks

if TYPE_CHECKING:
    import pandas as pd

SCALES = (0.8, 1.25)
_CLOSE = 0.015  # The mismatch within which a place is surely the symbol.
_LOOSEST = 0.04
_SCALE_LIMITS = (0.05, 20)
_WIDEST_RANGE = 1.7  # One size of cell serves scales that differ by up to this factor.
_LARGEST_RADIUS = 64  # Larger symbols are sought on a reduced page.
_MOST_TILT = np.radians(10)
_BAND_ROWS = 768


@dataclass(frozen=True)
class Hits:
    """The occurrences of examples on a sheet, best first.

    Attributes
    ----------
    boxes : (n, 4) int. The x, y, width and height of each symbol's ink on the sheet.
    score : (n,) float. 1, less the share of the example's ink that is missing or extra.
    transforms : an `Affine` of shape (n,), from pixels of the example to pixels of the sheet.
    example : (n,) int. Which example matched, in the order given.
    label : (n,). That example's name, or its number if the examples have no names.
    """

    boxes: Array
    score: Array
    transforms: Affine
    example: Array
    label: Array

    def __len__(self) -> int:
        return len(self.score)

    def __repr__(self) -> str:
        return f"<Hits: {len(self)}>"

    def to_frame(self) -> "pd.DataFrame":
        """One row a hit. The example is mirrored left to right, then turned `angle` degrees clockwise."""
        import pandas as pd

        linear = self.transforms.linear
        pose = {
            "angle": np.degrees(np.arctan2(-linear[:, 0, 1], linear[:, 1, 1])),
            "scale": self.transforms.scale,
            "mirrored": np.linalg.det(linear) < 0,
        }
        box = dict(zip(BOX_COLUMNS, self.boxes.T, strict=True))
        return pd.DataFrame({"label": self.label} | box | {"score": self.score} | pose)


@dataclass(frozen=True)
class _Search:
    """One example, one way round, over one range of scales, on the page reduced `shrink` times."""

    example: int
    symbol: Symbol
    scales: tuple[float, float]
    shrink: int


@dataclass(frozen=True)
class _Match:
    example: int
    mismatch: float
    rank: float
    matrix: Array
    hull: Array


def find(
    page: Any,
    example: Any,
    rotate: bool = False,
    *,
    mirror: bool = False,
    scales: tuple[float, float] = SCALES,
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
    if (
        np.shape(scales) != (2,)
        or not _SCALE_LIMITS[0] <= scales[0] <= scales[1] <= _SCALE_LIMITS[1]
    ):
        raise InputError(f"scales must be (least, greatest), within {_SCALE_LIMITS}; got {scales}.")
    if threshold is not None and not 0 <= threshold <= 1:
        raise InputError(f"threshold must be from 0 to 1; got {threshold}.")
    images, names, labels = _named_examples(example)
    grey = grey_bytes(as_page(page))
    contrast, is_light = _contrast(grey)
    searches = [
        search
        for number, (image, name) in enumerate(zip(images, names, strict=True))
        for search in _plan(number, example_ink(image, name, is_light), name, scales, mirror)
    ]
    limit = _LOOSEST if threshold is None else 1 - threshold
    matches = []
    for shrink in sorted({search.shrink for search in searches}):
        if min(grey.shape) >= 4 * shrink:
            alike = [search for search in searches if search.shrink == shrink]
            matches += _search_page(grey, contrast, alike, rotate, limit, n_jobs)
    if threshold is None and (close := [m.mismatch for m in matches if m.mismatch < _CLOSE]):
        limit = min(limit, 0.009 + 2.5 * float(np.median(close)))
    elif threshold is None:
        limit = _CLOSE
    matches = _winners([match for match in matches if match.mismatch <= limit])
    matches = sorted(matches, key=lambda match: match.mismatch)
    corners = np.array([(*m.hull.min(axis=0), *m.hull.max(axis=0) + 1) for m in matches]).reshape(
        -1, 2, 2
    )
    corners = np.rint(corners).clip(0, grey.shape[::-1]).astype(np.int64)
    numbers = np.array([match.example for match in matches], np.int64)
    return Hits(
        boxes=np.hstack([corners[:, 0], corners[:, 1] - corners[:, 0]]),
        score=1 - np.array([match.mismatch for match in matches]),
        transforms=Affine(np.array([match.matrix for match in matches]).reshape(-1, 3, 3)),
        example=numbers,
        label=np.array(labels)[numbers],
    )


def _named_examples(example: Any) -> tuple[list[Array], list[str], list[Any]]:
    """The images, what to call each in a message, and their labels."""
    is_named = isinstance(example, Mapping)
    images, names, labels = [], [], []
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
    number: int, ink: Array, name: str, scales: Sequence[float], mirror: bool
) -> list[_Search]:
    count = max(1, int(np.ceil(np.log(scales[1] / scales[0]) / np.log(_WIDEST_RANGE))))
    bounds = np.geomspace(*scales, count + 1)
    radius = prepare(ink, name, 1, False).radius
    searches = []
    for low, high in zip(bounds, bounds[1:], strict=False):
        middle = 1 if low <= 1 <= high and count == 1 else np.sqrt(low * high)
        shrink = int(np.ceil(radius * middle / _LARGEST_RADIUS))
        for mirrored in (False, True)[: 1 + mirror]:
            symbol = prepare(ink, name, middle / shrink, mirrored)
            searches.append(_Search(number, symbol, (low / middle, high / middle), shrink))
    return searches


def _search_page(
    grey: Array,
    contrast: float,
    searches: list[_Search],
    rotate: bool,
    limit: float,
    n_jobs: int | None,
) -> list[_Match]:
    """Search in bands of rows, which bounds the memory and feeds the threads."""
    shrink = searches[0].shrink
    if shrink > 1:
        grey = cv2.resize(grey, None, fx=1 / shrink, fy=1 / shrink, interpolation=cv2.INTER_AREA)
    reach = int(max(search.symbol.radius * search.scales[1] for search in searches)) + 4
    comparers = [Comparer(search.symbol) for search in searches]

    def search_band(rows: slice) -> list[_Match]:
        top = max(0, rows.start - reach - 8)
        planes: dict[float, Array] = {}
        matches = []
        for search, comparer in zip(searches, comparers, strict=True):
            cell = cell_size(search.symbol.radius)
            pad = int(reach / cell) + 2
            if cell not in planes:
                planes[cell] = direction_planes(
                    grey[top : rows.stop + reach + 8], cell, contrast / shrink, pad
                )
            poses = scan(planes[cell], pad, cell, search.symbol, search.scales, rotate)
            poses[:, 1] += top
            poses = poses[(poses[:, 1] >= rows.start - cell) & (poses[:, 1] < rows.stop + cell)]
            fits = np.empty((len(poses), 4))
            fit_poses(
                grey,
                search.symbol.edges,
                search.symbol.radius,
                cell,
                contrast / shrink / 2,
                poses,
                fits,
            )
            for k in _worth_comparing(poses, fits, search, rotate, limit):
                mismatch = comparer.mismatch(grey, poses[k], fits[k], limit)
                if mismatch <= limit:
                    matches.append(_match(search, poses[k], mismatch))
        return matches

    bands = map_chunks(search_band, len(grey), _BAND_ROWS, n_jobs, task="Searching")
    return [match for band in bands for match in band]


def _worth_comparing(
    poses: Array, fits: Array, search: _Search, rotate: bool, limit: float
) -> Array:
    """The fits that hold and are in range, once each."""
    scale = np.hypot(poses[:, 2], poses[:, 3])
    play = 1.02 + 1 / search.symbol.radius
    holds = (fits[:, 0] > 0.8 - limit) & (np.abs(fits[:, 3]) < 1 + 0.04 * search.symbol.radius)
    holds &= (scale > search.scales[0] / play) & (scale < search.scales[1] * play)
    holds &= rotate | (poses[:, 2] > scale * np.cos(_MOST_TILT))
    kept = np.flatnonzero(holds)
    kept = kept[np.argsort(-fits[kept, 0], kind="stable")]
    rim = poses[kept] * [1, 1, search.symbol.radius, search.symbol.radius]
    return np.delete(kept, KDTree(rim).query_pairs(1.0, output_type="ndarray")[:, 1])


def _match(search: _Search, pose: Array, mismatch: float) -> _Match:
    x, y, a, b = pose * search.shrink
    to_page = np.array([[a, -b, x], [b, a, y], [0, 0, 1]])
    to_page[:2, 2] += (search.shrink - 1) / 2
    matrix = to_page @ search.symbol.from_example
    hull = (search.symbol.hull @ to_page[:2, :2].T + to_page[:2, 2]).astype(np.float32)
    # Among equal fits, the one that covers more wins, and then the plainest pose.
    area = np.linalg.det(matrix)
    rank = mismatch - 0.02 * np.log(cv2.contourArea(hull) + cv2.arcLength(hull, True))
    rank += 0.02 * abs(np.log(abs(area))) + 0.001 * (abs(np.arctan2(b, a)) + 4 * (area < 0))
    return _Match(search.example, mismatch, rank, matrix, hull)


def _winners(matches: list[_Match]) -> list[_Match]:
    """Of matches that cover the same ink, keep the best."""
    if not matches:
        return []
    matches = sorted(matches, key=lambda match: match.rank)
    frames = [cv2.minAreaRect(match.hull) for match in matches]
    frames = [(centre, (width + 2, height + 2), angle) for centre, (width, height), angle in frames]
    corners = [cv2.boxPoints(frame) for frame in frames]
    areas = [width * height for _, (width, height), _ in frames]
    centres = KDTree([frame[0] for frame in frames])
    reach = max(max(frame[1]) for frame in frames)
    is_beaten = np.zeros(len(matches), bool)
    for k in range(len(matches)):
        for other in [] if is_beaten[k] else centres.query_ball_point(frames[k][0], reach):
            if other > k and not is_beaten[other]:
                shared = cv2.intersectConvexConvex(corners[k], corners[other])[0]
                is_same = np.abs(np.subtract(frames[k][0], frames[other][0])).max() < 2
                is_beaten[other] = is_same or shared > 0.6 * min(areas[k], areas[other])
    return [match for match, beaten in zip(matches, is_beaten, strict=True) if not beaten]
