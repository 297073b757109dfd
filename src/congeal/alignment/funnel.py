"""Carry images from any pose down to a mean: many starts on a blurred copy, then ever fewer."""

from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from congeal.alignment.frame import Frame
from congeal.alignment.pyramids import Pyramids, halved
from congeal.alignment.search import PoseSearch
from congeal.alignment.templates import FIT, Template, new_fits
from congeal.alignment.thumbnails import Thumbnails
from congeal.alignment.trust import difference, turn_and_shift
from congeal.arrays import Array
from congeal.geometry.motions import GENERATOR_COUNTS, turn_angles

_CORNERS = np.array([[-1, 1, 1, -1], [-1, -1, 1, 1], [4, 4, 4, 4]]) / 4
# Below this, misfit is mostly the error of interpolation, which grows on coarser levels.
_MISFIT_FLOOR = 0.03
_TIE, _DEAD_HEAT = 0.08, 0.05  # Ratios of misfit, as logarithms.
_LEAST_PERIOD = 0.1  # In sides. A nearer rival lies in the same shallow valley.
_CLEARER = 0.05  # The gain in shared detail that a pose from a wide search must bring.
_START_COUNTS = (5, 16, 48)  # Usually; in a wide search or on a very fine pattern; for both.
_DISTINCT = 1 / 32  # Poses that differ by less than this share of the frame are one answer.


@dataclass(frozen=True)
class Target:
    """What images are aligned to.

    Attributes
    ----------
    mean : float32 (channels, h, w) at `level`, standardised, and NaN where unknown.
    noise : the variance of its own noise.
    upright : from 1, where a large turn needs strong evidence, to 0, where any is free.
    """

    mean: Array
    level: int
    noise: float
    upright: float


