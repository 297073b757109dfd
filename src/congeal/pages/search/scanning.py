"""Try every pose at every place, coarsely, by the directions of edges.

The page is cut into cells about a tenth of the symbol's radius wide. For each of 16 directions, a
plane of bytes says which cells have an edge that runs that way. A pose's votes are then a sum of
shifted planes, and more ink on the page never takes a vote away (after Hinterstoisser et al.,
"Gradient Response Maps for Real-Time Detection of Texture-Less Objects", 2012).
"""

import cv2
import numpy as np

from congeal.arrays import Array
from congeal.jit import kernel
from congeal.pages.search.symbol import SCAN_POINTS, Symbol

_DIRECTIONS = 16
_STEP = 1.3  # How far, in cells, the symbol's rim moves from one pose to the next.
_LEAST_SHARE = 0.75
_BUSIEST = 0.65  # Halftones have edges in most directions everywhere, so any pose fits them.
_POSES_A_PLACE = 4
_BLOCK = 1024
_GROUP = 8


def cell_size(radius: float) -> float:
    """The cell for a symbol, from a short ladder so that symbols can share their planes."""
    return 1.5 * 1.2 ** max(0, round(np.log(radius / 10 / 1.5) / np.log(1.2)))


def direction_planes(grey: Array, cell: float, least_contrast: float, pad: int) -> Array:
    """(16, rows, columns) uint8, with `pad` empty cells all round."""
    shrink = max(1, int(cell / 2))
    if shrink > 1:
        grey = cv2.resize(grey, None, fx=1 / shrink, fy=1 / shrink, interpolation=cv2.INTER_AREA)
    dx, dy = cv2.spatialGradient(cv2.GaussianBlur(grey, (3, 3), 0))
    rows, columns = (((np.arange(n) + 0.5) * shrink / cell).astype(int) + pad for n in grey.shape)
    bits = np.zeros((rows[-1] + pad + 1, columns[-1] + pad + 1), np.uint16)
    _mark_directions(dx, dy, int((2.5 * least_contrast / shrink) ** 2), rows, columns, bits)
    # A cell answers for the 2 x 2 cells about its top left corner.
    bits[1:] |= bits[:-1].copy()
    bits[:, 1:] |= bits[:, :-1].copy()
    planes = np.empty((_DIRECTIONS, *bits.shape), bool)
    for direction, plane in enumerate(planes):
        near = sum(1 << ((direction + step) % _DIRECTIONS) for step in (-1, 0, 1))
        np.not_equal(bits & np.uint16(near), 0, out=plane)
    return planes.view(np.uint8)


@kernel
def _mark_directions(
    dx: Array, dy: Array, least: int, rows: Array, columns: Array, bits: Array
) -> None:
    for y in range(dx.shape[0]):
        for x in range(dx.shape[1]):
            u, v = np.int32(dx[y, x]), np.int32(dy[y, x])
            if u * u + v * v > least:
                # The arctangent of the smaller over the larger, in sixteenths of a half turn.
                ratio = min(abs(u), abs(v)) / max(abs(u), abs(v))
                angle = ratio * (5.39 - 1.39 * ratio)
                angle = 8 - angle if abs(v) > abs(u) else angle
                angle = 16 - angle if u * v < 0 else angle
                bits[rows[y], columns[x]] |= 1 << (int(angle + 0.5) & 15)


