"""Congealing a batch of images that fits in memory."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from congeal.alignment import entropy
from congeal.alignment.frame import Frame
from congeal.alignment.funnel import Funnel, Target
from congeal.alignment.pyramids import Pyramids
from congeal.alignment.reference import Reference
from congeal.alignment.templates import Probe, mean_image, new_fits
from congeal.alignment.trust import ALIGNED, MISMATCH, Standard, is_sane
from congeal.arrays import Array
from congeal.geometry.motions import centring, uprightness
from congeal.parallel import map_chunks

OBJECTIVES = ("auto", "entropy", "least_squares")
_FOUNDERS = 24  # How many images make the first mean.
_PIONEERS = 128  # How many improve it, before all follow.
_ROUNDS = 4  # The most searches of the pioneers.
_SWEEPS = 3  # The most remakes of the mean after each.
_FIRM = 0.035  # Pixels of uncertainty.
_ENTROPY_SWEEPS = 25


@dataclass(frozen=True)
class Congealed:
    """Fits and statuses for a batch's images that are not blank, and the objective's course."""

    reference: Reference
    fits: Array
    status: Array
    history: Array


def congeal_batch(
    frame: Frame, pyramids: Pyramids, motion: str, objective: str, n_jobs: int | None
) -> Congealed:
    """Align the images of a batch to one another.

    A few are aligned to the most typical one. Their mean then draws in the rest, and is remade
    from all that fit until it stops improving. Entropy, where it applies, is lowered from there.
    """
    run = _Run(frame, pyramids, motion, n_jobs)
    pioneers = _some(run.images, _PIONEERS)
    for done in range(_ROUNDS):
        residual, upright = run.standard.residual, run.upright
        run.search(pioneers)
        is_done = run.standard.holds_copies and (run.status < MISMATCH).mean() > 0.6
        # Copies need no sweep, unless so little holds them that they feel the mean's errors.
        looseness = np.median(run.fits["uncertainty"]) / _FIRM
        is_firm = is_done and motion != "elastic" and looseness < _SWEEPS
        has_flags = bool((run.status != ALIGNED).any())  # A cleaner mean may clear them.
        for _ in range(max(int(looseness), has_flags) if is_firm else _SWEEPS):
            run.sweep()
        has_stalled = run.standard.residual > residual - 0.05 and run.upright > upright - 0.1
        if is_done or (done and has_stalled):
            break
    if len(pioneers) < len(run.images):
        run.search(run.images)
        if not run.standard.holds_copies:
            run.sweep()

    dark = entropy.ink_is_dark(pyramids.sharp[pioneers])
    if objective == "auto" and not run.standard.holds_copies:
        is_ink = entropy.is_ink_on_paper(entropy.as_ink(pyramids.sharp[pioneers], dark))
        objective = "entropy" if is_ink else "least_squares"
    mean_ink, history = (
        run.lower_entropy(dark) if objective == "entropy" else (None, run.variances())
    )
    reference = Reference(frame, motion, run.target(), run.standard, mean_ink, dark)
    return Congealed(reference, run.fits, run.status, np.array(history))


def _some(images: Array, count: int) -> Array:
    """At most `count` of the images, from all over the batch."""
    return np.sort(np.random.default_rng(0).permutation(images)[:count])


class _Run:
    """The state of one congealing. It starts with a few images aligned to the most typical one."""

    def __init__(self, frame: Frame, pyramids: Pyramids, motion: str, n_jobs: int | None) -> None:
        self.frame, self.pyramids, self.motion, self.n_jobs = frame, pyramids, motion, n_jobs
        self.images = np.flatnonzero(~pyramids.blank)
        self.stages: list[Array] = []

        seed = self._most_typical()
        level = frame.levels[min(len(frame.levels) // 3, 1)]  # One image's finest detail is noise.
        target = Target(pyramids.levels[level][seed], level, noise=0.0, upright=1.0)
        funnel = Funnel(frame, "affine" if motion == "elastic" else motion, target)
        starts = new_fits(np.union1d(_some(self.images, _FOUNDERS), seed), frame.channels)
        self.fits = self._in_parts(funnel.align, starts)
        self.standard = Standard.of(self.fits[(self.fits["image"] != seed) | (len(starts) == 1)])
        self.status = self.standard.judge(self.fits, frame)
        self._recentre()

    def search(self, images: Array) -> None:
        """Send images down the funnel, and the doubtful ones again from more starts."""
        funnel = Funnel(self.frame, self.motion, self.target())
        starts = new_fits(images, self.frame.channels)
        _, new, old = np.intersect1d(images, self.fits["image"], True, return_indices=True)
        starts[new] = self.fits[old]
        fits = self._in_parts(funnel.align, starts)
        standard = Standard.of(fits)
        doubtful = standard.deserves_another_search(fits, self.frame)
        retry = partial(funnel.retry, are_copies=standard.holds_copies)
        fits[doubtful] = self._in_parts(retry, fits[doubtful])
        self._accept(fits)

    def sweep(self) -> None:
        """Remake the mean and let every image follow it."""
        funnel = Funnel(self.frame, self.motion, self.target())
        self._accept(self._in_parts(funnel.polish, self.fits))

    def lower_entropy(self, dark: bool) -> tuple[Array, list[float]]:
        """The final mean ink, and the entropy as the images came and then at each sweep."""
        ink, members = entropy.as_ink(self.pyramids.sharp, dark), self._members()
        everyone, status = self.fits, self.status
        self.fits, self.status = everyone[members], status[members]  # Strangers stay as they are.
        descent = entropy.EntropyDescent(self.frame, self.motion, self.upright, ink, self.fits)
        means = [entropy.mean_ink(descent.probe.sample(ink, self._unmoved()))]
        has_settled = False
        while True:
            aligned = descent.aligned()
            means.append(entropy.mean_ink(aligned))
            if has_settled or len(means) > _ENTROPY_SWEEPS:
                break
            has_settled = descent.step(aligned, means[-1], descent.newton_terms(means[-1]))
            self._recentre()
        everyone[members] = self.fits
        self.fits, self.status = everyone, status
        return means[-1], [entropy.entropy(mean) for mean in means]

    def variances(self) -> list[float]:
        """The share of the images' variance that their mean left unexplained at each stage."""
        level, elastic = self.frame.levels[-2:][0], self.motion == "elastic"
        probe = Probe.at(self.frame, level, self.frame.points(level), elastic)
        shares = []
        for fits in [self._unmoved(), *self.stages]:
            is_pioneer = np.isin(fits["image"], self.stages[0]["image"])
            samples = probe.sample(self.pyramids.levels[level], fits[is_pioneer])
            is_seen = np.isfinite(samples)
            samples[~is_seen] = 0
            explained = (samples.sum(axis=0) ** 2 / np.maximum(is_seen.sum(axis=0), 1)).sum()
            shares.append(max(1 - float(explained / (np.vdot(samples, samples) + 1e-20)), 0))
        return shares

    def target(self) -> Target:
        """The mean of the images that fit, at the finest level."""
        level, fits = self.frame.levels[0], self.fits[self._members()]
        images, elastic = self.pyramids.levels[level], self.motion == "elastic"
        mean = mean_image(self.frame, level, images, fits, elastic, self.n_jobs)
        return Target(mean, level, self.standard.noise / len(fits), self.upright)

    def _in_parts(self, function: Callable[[Pyramids, Array], Array], fits: Array) -> Array:
        size = self.frame.images_a_task(len(fits))
        parts = map_chunks(
            lambda part: function(self.pyramids, fits[part]), len(fits), size, self.n_jobs
        )
        return np.concatenate([fits[:0], *parts], dtype=fits.dtype)

    def _members(self) -> Array:
        """Which fits make the mean: those that match it, or failing any, the best."""
        matches = self.status < MISMATCH
        if not matches.any():
            matches[np.argmax(self.fits["quality"] * is_sane(self.fits["matrix"]))] = True
        return matches

    def _unmoved(self) -> Array:
        return new_fits(self.fits["image"][self._members()], self.frame.channels)

    def _accept(self, fits: Array) -> None:
        members = int(self._members().sum())
        self.fits, self.standard = fits, Standard.of(fits)
        self.status = self.standard.judge(fits, self.frame, members)
        if len(fits) > 1 and (self.status < MISMATCH).sum() == 1:  # It matches only itself.
            self.status[:] = MISMATCH
        self._recentre()
        self.stages.append(fits[self._members()])

    def _recentre(self) -> None:
        """Take out the average warp, which the objective alone would let drift and shrink."""
        members, matrices = self._members(), self.fits["matrix"]
        matrices[~is_sane(matrices)] = np.eye(3)
        matrices[:] = matrices @ centring(matrices[members])
        matrices /= matrices[:, 2:, 2:].copy()
        self.fits["bend"] -= self.fits["bend"][members].mean(axis=0)
        self.upright = uprightness(matrices[members])

    def _most_typical(self) -> int:
        """The image most like the more similar half of the others, as they lie."""
        some = _some(self.images, 256)
        thumbnails = np.nan_to_num(self.pyramids.levels[self.frame.levels[-1]][some])
        thumbnails = thumbnails.reshape(len(some), -1)
        thumbnails /= np.linalg.norm(thumbnails, axis=1, keepdims=True) + 1e-9
        likeness = np.sort(thumbnails @ thumbnails.T, axis=1)[:, (len(some) - 1) // 2 :]
        return int(some[likeness.mean(axis=1).argmax()])