class Funnel:
    """Least-squares alignment to a target, under one motion."""

    def __init__(self, frame: Frame, motion: str, target: Target) -> None:
        self.frame, self.motion = frame, motion
        self.upright, self.noise = target.upright, target.noise
        self.means = {target.level: target.mean}
        for coarser in range(target.level + 1, frame.levels.stop):
            self.means[coarser] = halved(self.means[coarser - 1])
        self._templates: dict[tuple[int, str], Template] = {}

    def align(self, pyramids: Pyramids, earlier: Array, wide: bool = False) -> Array:
        """New fits, from the `earlier` ones, in rising order of image, and a search for others."""
        images = earlier["image"]
        count = _START_COUNTS[wide + self._is_too_fine]
        wide = wide or self._is_too_fine
        search = self._wide_search if wide else self._search
        poses, scores = search.best(pyramids.levels, images, count)
        is_promising = scores >= scores[:, :1] - (0.5 if wide else 0.2) * np.abs(scores[:, :1])
        starts = new_fits(
            np.broadcast_to(images[:, None], scores.shape)[is_promising], self.frame.channels
        )
        starts["matrix"] = poses[is_promising]
        unmoved = new_fits(images, self.frame.channels)
        unmoved["matrix"] = earlier["matrix"]
        fits = np.concatenate([starts, unmoved], dtype=FIT)
        fits["noise"] = pyramids.noise[fits["image"]]

        levels = list(range(search.level, min(self.means) - 1, -1))
        for level in levels:
            is_last = level == levels[-1]
            if level == self._phase_level:
                fits = np.concatenate([fits, self._by_phase(pyramids, images)], dtype=FIT)
            self._template(level, bending=False).refine(
                pyramids.levels, fits, *self._effort(level, wide)
            )
            margin = _TIE if is_last else (0.5 if wide else 0.3) if level == levels[0] else 0.15
            fits, is_best = self._contenders(fits, margin, level)
        best = _with_rivals(fits, is_best)
        if (differs := best["quality"] < 0.99).any():  # The rest are copies, with all the detail.
            best["detail"][differs] = self._shared_detail(pyramids, best[differs])
        if self.motion == "elastic":
            for level in levels[1:] or levels:
                self._template(level).refine(pyramids.levels, best, *self._effort(level, wide))
        return best

    def retry(self, pyramids: Pyramids, earlier: Array, are_copies: bool) -> Array:
        """The fits after a wide search.

        Given every pose to choose from, an unusual face matches the mean's broad shape in some
        wild one. So among different things a new pose must bring out more shared detail.
        """
        fits = self.align(pyramids, earlier, wide=True)
        if not are_copies:
            is_no_better = fits["detail"] < earlier["detail"] + _CLEARER
            fits[is_no_better] = earlier[is_no_better]
        return fits

    def polish(self, pyramids: Pyramids, fits: Array) -> Array:
        """Follow a mean that has moved a little."""
        level = min(self.means)
        self._template(level).refine(pyramids.levels, fits, *self._effort(level, False))
        return fits

    @cached_property
    def _is_too_fine(self) -> bool:
        """Whether a small thumbnail loses nearly all of the pattern."""
        coarsest, finest = self.means[max(self.means)], self.means[min(self.means)]
        return self.frame.side < 256 and _variance(coarsest) < 0.18 * _variance(finest)

    @cached_property
    def _phase_level(self) -> int | None:
        """The level for phase correlation, if the frame has detail far below a thumbnail's."""
        usable = [k for k in self.means if k and 64 <= self.frame.side / 2**k <= 256]
        return min(usable, default=None)

    def _by_phase(self, pyramids: Pyramids, images: Array) -> Array:
        """Starts that follow fine detail, where uneven lighting would hold coarse levels still."""
        level = self._phase_level or 0
        window = cv2.createHanningWindow(self.frame.shape(level)[::-1], cv2.CV_32F)
        mean = np.nan_to_num(self.means[level].sum(axis=0)) * window
        starts = new_fits(images, self.frame.channels)
        starts["noise"] = pyramids.noise[images]
        for image, matrix in zip(images, starts["matrix"], strict=True):
            pixels = np.nan_to_num(pyramids.levels[level][image].sum(axis=0)) * window
            shift, _ = cv2.phaseCorrelate(mean, pixels)
            matrix[:2, 2] = np.multiply(shift, 2**level / self.frame.side)
        return starts

    def _shared_detail(self, pyramids: Pyramids, fits: Array) -> Array:
        """Any bright blob matches the broad shape of a face, but not its eyes and mouth."""
        levels = range(min(self.means), max(self.means) + 1)
        grid = Thumbnails(self.frame, levels, min(self.frame.side, 24), breadth=0.055)
        ours = grid.of(pyramids.levels[grid.level], fits).reshape(len(fits), -1)
        mean = grid.of(self.means[grid.level][None], new_fits(np.arange(1), 1)).ravel()
        energies = np.vecdot(ours, ours) * np.vecdot(ours != 0, mean**2)
        return np.vecdot(ours, mean) / np.sqrt(energies + 1e-20)

    def _effort(self, level: int, wide: bool) -> tuple[int, float]:
        """The most steps to take at a level, and the step, in its pixels, that ends them."""
        return (20 if wide else 10), (0.03 if level == self.frame.levels[0] else 0.05)

    def _template(self, level: int, bending: bool = True) -> Template:
        motion = self.motion
        is_too_coarse_to_tilt = level == self.frame.levels[-1] and level > self.frame.levels[0]
        if (motion == "elastic" and not bending) or (
            motion == "projective" and is_too_coarse_to_tilt
        ):
            motion = "affine"
        if (level, motion) not in self._templates:
            noise = self.noise if level == self.frame.levels[0] else 0
            template = Template(self.frame, level, self.means[level], motion, self.upright, noise)
            self._templates[level, motion] = template
        return self._templates[level, motion]

    @cached_property
    def _search(self) -> PoseSearch:
        return PoseSearch(
            self.frame, self.means, GENERATOR_COUNTS[self.motion], self.upright, False
        )

    @cached_property
    def _wide_search(self) -> PoseSearch:
        return PoseSearch(self.frame, self.means, GENERATOR_COUNTS[self.motion], self.upright, True)

    def _contenders(self, fits: Array, margin: float, level: int) -> tuple[Array, Array]:
        """Each image's best fit, then any distinct one nearly as good; and which are the best."""
        floor = _MISFIT_FLOOR * min(1 + 2 * (level - self.frame.levels[0]), 5)
        evidence, cost = _costs(fits, self.upright, floor)
        order = np.lexsort([cost, fits["image"]])
        images, cost, evidence = fits["image"][order], cost[order], evidence[order]
        is_best = np.r_[True, images[1:] != images[:-1]]
        leader = np.flatnonzero(is_best)[np.cumsum(is_best) - 1]
        keep = (evidence < evidence[leader] + margin) & (cost < cost[leader] + margin + 0.1)
        corners = (fits["matrix"] @ _CORNERS)[order, :2].reshape(-1, 8)
        apart = max(0.5 * 2**level / self.frame.side, _DISTINCT)
        for lag in range(1, (np.arange(len(fits)) - leader).max() + 1):
            is_near = np.abs(corners[lag:] - corners[:-lag]).max(axis=1) < apart
            keep[lag:] &= ~(is_near & (leader[lag:] == leader[:-lag]))
        keep |= is_best
        return fits.take(order[keep]), is_best[keep]


