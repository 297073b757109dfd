"""OpenCV's semi-global block matcher, set up to give a dense map."""

import cv2
import numpy as np

from congeal.arrays import Array


def sgbm_raw(left: Array, right: Array, max_disparity: int) -> Array:
    """Disparity with holes as NaN. The left edge is padded, or SGBM would leave it empty."""
    count = -(-max_disparity // 16) * 16
    matcher = cv2.StereoSGBM_create(
        numDisparities=count,
        blockSize=3,
        P1=216,
        P2=864,
        disp12MaxDiff=1,
        preFilterCap=63,
        uniquenessRatio=10,
        speckleWindowSize=100,
        speckleRange=2,
        mode=cv2.STEREO_SGBM_MODE_SGBM_3WAY,
    )
    padded = (
        cv2.copyMakeBorder(view, 0, 0, count, 0, cv2.BORDER_REPLICATE) for view in (left, right)
    )
    sixteenths = matcher.compute(*padded)[:, count:]
    return np.where(sixteenths < 0, np.nan, sixteenths / np.float32(16))


def sgbm(left: Array, right: Array, max_disparity: int) -> Array:
    """The same, with each hole filled from its farther side."""
    raw = sgbm_raw(left, right, max_disparity)

    def carried(rows: Array) -> Array:
        last = np.maximum.accumulate(np.where(np.isnan(rows), 0, np.arange(rows.shape[1])), axis=1)
        return np.take_along_axis(rows, last, axis=1)

    return np.nan_to_num(np.fmin(carried(raw), carried(raw[:, ::-1])[:, ::-1]))
