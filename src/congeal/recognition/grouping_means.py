"""A clean picture of a group of glyphs: their mean, once congealed."""

import numpy as np

from congeal.alignment.matching import GlyphMatcher
from congeal.arrays import Array
from congeal.geometry.warp_prior import displacement, grid_points
from congeal.operators.normalising import Normalised, frame_to_input
from congeal.operators.normalising_kernels import SIZE

_SWEEPS = 2


def congealed_means(glyphs: Normalised, starts: Array, matcher: GlyphMatcher) -> Array:
    """The (k, 32, 32) means of the groups of glyphs that begin at rows `starts`.

    Each sweep warps every glyph onto its group's mean, less the group's mean warp, so that the
    mean grows sharper without drifting. The result has the glyphs' own proportions and slant.
    """
    counts = np.diff(starts, append=len(glyphs))
    group = np.repeat(np.arange(len(starts)), counts)

    def mean(values: Array) -> Array:
        return (np.add.reduceat(values, starts).T / counts).T.astype(np.float32)

    sources, pairs = matcher.prepare(glyphs.images), np.c_[np.arange(len(group)), group]
    points, means = grid_points(SIZE), mean(glyphs.images)
    for _ in range(_SWEEPS):
        warps = matcher.align(sources, matcher.prepare(means), pairs).warp
        moved = points + displacement(warps - mean(warps)[group], points)
        means = mean(_sampled(glyphs.images, moved))
    to_frame = np.linalg.inv(frame_to_input(mean(glyphs.moments)))
    # Of the frame's two axes, the one that was stretched less keeps its scale.
    to_frame /= np.diagonal(to_frame, axis1=1, axis2=2).min(axis=1)[:, None, None]
    return _sampled(means, points @ to_frame.swapaxes(1, 2))


def _sampled(frames: Array, points: Array) -> Array:
    """Each frame at its own (32 * 32, 2) points, given in frame widths from the centre."""
    import cv2

    pixels = (SIZE * points + (SIZE - 1) / 2).astype(np.float32).reshape(-1, SIZE, SIZE, 2)
    pairs = zip(frames, pixels, strict=True)
    return np.stack([cv2.remap(frame, at, None, cv2.INTER_CUBIC) for frame, at in pairs]).clip(0, 1)
