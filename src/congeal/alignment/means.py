"""The mean of a set before and after aligning, in the images' own units."""

import operator
from functools import partial

import numpy as np

from congeal.alignment.aligned_set import AlignedSet
from congeal.alignment.frame import Frame
from congeal.alignment.pyramids import with_channels
from congeal.alignment.stacks import Batch, Stack
from congeal.alignment.streaming import Congealing
from congeal.alignment.trust import BLANK, MISMATCH
from congeal.arrays import Array
from congeal.errors import InputError
from congeal.geometry.warping import warp_image


def means_of(
    stack: Stack, congealing: Congealing, aligned: AlignedSet, n_jobs: int | None
) -> tuple[Array, Array]:
    """Of the images that match, each counted where it is in view and unmasked."""
    status, channels = congealing.outcomes["status"], congealing.channels
    members = status < MISMATCH if (status < MISMATCH).any() else status < BLANK
    function = partial(_sum_batch, congealing.reference.frame, aligned, members, channels)
    size = max(4, aligned.images_a_batch)
    sums = stack.summarise(function, operator.iadd, size, n_jobs, "Averaging")
    totals, counts = sums[:, :-1], sums[:, -1:]
    overall = totals.sum(axis=(2, 3), keepdims=True) / max(counts.sum() / 2, 1e-9)
    means = np.where(counts > 0, totals / np.maximum(counts, 1e-9), overall)
    before, after = means[:, 0] if channels == 1 else np.moveaxis(means, 1, 3).copy()
    return before, after


def _sum_batch(
    frame: Frame, aligned: AlignedSet, members: Array, channels: int, batch: Batch
) -> Array:
    """(2, channels + 1, h, w). Before and after: the images' sum, and how many cover a pixel."""
    batch = batch.select(members[batch.rows])
    sums = np.zeros((2, channels + 1, *frame.shape()))
    for row, (image, mask) in zip(batch.rows, batch.read(), strict=True):
        if isinstance(image, InputError):
            raise InputError(f"Image {row} could not be read a second time: {image}.")
        shape, planes = image.shape[:2], with_channels(image, channels).transpose(2, 0, 1)
        in_view = np.ones(shape, np.float32) if mask is None else mask.astype(np.float32)
        # Interpolating with zeros outside weights a pixel and its count alike.
        for index, plane in enumerate([*(planes if mask is None else planes * mask), in_view]):
            sums[1, index] += aligned.warp(row, plane, fill=0)
            if shape != frame.shape():
                plane = warp_image(plane, frame.placement(shape), frame.shape(), fill=0)
            sums[0, index] += plane
    return sums
