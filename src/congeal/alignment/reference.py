"""What congealing learned: all that is needed to align one more image."""

import math
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any

import numpy as np

from congeal.alignment.entropy import EntropyDescent, as_ink
from congeal.alignment.frame import Frame
from congeal.alignment.funnel import Funnel, Target
from congeal.alignment.pyramids import Pyramids
from congeal.alignment.templates import new_fits
from congeal.alignment.trust import MISMATCH, Standard
from congeal.arrays import Array
from congeal.errors import InputError, check_choice
from congeal.geometry.motions import GENERATOR_COUNTS

_ENTROPY_STEPS = 12


@dataclass(frozen=True)
class Reference:
    """A congealed set's mean, and how well its images fit that.

    Attributes
    ----------
    mean_ink : float32 (h * w,) at the frame's ink level, or None under least squares.
    """

    frame: Frame
    motion: str
    target: Target
    standard: Standard
    mean_ink: Array | None
    dark_ink: bool

    @property
    def objective(self) -> str:
        """The objective that the set was congealed under."""
        return "least_squares" if self.mean_ink is None else "entropy"

    def align(self, pyramids: Pyramids, images: Array) -> tuple[Array, Array]:
        """The fits and statuses of some images of a batch, each on its own."""
        fits = self._funnel.align(pyramids, new_fits(images, self.frame.channels))
        doubtful = self.standard.deserves_another_search(fits, self.frame)
        if doubtful.any():
            fits[doubtful] = self._funnel.retry(
                pyramids, fits[doubtful], self.standard.holds_copies
            )
        status = self.standard.judge(fits, self.frame)
        if self.mean_ink is not None and (matches := status < MISMATCH).any():
            ink = as_ink(pyramids.sharp, self.dark_ink)
            descent = EntropyDescent(
                self.frame, self.motion, self.target.upright, ink, fits[matches]
            )
            terms = descent.newton_terms(self.mean_ink)
            for _ in range(_ENTROPY_STEPS):
                descent.step(descent.aligned(), self.mean_ink, terms)
            fits[matches] = descent.fits
        return fits, status

    @cached_property
    def _funnel(self) -> Funnel:
        return Funnel(self.frame, self.motion, self.target)

    def __getstate__(self) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in fields(self)}

    def __setstate__(self, state: dict[str, Any]) -> None:
        Reference.__init__(self, **state)
        check_choice("motion", self.motion, GENERATOR_COUNTS)
        frame, level = self.frame, self.frame.levels[0]
        expected: list[tuple[Array, tuple[int, ...]]] = [
            (self.target.mean, (frame.channels, *frame.shape(level)))
        ]
        if self.mean_ink is not None:
            expected.append((self.mean_ink, (math.prod(frame.shape(frame.ink_level)),)))
        is_sound = all(
            array.shape == shape and array.dtype == np.float32 for array, shape in expected
        )
        if not is_sound or self.target.level != level:
            raise InputError("its mean image does not fit its frame.")
