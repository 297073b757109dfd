"""Congealing a batch that fits in memory, and aligning further images to what it found."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from congeal.alignment import entropy as ink
from congeal.alignment.frame import Frame
from congeal.alignment.funnel import Funnel
from congeal.alignment.pyramids import Pyramids
from congeal.alignment.templates import Probe, mean_image, new_fits
from congeal.alignment.trust import ALIGNED, MISMATCH, Standard
from congeal.arrays import Array
from congeal.errors import InputError, check_choice
from congeal.geometry.motions import GENERATOR_COUNTS, centring, uprightness
from congeal.parallel import map_chunks

OBJECTIVES = ("auto", "entropy", "least_squares")
_FOUNDERS = 24  # How many images make the first mean.
_PIONEERS = 128  # How many improve it, before all follow.
_ROUNDS = 4
_SWEEPS = 3
_ENTROPY_SWEEPS = 25


def chunk_size(frame: Frame) -> int:
    """How many images are worth one task."""
    return max(1, min(128, (1 << 17) // math.prod(frame.shape())))


@dataclass(frozen=True)
class Reference:
    """What congealing learned: all that is needed to align one more image.

    Attributes
    ----------
    mean : float32 (channels, h, w), standardised, at the frame's finest level.
    mean_noise : the variance of its noise.
    upright : how much the set agrees on which way is up, from 0 to 1.
    is_tricky : whether every image needs the wide search.
    mean_ink : float32 (h * w,) at the frame's ink level, or None under least squares.
    """

    frame: Frame
    motion: str
    mean: Array
    mean_noise: float
    upright: float
    standard: Standard
    is_tricky: bool
    mean_ink: Array | None
    dark_ink: bool

    @property
    def objective(self) -> str:
        """The objective that the set was congealed under."""
        return "least_squares" if self.mean_ink is None else "entropy"

    def align(self, pyramids: Pyramids, images: Array) -> tuple[Array, Array]:
        """The fits and statuses of some images of a batch, each on its own."""
        fits = self._funnel.align(pyramids, new_fits(images, self.frame.channels), False)
        doubtful = self.standard.deserves_another_search(fits, self.frame) | self.is_tricky
        if doubtful.any():
            fits[doubtful] = self._funnel.align(pyramids, fits[doubtful], True)
        status = self.standard.judge(fits, self.frame)
        if self.mean_ink is not None:
            inks = ink.as_ink(pyramids.sharp, self.dark_ink)
            descent = ink.EntropyDescent(self.frame, self.motion, self.upright, inks, fits)
            terms = descent.newton_terms(self.mean_ink)
            for _ in range(_ENTROPY_SWEEPS // 2):
                descent.step(descent.aligned(), self.mean_ink, terms)
        return fits, status

    @cached_property
    def _funnel(self) -> Funnel:
        return Funnel(
            self.frame, self.motion, self.mean, self.frame.levels[0], self.upright, self.mean_noise
        )

    def __getstate__(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in self.__dataclass_fields__}

    def __setstate__(self, state: dict[str, Any]) -> None:
        Reference.__init__(self, **state)
        frame = self.frame
        check_choice("motion", self.motion, GENERATOR_COUNTS)
        expected = [(self.mean, (frame.channels, *frame.shape(frame.levels[0])))]
        if self.mean_ink is not None:
            expected.append((self.mean_ink, (math.prod(frame.shape(frame.ink_level)),)))
        if any(array.shape != shape or array.dtype != np.float32 for array, shape in expected):
            raise InputError("its mean image does not fit its frame.")


@dataclass(frozen=True)
class Congealed:
    """A batch after congealing: fits and statuses for its images, and the objective at each stage."""

    reference: Reference
    fits: Array
    status: Array
    history: Array


def congeal_batch(
    frame: Frame, pyramids: Pyramids, motion: str, objective: str, n_jobs: int | None
) -> Congealed:
    """Align the images of a batch that are not blank to one another.

    A few are aligned to the most typical one. Their mean then draws in the rest, and is remade
    from all that fit until it stops improving. Entropy, where it applies, is lowered from there.
    """
    run = _Run(frame, pyramids, motion, n_jobs)
    run.found()
    some = _spread(run.images, _PIONEERS)
    for done in range(_ROUNDS):
        before = run.standard.scatter, run.upright
        if run.search(some):
            continue
        if run.standard.holds_copies and (run.status != MISMATCH).mean() > 0.8:
            # Weakly held copies feel the noise in a mean of few.
            for _ in range(_SWEEPS * int(np.median(run.fits["uncertainty"]) > 0.08)):
                run.sweep()
            break
        for _ in range(_SWEEPS):
            run.sweep()
        if done and run.standard.scatter > 0.95 * before[0] and run.upright > before[1] - 0.1:
            break
    if len(some) < len(run.images):
        run.search(run.images)
        if not run.standard.holds_copies:
            run.sweep()

    dark = ink.ink_is_dark(pyramids.sharp[:256])
    inks = None
    if objective == "entropy" or (objective == "auto" and not run.standard.holds_copies):
        inks = ink.as_ink(pyramids.sharp, dark)
    if inks is not None and (objective == "entropy" or ink.is_ink_on_paper(inks[run.images[:256]])):
        mean_ink, history = run.lower_entropy(inks)
    else:
        mean_ink, history = None, [run.variance(fits) for fits in [run.unmoved(), *run.stages]]
    reference = Reference(
        frame,
        motion,
        run.mean(),
        run.mean_noise(),
        run.upright,
        run.standard,
        run.is_tricky,
        mean_ink,
        dark,
    )
    return Congealed(reference, run.fits, run.status, np.array(history))


def _spread(images: Array, count: int) -> Array:
    """At most `count` of the images, from all over the batch."""
    return np.sort(np.random.default_rng(0).permutation(images)[:count])


class _Run:
    """The state of one congealing."""

    def __init__(self, frame: Frame, pyramids: Pyramids, motion: str, n_jobs: int | None) -> None:
        self.frame, self.pyramids, self.motion, self.n_jobs = frame, pyramids, motion, n_jobs
        self.images = np.flatnonzero(~pyramids.blank)
        self.stages: list[Array] = []
        self.upright, self.is_tricky = 1.0, False

    def found(self) -> None:
        """Align a few images to the most typical one."""
        levels = self.frame.levels
        seed = self._most_typical()
        level = levels[min(len(levels) // 3, 1)]
        motion = "affine" if self.motion == "elastic" else self.motion
        funnel = Funnel(self.frame, motion, self.pyramids.levels[level][seed], level, 1.0, 0.0)
        founders = np.union1d(_spread(self.images, _FOUNDERS), seed)
        fits = new_fits(founders, self.frame.channels)
        self._align(funnel, fits, np.ones(len(fits), bool), wide=False)
        others = fits[founders != seed] if len(fits) > 2 else fits
        self.fits, self.standard = fits, Standard.of(others)
        self.status = self.standard.judge(fits, self.frame)
        self._recentre()

    def search(self, images: Array) -> bool:
        """Send images down the funnel, and doubtful ones again from more starts.

        True if that found so many better poses that the mean cannot have been right.
        """
        funnel, fits = self._funnel(), new_fits(images, self.frame.channels)
        fits[np.isin(images, self.fits["image"])] = self.fits[np.isin(self.fits["image"], images)]
        self._align(funnel, fits, np.ones(len(fits), bool), wide=False)
        standard, first = Standard.of(fits), fits["matrix"].copy()
        doubtful = standard.deserves_another_search(fits, self.frame) | self.is_tricky
        self._align(funnel, fits, doubtful, wide=True)
        has_moved = np.abs(fits["matrix"] - first).max(axis=(1, 2)) > 0.05
        is_better = has_moved & (standard.judge(fits, self.frame) == ALIGNED)
        is_new = (
            not self.is_tricky
            and standard.holds_copies
            and is_better.sum() > max(2, len(fits) / 25)
        )
        if is_new:  # A repeating pattern: wrong poses then fit too well to look doubtful.
            self.is_tricky = True
            self._align(funnel, fits, ~doubtful, wide=True)
        self._accept(fits)
        return bool(is_new)

    def sweep(self) -> None:
        """Remake the mean and let every image follow it."""
        funnel = self._funnel()
        self._accept(
            self._each(lambda part: funnel.polish(self.pyramids, self.fits[part]), len(self.fits))
        )

    def lower_entropy(self, inks: Array) -> tuple[Array, list[float]]:
        """The final mean ink, and the entropy at every stage from the start."""
        descent = ink.EntropyDescent(self.frame, self.motion, self.upright, inks, self.fits)
        members = self._members()
        shares = (members / members.sum()).astype(np.float32)
        history = [ink.entropy(np.fmax(descent.probe.sample(inks, self.unmoved()), 0).mean(axis=0))]
        has_settled = False
        for done in range(_ENTROPY_SWEEPS + 1):
            aligned = descent.aligned()
            mean = shares @ aligned
            history.append(ink.entropy(mean))
            if has_settled or done == _ENTROPY_SWEEPS:
                break
            has_settled = descent.step(aligned, mean, descent.newton_terms(mean))
            self._recentre()
        return mean, history

    def unmoved(self) -> Array:
        """Fits that leave the members of the mean as they came."""
        return new_fits(self.fits["image"][self._members()], self.frame.channels)

    def variance(self, fits: Array) -> float:
        """The share of the images' variance that their mean leaves unexplained, under some fits."""
        level = self.frame.levels[-2:][0]
        probe = Probe.at(
            self.frame, level, self.frame.points(level), self.motion == "elastic", -0.5
        )
        samples = probe.sample(self.pyramids.levels[level], fits[:_PIONEERS])
        seen = np.isfinite(samples)
        samples[~seen] = 0
        explained = (samples.sum(axis=0) ** 2 / np.maximum(seen.sum(axis=0), 1)).sum()
        return max(1 - float(explained / (np.vdot(samples, samples) + 1e-20)), 0)

    def mean(self) -> Array:
        """The mean of the images that fit, at the finest level."""
        level, fits = self.frame.levels[0], self.fits[self._members()]
        elastic = self.motion == "elastic"
        return mean_image(
            self.frame, level, self.pyramids.levels[level], fits, elastic, self.n_jobs
        )

    def mean_noise(self) -> float:
        """The variance of the noise that is left in the mean."""
        return self.standard.noise / int(self._members().sum())

    def _funnel(self) -> Funnel:
        return Funnel(
            self.frame,
            self.motion,
            self.mean(),
            self.frame.levels[0],
            self.upright,
            self.mean_noise(),
        )

    def _align(self, funnel: Funnel, fits: Array, chosen: Array, wide: bool) -> None:
        if chosen.any():
            earlier = fits[chosen]
            fits[chosen] = self._each(
                lambda part: funnel.align(self.pyramids, earlier[part], wide), len(earlier)
            )

    def _each(self, function: Callable[[slice], Array], count: int) -> Array:
        parts = map_chunks(function, count, chunk_size(self.frame), self.n_jobs)
        return np.concatenate(parts, dtype=parts[0].dtype)

    def _members(self) -> Array:
        """Which fits make the mean: those that match it, or failing any, the best."""
        matches = self.status != MISMATCH
        return (
            matches if matches.any() else np.arange(len(matches)) == self.fits["quality"].argmax()
        )

    def _accept(self, fits: Array) -> None:
        members = int(self._members().sum())
        self.fits, self.standard = fits, Standard.of(fits)
        self.status = self.standard.judge(fits, self.frame, members)
        self._recentre()
        self.stages.append(fits[self._members()][:_PIONEERS])

    def _recentre(self) -> None:
        """Take out the average warp, which the objective alone would let drift and shrink."""
        members, matrices = self._members(), self.fits["matrix"]
        matrices[:] = matrices @ centring(matrices[members])
        matrices /= matrices[:, 2:, 2:].copy()
        self.fits["bend"] -= self.fits["bend"][members].mean(axis=0)
        self.upright = uprightness(matrices[members])

    def _most_typical(self) -> int:
        """The image most like the more similar half of the others, as they lie."""
        some = _spread(self.images, 256)
        thumbnails = np.nan_to_num(self.pyramids.levels[self.frame.levels[-1]][some])
        thumbnails = thumbnails.reshape(len(some), -1)
        thumbnails /= np.linalg.norm(thumbnails, axis=1, keepdims=True) + 1e-9
        likeness = np.sort(thumbnails @ thumbnails.T, axis=1)[:, (len(some) - 1) // 2 :]
        return int(some[likeness.mean(axis=1).argmax()])
