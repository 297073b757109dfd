"""The mean of a set before and after aligning, in the images' own units."""

import operator
from functools import partial

import numpy as np

from congeal.alignment.pyramids import in_frame
from congeal.alignment.stacks import Batch, Stack
from congeal.alignment.streaming import Congealing
from congeal.alignment.templates import new_fits, summed
from congeal.alignment.trust import BLANK, MISMATCH
from congeal.arrays import Array
from congeal.errors import InputError


def means_of(stack: Stack, congealing: Congealing, n_jobs: int | None) -> tuple[Array, Array]:
    """Of the images that match, each counted where it is in view and unmasked."""
    status, channels = congealing.outcomes["status"], congealing.channels
    members = status < MISMATCH if (status < MISMATCH).any() else status < BLANK
    function = partial(_sum_batch, congealing, members, channels)
    size = max(4, congealing.reference.frame.images_a_task(len(stack)))
    totals, counts = stack.summarise(function, operator.iadd, size, n_jobs, "Averaging")
    overall = totals[0].sum(axis=(1, 2), keepdims=True) / max(counts[0, 0].sum(), 1)
    means = np.where(counts > 0, totals / np.maximum(counts, 1), overall)
    before, after = means[:, 0] if channels == 1 else np.moveaxis(means, 1, 3).copy()
    return before, after


def _sum_batch(congealing: Congealing, members: Array, channels: int, batch: Batch) -> Array:
    """(2, 2, channels, h, w): sums, then how many images cover a pixel; before, then after."""
    frame, elastic = congealing.reference.frame, congealing.reference.motion == "elastic"
    batch = batch.select(members[batch.rows])
    planes = np.empty((channels, len(batch), 1, *frame.shape()), np.float32)
    for place, (image, mask) in enumerate(batch.read()):
        if isinstance(image, InputError):
            raise InputError(f"Image {batch.rows[place]} could not be read again: {image}.")
        planes[:, place, 0] = in_frame(image, mask, frame, channels)
    fits, outcomes = new_fits(np.arange(len(batch)), 1), congealing.outcomes[batch.rows]
    fits["matrix"], fits["bend"] = outcomes["matrix"], outcomes["bend"]
    sums = np.empty((2, 2, channels, *frame.shape()))
    for channel, images in enumerate(planes):
        known = np.isfinite(images)
        sums[:, 0, channel] = np.where(known, images, 0).sum(axis=(0, 1)), known.sum(axis=(0, 1))
        sums[:, 1, channel] = summed(frame, 0, images, fits, elastic, 1)[:, 0]
    return sums
