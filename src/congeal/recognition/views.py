"""Turned and mirrored copies of examples.

Alignment moves features but does not turn them, and it only descends to the nearest minimum. So
poses that the prior allows are tried as separate starts.
"""

from dataclasses import dataclass

import numpy as np

from congeal.arrays import Array
from congeal.operators.normalising import frame_to_input, normalise
from congeal.operators.normalising_kernels import SIZE
from congeal.recognition.examples import Rows, to_bytes

_CANVAS = 64


@dataclass(frozen=True)
class Poses(Rows):
    """Angles in radians, whether each is mirrored first, and the price of each as a cost."""

    angle: Array
    mirrored: Array
    cost: Array


def posed(frames: Array, moments: Array, poses: Poses) -> Array:
    """Each uint8 frame as it would be normalised had its original been drawn in its pose."""
    import cv2

    cos, sin, flip = np.cos(poses.angle), np.sin(poses.angle), np.where(poses.mirrored, -1, 1)
    turns = np.stack([flip * cos, -sin, flip * sin, cos], axis=1).reshape(-1, 2, 2)
    linear = turns @ frame_to_input(moments)
    linear *= 1.5 / np.linalg.norm(linear, 2, axis=(1, 2), keepdims=True)
    shift = (_CANVAS - 1) / 2 - linear.sum(axis=2, keepdims=True) * (SIZE - 1) / 2
    canvases = np.empty((len(frames), _CANVAS, _CANVAS), np.uint8)
    for frame, matrix, canvas in zip(frames, np.dstack([linear, shift]), canvases, strict=True):
        cv2.warpAffine(frame, matrix, canvas.shape, canvas, cv2.INTER_CUBIC)
    return to_bytes(normalise(canvases, lean=np.inf, n_jobs=1).images)
