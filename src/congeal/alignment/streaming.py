"""Congealing at any size: a sample is congealed in memory, and the rest stream past its mean."""

import hashlib
import math
import operator
from collections import Counter
from dataclasses import dataclass
from functools import partial

import numpy as np

from congeal.alignment.aligned_set import AlignedSet
from congeal.alignment.congealing import OBJECTIVES, congeal_batch
from congeal.alignment.frame import MAX_CHANNELS, Frame
from congeal.alignment.pyramids import Pyramids, in_frame, narrowed
from congeal.alignment.reference import Reference
from congeal.alignment.stacks import Batch, Stack
from congeal.alignment.trust import BLANK, MISMATCH, STATUSES, UNREADABLE, is_sane
from congeal.arrays import Array
from congeal.errors import InputError, check_choice
from congeal.geometry.motions import BENDS, GENERATOR_COUNTS, centring
from congeal.geometry.transforms import Affine, Projective
from congeal.parallel import chunk_slices, map_chunks

SAMPLE_IMAGES = 1024
SAMPLE_PIXELS = 1 << 24
_LEAST_SAMPLE = 12
_SIZES_TO_SEE = 9  # The frame has the median size of this many images.

# What is kept of each image. The warp is in the frame's coordinates.
OUTCOME = np.dtype(
    [
        ("matrix", "f8", (3, 3)),
        ("bend", "f4", (2, BENDS)),
        ("quality", "f4"),
        ("status", "i1"),
        ("shape", "i8", (2,)),
        ("channels", "i8"),
        ("fingerprint", "u8"),
    ]
)


@dataclass(frozen=True)
class Congealing:
    """All that congealing a set found.

    Attributes
    ----------
    reference : what further images are aligned to.
    outcomes : (n,) `OUTCOME` records.
    correction : (3, 3). What centres the whole set, where the reference is centred on a sample.
    history : the objective before congealing and after each sweep.
    """

    reference: Reference
    outcomes: Array
    correction: Array
    history: Array

    @property
    def channels(self) -> int:
        """The most channels that an image of the set has."""
        return int(self.outcomes["channels"].max())

    def align(self, stack: Stack, n_jobs: int | None) -> Array:
        """Outcomes for any images: those already known, and the funnel's for the rest."""
        known = self.outcomes[np.argsort(self.outcomes["fingerprint"], kind="stable")]
        function = partial(_align_batch, self.reference, self.correction, known)
        size = self.reference.frame.images_a_task(len(stack))
        return np.concatenate(stack.summarise(function, operator.iadd, size, n_jobs, "Aligning"))

    def describe(self, outcomes: Array) -> AlignedSet:
        """Outcomes in pixels and words."""
        frame, motion = self.reference.frame, self.reference.motion
        matrices = frame.placement(outcomes["shape"]) @ frame.to_pixels(outcomes["matrix"])
        return AlignedSet(
            (Projective if motion == "projective" else Affine)(matrices),
            outcomes["bend"] * np.float32(frame.side) if motion == "elastic" else None,
            outcomes["quality"].copy(),
            STATUSES[outcomes["status"]],
            outcomes["shape"].copy(),
            frame.shape(),
        )


def congeal_stack(stack: Stack, motion: str, objective: str, n_jobs: int | None) -> Congealing:
    """Align every image of a stack to the set's own mean, holding only a sample in memory."""
    check_choice("motion", motion, GENERATOR_COUNTS)
    check_choice("objective", objective, OBJECTIVES)
    # A shuffle, since every k-th image of a stack may be the same channel or the same pose.
    order = np.random.default_rng(0).permutation(len(stack))
    frame = _frame_for(stack, order, motion)
    room = SAMPLE_PIXELS // (frame.channels * math.prod(frame.shape(frame.levels[0])))
    count = min(max(room, _LEAST_SAMPLE), SAMPLE_IMAGES)
    for part in chunk_slices(len(stack), count):  # The first will do unless it is all blank.
        rows = np.sort(order[part])
        pyramids, sampled = _read(frame, stack.take(rows), n_jobs, "Reading")
        if not pyramids.blank.all():
            break
    else:
        raise InputError("Every image is blank or wholly masked, so there is nothing to align.")
    congealed = congeal_batch(frame, pyramids, motion, objective, n_jobs)
    del pyramids
    reference, correction = congealed.reference, np.eye(3)
    _record(sampled, congealed.fits, congealed.status)
    if len(rows) == len(stack):
        return Congealing(reference, sampled, correction, congealed.history)

    function = partial(_align_others, reference, rows)
    others = stack.summarise(
        function, operator.iadd, frame.images_a_task(len(stack)), n_jobs, "Aligning"
    )
    outcomes = np.empty(len(stack), OUTCOME)
    outcomes[rows] = sampled
    outcomes[np.delete(np.arange(len(stack)), rows)] = np.concatenate(others)
    members = outcomes["status"] < MISMATCH
    # Bends are tied to the frame that they were fitted in, so that frame cannot move.
    if motion != "elastic" and members.any():
        correction = centring(outcomes["matrix"][members])
        outcomes["matrix"][outcomes["status"] < BLANK] @= correction
    return Congealing(reference, outcomes, correction, congealed.history)


