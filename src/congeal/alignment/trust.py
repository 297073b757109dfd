"""Which alignments to trust, judged against how well the rest of their set fits."""

from dataclasses import dataclass, replace

import numpy as np

from congeal.alignment.frame import Frame
from congeal.arrays import Array
from congeal.geometry.motions import turn_angles

STATUSES = np.array(["aligned", "ambiguous", "uncertain", "mismatch", "blank", "unreadable"])
ALIGNED, AMBIGUOUS, UNCERTAIN, MISMATCH, BLANK, UNREADABLE = range(len(STATUSES))

_LEAST_QUALITY = 0.35
_STYLE_QUALITY = 0.75  # Above this, an outlier among different things is still one of them.
_LEAST_DETAIL, _USUAL_DETAIL = 0.3, 0.66  # As shares of what is typical.
_LEAST_OVERLAP = 0.3
_MOST_STRETCH = 2.5
_COPIES_SCATTER = 0.012  # Copies differ by less than this share of their variance, noise aside.
_COPIES_TOLERANCE = 0.62  # A deviation, in pixels, at which an error of 2 is rare.
_MANY_TIES = 0.1  # If a larger share of the copies tie, all are ambiguous.
_DEVIATION_FOR_MEDIAN_GAP = 1.4826  # Of Gaussian values.
_NOISE_CORRELATION = 2.7  # Smoothing ties seven neighbouring residuals together; this is the root.


def difference(fits: Array) -> Array:
    """How far each image is from its template beyond noise: under 1, it is a copy."""
    return (fits["scatter"] - 1.5 * fits["noise"]) / _signal(fits) / _COPIES_SCATTER


@dataclass(frozen=True)
class Standard:
    """What is usual in a set of fits.

    Attributes
    ----------
    holds_copies : whether the images show one thing, rather than different things of a kind.
    noise : the grain of a typical image.
    detail : how well its finer features match the mean's.
    residual, spread : the typical logarithm of residual over signal, and its deviation.
    most_misfit : above this, a wider search is worth its time.
    most_turn, most_shift : the limits of the poses that the set makes plausible.
    tied : the share of copies that fit as well in a quite different, plausible pose.
    """

    holds_copies: bool
    noise: float
    detail: float
    residual: float
    spread: float
    most_misfit: float
    most_turn: float
    most_shift: float
    tied: float = 0.0

    @classmethod
    def of(cls, fits: Array) -> "Standard":
        """From fits of which more than half are right, not counting those that match nothing."""
        matches = fits["quality"] >= _LEAST_QUALITY
        fits = fits[matches] if matches.any() else fits
        holds_copies, noise = _median(difference(fits)) < 1, _median(fits["noise"])
        residual, spread = _middle_and_spread(_residual(fits, holds_copies, noise), 0.28)
        if holds_copies:  # A wide spread then comes of wrong poses, and must not excuse them.
            spread = min(spread, 0.35)
        misfit, misfit_spread = _middle_and_spread(np.log(fits["misfit"] + 0.02), 0.09)
        most_misfit = float(np.exp(misfit + 3 * misfit_spread) - 0.02)
        turn, shift = (_median(np.abs(amount)) for amount in turn_and_shift(fits["matrix"]))
        limits = 5 * turn + 0.05, 3 * shift + 0.05
        standard = cls(
            holds_copies, noise, _median(fits["detail"]), residual, spread, most_misfit, *limits
        )
        ties = standard._has_rival(fits) & fits["repeats"]
        return replace(standard, tied=float(ties.mean()))

    def deserves_another_search(self, fits: Array, frame: Frame) -> Array:
        """(n,) bool: whether a better pose may have been missed."""
        is_poor = (fits["misfit"] > self.most_misfit) | (self.judge(fits, frame) == MISMATCH)
        is_poor |= ~self._has_detail(fits, _USUAL_DETAIL)
        is_remote = ~self._is_plausible(*turn_and_shift(fits["matrix"]))
        return is_poor | (self.holds_copies & is_remote)

    def judge(self, fits: Array, frame: Frame, members: int = 0) -> Array:
        """An index into `STATUSES` for each fit. `members` is how many of them made the mean."""
        quality = fits["quality"]
        if members > 1:  # An image correlates with its own share of the mean: take that out.
            length = members * _median(quality)
            others = np.sqrt(np.maximum(length**2 - 2 * length * quality + 1, 1e-9))
            quality = (length * quality - 1) / others
        surprise = (_residual(fits, self.holds_copies, self.noise) - self.residual) / self.spread
        is_plausible = self._is_plausible(*turn_and_shift(fits["matrix"]))
        if self.holds_copies:
            most_surprise, tolerance = np.array(4.0), _COPIES_TOLERANCE
        else:
            # Something unrelated can match a blurred mean tolerably, but seldom in a usual pose.
            most_surprise = np.where(is_plausible, 3.3, 1.5)
            tolerance = max(1.0, frame.side / 2 ** frame.levels[0] / 10)
        is_usual = (surprise <= most_surprise) & self._has_detail(fits, _USUAL_DETAIL)
        is_odd_style = (quality > _STYLE_QUALITY) & (not self.holds_copies)
        is_match = (quality >= _LEAST_QUALITY) & (is_usual | is_odd_style)
        is_match &= self._has_detail(fits, _LEAST_DETAIL)
        is_match &= (fits["overlap"] >= _LEAST_OVERLAP) & is_sane(fits["matrix"])
        error = np.maximum(_NOISE_CORRELATION * fits["uncertainty"], 2 * fits["last_step"])
        # Ties show that the pattern repeats, so other rivals were missed: perhaps any, if many tie.
        is_suspect = (self.tied > 0) & (~is_plausible | (surprise > 1))
        has_rival = self._has_rival(fits) | is_suspect | (self.tied > _MANY_TIES)
        doubts = [~is_match, has_rival, ~(is_usual & (error < tolerance))]
        return np.select(doubts, [MISMATCH, AMBIGUOUS, UNCERTAIN], ALIGNED)

    def _has_detail(self, fits: Array, share: float) -> Array:
        return (fits["detail"] >= share * self.detail) | self.holds_copies

    def _has_rival(self, fits: Array) -> Array:
        return self.holds_copies & self._is_plausible(fits["rival_turn"], fits["rival_shift"])

    def _is_plausible(self, turn: Array, shift: Array) -> Array:
        return (np.abs(turn) <= self.most_turn) & (shift <= self.most_shift)


