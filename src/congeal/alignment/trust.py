"""Which alignments to trust, judged against how well the rest of their set fits."""

from dataclasses import dataclass

import numpy as np

from congeal.alignment.frame import Frame
from congeal.arrays import Array
from congeal.geometry.motions import turn_angles

STATUSES = np.array(["aligned", "mismatch", "ambiguous", "uncertain", "blank", "unreadable"])
ALIGNED, MISMATCH, AMBIGUOUS, UNCERTAIN, BLANK, UNREADABLE = range(len(STATUSES))

_LEAST_QUALITY = 0.35
_LEAST_OVERLAP = 0.3
_MOST_STRETCH = 2.5
_SCATTER_FLOOR = 0.01  # Copies that differ by less than this share of their variance all fit.
_COPIES_SCATTER = 0.012
_NOISE_CORRELATION = 2.7  # Smoothing ties seven neighbouring residuals together; this is the root.


@dataclass(frozen=True)
class Standard:
    """What is usual in a set of fits.

    Attributes
    ----------
    holds_copies : whether the images show one thing, rather than different things of a kind.
    noise : the grain of a typical image.
    scatter, most_scatter : the typical and the largest acceptable share of a fit that is residual.
    most_misfit : above this, a wider search is worth its time.
    most_turn, most_shift : the limits of the poses that the set makes plausible.
    """

    holds_copies: bool
    noise: float
    scatter: float
    most_scatter: float
    most_misfit: float
    most_turn: float
    most_shift: float

    @classmethod
    def of(cls, fits: Array) -> "Standard":
        """From fits of which more than half are right, not counting those that match nothing."""
        matches = fits["quality"] >= _LEAST_QUALITY
        fits = fits[matches] if matches.any() else fits
        noise = _median(fits["noise"])
        scatter, most_scatter = _typical_and_most(_scatter(fits, noise), 3.0, 4.0)
        _, most_misfit = _typical_and_most(fits["misfit"] + 0.02, 1.3, 3.0)
        turn = _median(np.abs(turn_angles(fits["matrix"])))
        shift = _median(np.hypot(*fits["matrix"][:, :2, 2].T))
        holds_copies = _median(difference(fits)) < 1
        return cls(
            holds_copies, noise, scatter, most_scatter, most_misfit - 0.02, 5 * turn, 3 * shift
        )

    def deserves_another_search(self, fits: Array, frame: Frame) -> Array:
        """(n,) bool: whether a fit is poor enough that a better pose may have been missed."""
        return (fits["misfit"] > self.most_misfit) | (self.judge(fits, frame) == MISMATCH)

    def judge(self, fits: Array, frame: Frame, members: int = 0) -> Array:
        """An index into `STATUSES` for each fit. `members` is how many of them made the mean."""
        quality = fits["quality"]
        if members > 1:  # An image correlates with its own share of the mean: take that out.
            length = members * _median(quality)
            others = np.sqrt(np.maximum(length**2 - 2 * length * quality + 1, 1e-9))
            quality = (length * quality - 1) / others
        linear = fits["matrix"][:, :2, :2]
        is_sane = ((linear**2).sum(axis=(1, 2)) < 2 * _MOST_STRETCH**2) & (
            linear[:, 0, 0] * linear[:, 1, 1] - linear[:, 0, 1] * linear[:, 1, 0]
            > _MOST_STRETCH**-2
        )
        is_match = (
            is_sane
            & (quality >= _LEAST_QUALITY)
            & (fits["overlap"] >= _LEAST_OVERLAP)
            & (_scatter(fits, self.noise) <= self.most_scatter)
        )
        # Different things have no one right pose, so only copies are held to a pixel.
        tolerance = 1.0 if self.holds_copies else max(1.0, frame.side / 2 ** frame.levels[0] / 10)
        is_precise = (
            np.maximum(_NOISE_CORRELATION * fits["uncertainty"], 3 * fits["last_step"]) < tolerance
        )
        has_rival = (np.abs(fits["rival_turn"]) <= self.most_turn + 0.05) & (
            fits["rival_shift"] <= self.most_shift + 0.05
        )
        return np.select(
            [~is_match, has_rival & self.holds_copies, ~is_precise],
            [MISMATCH, AMBIGUOUS, UNCERTAIN],
            ALIGNED,
        )


def difference(fits: Array) -> Array:
    """How far each image is from its template beyond noise: under 1, it is a copy."""
    signal = np.maximum(fits["gain"], 1e-3) ** 2
    return (fits["scatter"] - 1.5 * fits["noise"]) / signal / _COPIES_SCATTER


def _scatter(fits: Array, usual_noise: float) -> Array:
    """Residual over signal, less what an image's being noisier than the rest accounts for."""
    excused = 1.25 * np.maximum(fits["noise"] - usual_noise, 0)
    signal = np.maximum(fits["gain"], 1e-3) ** 2
    return np.maximum(fits["scatter"] - excused, 0) / signal + _SCATTER_FLOOR


def _typical_and_most(values: Array, least_factor: float, deviations: float) -> tuple[float, float]:
    """The median of positive values, and the bound past which one is an outlier."""
    logs = np.log(values)
    middle = _median(logs)
    spread = 1.4826 * _median(np.abs(logs - middle))
    return float(np.exp(middle)), float(
        np.exp(middle + max(np.log(least_factor), deviations * spread))
    )


def _median(values: Array) -> float:
    """The lower median, which suits a pair with one bad member, and is ten times NumPy's speed."""
    return float(np.sort(values)[(len(values) - 1) // 2])
