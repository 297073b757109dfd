"""Match in bands of rows: search both views, cross-check, fill, then refine by CCA and phase."""

import math
import threading
from collections.abc import Callable

import cv2
import numpy as np

from congeal.arrays import Array
from congeal.parallel import map_chunks, worker_count
from congeal.stereo import costs, holes, lanes, paths, phase
from congeal.stereo.views import View

BAND_ROWS = 200
MARGIN_ROWS = 12
WORKING_BYTES = 900_000_000  # Shared by all threads.


class Volumes(threading.local):
    """Each thread's two cost volumes, kept from band to band: fresh memory is slow to touch."""

    memory = np.empty((2, 0), np.int16)

    def shaped(self, *shape: int) -> list[Array]:
        size = math.prod(shape)
        if self.memory.shape[1] < size:
            vars(self).clear()  # Free the old pair first.
            self.memory = lanes.aligned_empty(2, size)
        return [volume[:size].reshape(shape) for volume in self.memory]


def search(
    left: Array, mirrored_right: Array, lowest: int, count: int, volumes: Volumes
) -> tuple[Array, Array, Array]:
    """Disparity with its holes filled, its lead over rivals, and where it was measured.

    The views are int16 (3, h, w). Mirrored, the right view is a left view, and so one routine
    serves for both.
    """
    depth = lanes.whole_vectors(count)
    margin = abs(lowest) + depth + lanes.LANES
    own, other = costs.describe(left, False, margin), costs.describe(mirrored_right, True, margin)
    volume, scratch = volumes.shaped(*left.shape[1:], depth)

    def match(steps: Array, own: Array, other: Array) -> tuple[Array, Array]:
        costs.aggregated_costs(own, other, steps, lowest, count, volume)
        index, lead = paths.best_disparities(volume, steps, count, scratch)
        return index + np.float32(lowest), lead

    steps = costs.colour_steps(left)
    disparity, lead = match(steps, own, other)
    valid = lead > holes.LEAST_LEAD
    from_right = cv2.flip(match(costs.colour_steps(mirrored_right), other, own)[0], 1)
    holes.cross_check(disparity, from_right, valid)
    valid = holes.without_speckles(disparity, valid)
    return holes.filled(disparity, valid, from_right, steps), lead, valid


def match_band(
    left: View, right: View, rows: slice, lowest: int, count: int, volumes: Volumes, refine: bool
) -> tuple[Array, Array, Array]:
    """Disparity, certainty and validity for some rows."""
    colour, mirrored = left.colour(rows), right.colour(rows, mirrored=True)
    found, lead, valid = search(colour, mirrored, lowest, count, volumes)
    disparity = cv2.medianBlur(holes.voted(found, valid, colour), 3)
    valid &= np.abs(disparity - found) <= 1
    if not refine:
        return disparity, lead.clip(0) * valid, valid
    greys = grey(colour), cv2.flip(grey(mirrored), 1)
    disparity, correlation = phase.refine(*greys, disparity, valid)
    return disparity, np.sqrt(correlation * lead.clip(0)) * valid, valid


def grey(colour: Array) -> Array:
    """float32 (h, w) from levels (3, h, w)."""
    return (colour[0] + colour[1] + colour[2]) * np.float32(1 / 3)


def in_bands(
    work: Callable[[slice], tuple[Array, ...]],
    height: int,
    row_bytes: int,
    n_jobs: int | None,
    task: str,
    margin: int = MARGIN_ROWS,
) -> list[Array]:
    """Join the maps (..., rows, w) that `work` makes from overlapping bands of rows.

    The bands depend on the image alone. Memory, at `row_bytes` a row, limits the threads.
    """
    most_rows = np.clip(WORKING_BYTES // (2 * row_bytes) - 2 * margin, margin, BAND_ROWS)
    bands = 1 if height <= 4 * margin else 2 * -(-height // (2 * int(most_rows)))
    size = -(-height // bands)
    affordable = max(1, WORKING_BYTES // (row_bytes * (size + 2 * margin)))

    def band(rows: slice) -> list[Array]:
        top = max(0, rows.start - margin)
        maps = work(slice(top, rows.stop + margin))
        return [values[..., rows.start - top : rows.stop - top, :] for values in maps]

    parts = map_chunks(band, height, size, min(worker_count(n_jobs), affordable), task)
    return [np.concatenate(maps, axis=-2) for maps in zip(*parts, strict=True)]


def match_views(
    left: View, right: View, lowest: int, count: int, n_jobs: int | None, refine: bool = True
) -> list[Array]:
    """Disparity, certainty and validity, each (h, w), for `count` disparities from `lowest`."""
    height, width, _ = left.pixels.shape
    volumes = Volumes()
    disparity, certainty, valid = in_bands(
        lambda rows: match_band(left, right, rows, lowest, count, volumes, refine),
        height,
        width * (4 * lanes.whole_vectors(count) + 200),
        n_jobs,
        "Matching",
    )
    holes.continue_slopes(disparity, valid)
    return [disparity, certainty, valid]