def _frame_for(stack: Stack, order: Array, motion: str) -> Frame:
    """The median size of a few images, and their channels if they have distinct ones."""
    problem, shapes, channels = None, [], []
    for part in chunk_slices(len(order), _SIZES_TO_SEE):
        for image, _ in stack.take(np.sort(order[part])).read():
            if isinstance(image, InputError):
                problem = problem or image
                continue
            shapes.append(image.shape[:2])
            first, *others = np.moveaxis(np.atleast_3d(image), 2, 0)
            is_colour = any((plane != first).any() for plane in others)
            channels.append(image.shape[2] if is_colour and image.shape[2] <= MAX_CHANNELS else 1)
        if shapes:
            break
    else:
        raise InputError(f"None of the images could be read: {problem}.")
    height, width = np.sort(shapes, axis=0)[len(shapes) // 2].tolist()
    resizes = GENERATOR_COUNTS[motion] >= GENERATOR_COUNTS["similarity"]
    return Frame(height, width, Counter(channels).most_common(1)[0][0], resizes)


def _read(
    frame: Frame, batch: Batch, n_jobs: int | None, task: str | None = None
) -> tuple[Pyramids, Array]:
    """The pyramids of a batch, and outcomes that leave each image where it is."""
    pyramids, outcomes = Pyramids.empty(frame, len(batch)), np.zeros(len(batch), OUTCOME)
    outcomes["matrix"], outcomes["status"], outcomes["shape"] = np.eye(3), BLANK, frame.shape()

    shapes, channels = outcomes["shape"], outcomes["channels"]
    fingerprints = outcomes["fingerprint"]

    def read_part(part: slice) -> None:
        planes = np.zeros((part.stop - part.start, frame.channels, *frame.shape()), np.float32)
        for index, (image, mask) in enumerate(batch.select(part).read()):
            row = part.start + index
            if isinstance(image, InputError):
                outcomes["status"][row] = UNREADABLE
                continue
            planes[index] = in_frame(narrowed(image), mask, frame, frame.channels)
            shapes[row], channels[row] = image.shape[:2], math.prod(image.shape[2:])
            fingerprints[row] = _fingerprint(image)
        pyramids.put(part, frame, planes)

    map_chunks(read_part, len(batch), frame.images_a_task(len(batch)), n_jobs, task)
    return pyramids, outcomes


def _fingerprint(image: Array) -> int:
    digest = hashlib.sha1(str(image.shape).encode(), usedforsecurity=False)
    digest.update(np.ascontiguousarray(image).data)
    return int.from_bytes(digest.digest()[:8])


def _record(outcomes: Array, fits: Array, status: Array) -> None:
    lost = ~is_sane(fits["matrix"])
    fits["matrix"][lost], fits["bend"][lost], status[lost] = np.eye(3), 0, MISMATCH
    fits["quality"] = np.nan_to_num(fits["quality"])
    for name in ("matrix", "bend", "quality"):
        outcomes[name][fits["image"]] = fits[name]
    outcomes["status"][fits["image"]] = status


def _align_others(reference: Reference, sampled_rows: Array, batch: Batch) -> list[Array]:
    others = batch.select(~np.isin(batch.rows, sampled_rows, kind="table"))
    return _align_batch(reference, np.eye(3), np.empty(0, OUTCOME), others)


def _align_batch(
    reference: Reference, correction: Array, known: Array, batch: Batch
) -> list[Array]:
    """`known` outcomes, sorted by fingerprint, are reused for the same pixels."""
    pyramids, outcomes = _read(reference.frame, batch, 1)
    is_new = ~pyramids.blank
    if len(known) and batch.masks is None:
        places = np.searchsorted(known["fingerprint"], outcomes["fingerprint"]) % len(known)
        is_known = is_new & (known["fingerprint"][places] == outcomes["fingerprint"])
        outcomes[is_known] = known[places[is_known]]
        is_new &= ~is_known
    if is_new.any():
        fits, status = reference.align(pyramids, np.flatnonzero(is_new))
        fits["matrix"] @= correction
        _record(outcomes, fits, status)
    return [outcomes]