def _variance(mean: Array) -> float:
    known = mean[np.isfinite(mean)]
    return float(known.var()) if known.size else 0.0


def _costs(fits: Array, upright: float, floor: float) -> tuple[Array, Array]:
    """How badly each fit explains the pixels, and that plus how unlikely its pose is."""
    linear = fits["matrix"][:, :2, :2]
    with np.errstate(all="ignore"):
        area = linear[:, 0, 0] * linear[:, 1, 1] - linear[:, 0, 1] * linear[:, 1, 0]
        distortion = np.log(area) ** 2 + 2 * ((linear**2).sum(axis=(1, 2)) / area - 2)
        turning = upright * (1 - np.cos(turn_angles(linear)))
        oddity = 0.15 * distortion + 0.4 * turning
        evidence = np.log(fits["misfit"] + floor) + (1 - fits["overlap"]) ** 2
        # Between copies the pixels decide; between different things the likelier pose does.
        closest = np.full(fits["image"].max() + 1, np.inf)
        np.fmin.at(closest, fits["image"], difference(fits))
        cost = evidence + oddity * np.clip(closest[fits["image"]], 0.15, 1)
        cost += 0.06 * np.minimum(turning, 1)  # Enough to settle a tie, as on a chessboard.
    is_usable = (fits["gain"] > 0) & np.isfinite(cost)
    return np.where(is_usable, evidence, np.inf), np.where(is_usable, cost, np.inf)


def _with_rivals(fits: Array, is_best: Array) -> Array:
    """The best fits, each noting the least remote of the poses that tie with it."""
    best, rivals = fits[is_best], fits["matrix"][~is_best]
    turns, shifts = turn_and_shift(rivals)
    order = np.argsort(np.abs(turns) + 4 * shifts)
    places, first = np.unique((np.cumsum(is_best) - 1)[~is_best][order], return_index=True)
    chosen = order[first]
    gaps = (rivals[chosen] - best["matrix"][places]) @ _CORNERS
    best["rival_turn"][places], best["rival_shift"][places] = turns[chosen], shifts[chosen]
    ours, theirs = best["misfit"][places], fits["misfit"][~is_best][chosen]
    is_equal = theirs - ours < _DEAD_HEAT * (ours + _MISFIT_FLOOR)
    is_far = np.linalg.norm(gaps[:, :2], axis=1).mean(axis=1) > _LEAST_PERIOD
    best["repeats"][places] = is_equal & is_far
    return best