def scan(
    planes: Array, pad: int, cell: float, symbol: Symbol, scales: tuple[float, float], rotate: bool
) -> Array:
    """Promising poses, (n, 4): the centre's x and y, then scale times cosine and sine."""
    step = _STEP * cell / symbol.radius
    count = max(1, int(np.ceil(np.log(scales[1] / scales[0]) / step)))
    sizes = np.geomspace(*scales, 2 * count + 1)[1::2]
    turns = 4 * int(np.ceil(np.pi / 2 / step)) if rotate else 1
    poses = np.exp(2j * np.pi * np.arange(turns) / turns)[:, None] * sizes
    edges = np.resize(symbol.edges, (SCAN_POINTS, 4)).view(np.complex64)
    points = poses[..., None] * edges[:, 0] / cell
    direction = np.rint(np.angle(poses[..., None] * edges[:, 1]) * _DIRECTIONS / np.pi).astype(int)
    _, height, width = planes.shape
    rows = direction % _DIRECTIONS * height + np.rint(points.imag)
    offsets = rows * width + np.rint(points.real)
    # Counted from the first place that is tried, every offset is positive.
    first = pad * width + pad
    offsets = (offsets + first).astype(np.uint64)
    votes = np.zeros((height - 2 * pad, width), np.uint8)
    least = int(_LEAST_SHARE * SCAN_POINTS)
    flat = planes.reshape(-1)
    _best_votes(flat, offsets.reshape(-1, SCAN_POINTS), least, votes.reshape(-1)[: -2 * pad])
    votes[:, -2 * pad :] = 0
    places = np.flatnonzero((votes >= least) & (votes == cv2.dilate(votes, None)))
    density = _density(planes, int(1.3 * symbol.radius / cell)).ravel()
    places = places[density[places + first] < _BUSIEST]
    chosen = np.full((len(places), _POSES_A_PLACE), -1)
    _best_poses(flat, offsets, places.astype(np.uint64), least, chosen)
    place, rank = np.nonzero(chosen >= 0)
    row, column = np.divmod(places[place], width)
    pose = poses.reshape(-1)[chosen[place, rank]]
    return np.column_stack([column * cell - 0.5, row * cell - 0.5, pose.real, pose.imag])


def _density(planes: Array, reach: int) -> Array:
    """The share of cells and directions that have an edge, within `reach` of each cell."""
    counts = planes.sum(axis=0, dtype=np.uint8)
    return cv2.boxFilter(counts, cv2.CV_32F, (2 * reach + 1,) * 2) / _DIRECTIONS


@kernel
def _best_votes(planes: Array, offsets: Array, least: int, best: Array) -> None:
    """The most votes of any pose at each place. Poses that fall behind `least` are dropped."""
    sums = np.empty(_BLOCK, np.uint8)
    for start in range(0, len(best), _BLOCK):
        count, base = np.uint64(min(_BLOCK, len(best) - start)), np.uint64(start)
        for pose in range(len(offsets)):
            for i in range(count):
                sums[i] = 0
            for k in range(0, SCAN_POINTS, _GROUP):
                a, b = base + offsets[pose, k], base + offsets[pose, k + 1]
                c, d = base + offsets[pose, k + 2], base + offsets[pose, k + 3]
                e, f = base + offsets[pose, k + 4], base + offsets[pose, k + 5]
                g, h = base + offsets[pose, k + 6], base + offsets[pose, k + 7]
                most = np.uint8(0)
                for i in range(count):
                    total = np.uint8(
                        sums[i]
                        + (planes[a + i] + planes[b + i] + planes[c + i] + planes[d + i])
                        + (planes[e + i] + planes[f + i] + planes[g + i] + planes[h + i])
                    )
                    sums[i] = total
                    most = max(most, total)
                if most < (k + _GROUP) * least / SCAN_POINTS - 2:
                    break
            else:
                for i in range(count):
                    best[base + i] = max(best[base + i], sums[i])


@kernel
def _best_poses(planes: Array, offsets: Array, places: Array, least: int, chosen: Array) -> None:
    """The best few angles at each place: a symbol that is nearly symmetric has several."""
    turns, sizes, _ = offsets.shape
    votes, size_of = np.empty(turns, np.int64), np.empty(turns, np.int64)
    for p in range(len(places)):
        for turn in range(turns):
            votes[turn] = -1
            for size in range(sizes):
                total = 0
                for k in range(SCAN_POINTS):
                    total += planes[places[p] + offsets[turn, size, k]]
                if total > votes[turn]:
                    votes[turn], size_of[turn] = total, size
        floor = least
        for rank in range(chosen.shape[1]):
            turn = 0
            for other in range(turns):
                turn = other if votes[other] > votes[turn] else turn
            if votes[turn] < floor:
                break
            floor = max(floor, votes[turn] - 6)
            chosen[p, rank] = turn * sizes + size_of[turn]
            for step in range(-2, 3):
                votes[(turn + step) % turns] = -1