def is_sane(matrices: Array) -> Array:
    """Whether warps neither mirror, collapse nor blow up the frame. NaN is not sane."""
    (a, b), (c, d) = matrices[:, :2, :2].transpose(1, 2, 0)
    is_bounded = a * a + b * b + c * c + d * d < 2 * _MOST_STRETCH**2
    is_bounded &= np.abs(matrices[:, 2, :2]).sum(axis=1) < 1.5
    return is_bounded & (a * d - b * c > _MOST_STRETCH**-2)


def turn_and_shift(matrices: Array) -> tuple[Array, Array]:
    """How far each warp turns the frame, in radians, and moves its centre, in sides."""
    return turn_angles(matrices), np.hypot(*matrices[:, :2, 2].T)


def _signal(fits: Array) -> Array:
    return np.maximum(fits["gain"], 1e-3, dtype=float) ** 2


def _residual(fits: Array, holds_copies: bool, usual_noise: float) -> Array:
    """The logarithm of residual over signal.

    A wrong pose of a copy shows on its edges, and a copy is excused for being noisier than the
    rest. Different things all differ on their edges, so there the whole frame counts.
    """
    if not holds_copies:
        return np.log(1 / np.maximum(fits["quality"], 1e-3) ** 2 - 0.95)
    excused = 1.25 * np.maximum(fits["noise"] - usual_noise, 0)
    return np.log(np.maximum(fits["scatter"] - excused, 0) / _signal(fits) + 0.01)


def _middle_and_spread(values: Array, least_spread: float) -> tuple[float, float]:
    middle = _median(values)
    return middle, max(_DEVIATION_FOR_MEDIAN_GAP * _median(np.abs(values - middle)), least_spread)


def _median(values: Array) -> float:
    """The lower median, which suits a pair with one bad member."""
    return float(np.sort(values)[(len(values) - 1) // 2])
