"""The whole of single-layer stereo: survey the pair, undo how its views differ, and match."""

from dataclasses import replace

import cv2
import numpy as np

from congeal.arrays import Array
from congeal.stereo.holes import MAX_DISPARITIES
from congeal.stereo.lanes import LANES
from congeal.stereo.matching import match_views
from congeal.stereo.survey import Survey, common_slope, survey, toned
from congeal.stereo.views import MIN_SIDE, View, sampling_step


def match_opaque(
    left: View, right: View, lowest: int, highest: int, n_jobs: int | None, refine: bool = True
) -> list[Array]:
    """Disparity, certainty and validity, each (h, w). `refine` runs the CCA and phase stage."""
    shape = left.pixels.shape[:2]
    coarse = survey(left, right, lowest, highest, min(sampling_step(shape), min(shape) // MIN_SIDE))
    left, right = toned(left, right, coarse)
    slope = common_slope(coarse)
    if slope and (highest - lowest + abs(slope) * shape[1]) / (1 - slope) + 3 < MAX_DISPARITIES:
        maps = _match_rescaled(left, right, lowest, highest, slope, n_jobs, refine)
    else:
        maps = match_views(left, right, *_candidates(lowest, highest, coarse), n_jobs, refine)
    np.clip(maps[0], lowest, highest, out=maps[0])
    return maps


def _candidates(lowest: int, highest: int, coarse: Survey) -> tuple[int, int]:
    """The first disparity to try, and how many.

    The usual ranges, such as 0 to 64, overflow whole vectors by one. An end that the scene keeps
    well away from is then left out; the phase stage can still reach it from its neighbour.
    """
    count = highest - lowest + 1
    if count % LANES != 1 or not len(found := coarse.found):
        return lowest, count
    least, most = np.quantile(found, (0.005, 0.995))
    if max(least - lowest, highest - most) < 2 + coarse.step / 4:
        return lowest, count
    return lowest + int(least - lowest > highest - most), count - 1


def _match_rescaled(
    left: View,
    right: View,
    lowest: int,
    highest: int,
    slope: float,
    n_jobs: int | None,
    refine: bool,
) -> list[Array]:
    """Match with the right view resampled to the left one's scale, on a canvas that holds both."""
    height, width, _ = left.pixels.shape
    scale = 1 - slope
    canvas = max(width, int(width / scale))

    def resampled(view: View, scale: float) -> View:
        pixels = cv2.warpAffine(
            view.pixels.astype(np.float32),
            np.array([[scale, 0, 0], [0, 1, 0]], float),
            (canvas, height),
            flags=cv2.INTER_LANCZOS4 | cv2.WARP_INVERSE_MAP,
            borderMode=cv2.BORDER_REPLICATE,
        )
        return replace(view, pixels=np.atleast_3d(pixels))

    left = replace(left, pixels=np.pad(left.pixels, ((0, 0), (0, canvas - width), (0, 0)), "edge"))
    first = int(np.floor((lowest - max(0, slope * width)) / scale))
    last = int(np.ceil((highest - min(0, slope * width)) / scale))
    maps = match_views(left, resampled(right, scale), first, last - first + 1, n_jobs, refine)
    disparity, certainty, valid = (values[:, :width] for values in maps)
    x = np.arange(width, dtype=np.float32)
    disparity = slope * x + scale * disparity
    valid = valid & (x - disparity < width) & (lowest - 1 < disparity) & (disparity < highest + 1)
    return [disparity, certainty * valid, valid]
