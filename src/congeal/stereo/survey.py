"""A quick match of shrunken views, to learn how the pair differs before the real search."""

from dataclasses import dataclass, replace

import cv2
import numpy as np

from congeal.arrays import Array
from congeal.stereo.holes import SPECKLE_AREA, without_speckles
from congeal.stereo.matching import Volumes, search
from congeal.stereo.views import MIN_SIDE, View, with_like_tones

LEAST_MATCHES = 200
LEAST_MATCHED_SHARE = 0.15
LEAST_SLOPE = 0.04  # A gentler one costs the search less accuracy than resampling would.
RANGE_SURVEY_WIDTH = 240

_BASELINE = 6  # Slopes are measured between cells this far apart.


@dataclass(frozen=True)
class Survey:
    """Disparity, in full-size pixels, at every `step`-th pixel; NaN where nothing matched."""

    disparity: Array
    step: int

    @property
    def found(self) -> Array:
        return self.disparity[np.isfinite(self.disparity)]


def survey(left: View, right: View, lowest: int, highest: int, step: int) -> Survey:
    """Match the views at `1 / step` of their size."""
    height, width = (side // step for side in left.pixels.shape[:2])

    def shrunk(view: View, mirrored: bool) -> Array:
        pixels = view.pixels[: height * step, : width * step]
        if pixels.dtype not in (np.uint8, np.uint16):
            pixels = pixels.astype(np.float32, copy=False)
        small = cv2.resize(pixels, (width, height), interpolation=cv2.INTER_AREA)
        return replace(view, pixels=np.atleast_3d(small)).colour(mirrored=mirrored)

    first = lowest // step - 1
    count = -(-highest // step) + 2 - first
    disparity, _, valid = search(shrunk(left, False), shrunk(right, True), first, count, Volumes())
    return Survey(np.where(valid, disparity * step, np.nan), step)


def toned(left: View, right: View, coarse: Survey) -> tuple[View, View]:
    """The views with their tones matched on what both of them see."""
    cells = np.argwhere(np.isfinite(coarse.disparity))
    if len(cells) < LEAST_MATCHES:
        return left, right
    rows, columns = cells.T * coarse.step + coarse.step // 2
    matches = np.rint(columns - coarse.found).astype(int).clip(0, left.pixels.shape[1] - 1)
    return with_like_tones(left, right, rows, np.array([columns, matches]))


def search_range(left: View, right: View) -> tuple[int, int] | None:
    """A range that holds the scene, from trying half the width each way; None if little matches."""
    height, width, _ = left.pixels.shape
    step = max(1, min(-(-width // RANGE_SURVEY_WIDTH), height // MIN_SIDE))
    reach = min(width // 2, RANGE_SURVEY_WIDTH * step)
    coarse = survey(left, right, -reach, reach, step)
    # Among so many candidates, small patches match by chance.
    large = without_speckles(
        np.nan_to_num(coarse.disparity / step),
        np.isfinite(coarse.disparity),
        area=max(SPECKLE_AREA, coarse.disparity.size // 400),
    )
    if large.mean() < LEAST_MATCHED_SHARE:
        return None
    lowest, highest = np.quantile(coarse.disparity[large], (0.0005, 0.9995))
    room = 0.15 * (highest - lowest) + 2 * step + 2  # For things too thin to survive shrinking.
    return int(np.floor(lowest - room)), int(np.ceil(highest + room))


def common_slope(coarse: Survey) -> float:
    """The horizontal gradient of disparity that most of the scene shares, if it is a steep one.

    A view that is wider than the other by a factor `1 - s` adds `s` to every gradient.
    """
    slopes = (coarse.disparity[:, _BASELINE:] - coarse.disparity[:, :-_BASELINE]).ravel()
    slopes = slopes[np.isfinite(slopes)] / (_BASELINE * coarse.step)
    if len(slopes) < LEAST_MATCHES:
        return 0.0
    slope = float(np.median(slopes))
    is_shared = np.mean(np.abs(slopes - slope) < np.abs(slopes)) > 0.7
    return slope if is_shared and LEAST_SLOPE < abs(slope) < 0.5 else 0.0
