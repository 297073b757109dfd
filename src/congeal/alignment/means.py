"""The mean of a set before and after aligning, in the images' own units."""

import operator
from functools import partial

import numpy as np

from congeal.alignment.frame import MAX_CHANNELS
from congeal.alignment.pyramids import in_frame
from congeal.alignment.stacks import Batch, Stack
from congeal.alignment.streaming import Congealing
from congeal.alignment.templates import new_fits, summed
from congeal.alignment.trust import BLANK, MISMATCH
from congeal.arrays import Array
from congeal.errors import InputError
from congeal.parallel import chunk_slices


def means_of(stack: Stack, congealing: Congealing, n_jobs: int | None) -> tuple[Array, Array]:
    """Of the images that match, each counted where it is in view and unmasked."""
    status, channels = congealing.outcomes["status"], congealing.channels
    members = status < MISMATCH if (status < MISMATCH).any() else status < BLANK
    function = partial(_sum_batch, congealing, members, channels)
    size = max(4, congealing.reference.frame.images_a_task(len(stack)))
    sums = stack.summarise(function, operator.iadd, size, n_jobs, "Averaging")
    means, counts = sums[:, :-1], sums[:, -1:]
    overall = means[0].sum(axis=(1, 2), keepdims=True) / max(counts[0].sum(), 1)
    means /= np.maximum(counts, 1)
    np.copyto(means, overall, where=counts == 0)
    before, after = (means[:, 0] if channels == 1 else np.moveaxis(means, 1, 3)).copy()
    return before, after


def _sum_batch(congealing: Congealing, members: Array, channels: int, batch: Batch) -> Array:
    """(2, channels + 1, h, w). Before and after: the images' sum, and how many cover a pixel."""
    frame, elastic = congealing.reference.frame, congealing.reference.motion == "elastic"
    batch = batch.select(members[batch.rows])
    planes = np.empty((len(batch), channels, *frame.shape()), np.float32)
    for place, (image, mask) in enumerate(batch.read()):
        if isinstance(image, InputError):
            raise InputError(f"Image {batch.rows[place]} could not be read again: {image}.")
        planes[place] = in_frame(image, mask, frame, channels)
    unmoved, outcomes = new_fits(np.arange(len(batch)), 1), congealing.outcomes[batch.rows]
    moved = unmoved.copy()
    moved["matrix"], moved["bend"] = outcomes["matrix"], outcomes["bend"]
    sums = np.empty((2, channels + 1, *frame.shape()), np.float32)
    for some in chunk_slices(channels, MAX_CHANNELS):
        images = np.ascontiguousarray(planes[:, some])
        for out, fits, bends in zip(sums, (unmoved, moved), (False, elastic), strict=True):
            totals, counts = summed(frame, 0, images, fits, bends, 1)
            out[some], out[-1] = totals, counts[0]
    return sums
