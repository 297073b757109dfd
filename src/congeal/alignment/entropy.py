"""The entropy objective: the sum over pixels of the binary entropy of the mean ink, m.

Its derivative in one image's ink is L = log((1 - m) / m). Integrating by parts moves the gradient
from the image to L, so a Newton step for every image at once is one matrix product.
"""

import numpy as np
from scipy.special import entr

from congeal.alignment import gauss_newton
from congeal.alignment.frame import Frame
from congeal.alignment.templates import Probe, prior_precision, reach
from congeal.arrays import Array
from congeal.geometry.motions import GENERATOR_COUNTS

_SOFTENING = 0.01  # Keeps L finite where every image agrees.
_PRIOR_SHARE = 1 / 3000  # The prior's weight, for each pixel of the frame.
_SETTLED = 0.035  # Pixels.


def as_ink(sharp: Array, dark: bool) -> Array:
    """Images, (n, 1, h, w), with each one's paper at 0 and its ink at 1. NaN is kept."""
    values = sharp.reshape(len(sharp), -1) * np.float32(-1 if dark else 1)
    middle = (np.fmin.reduce(values, axis=1) + np.fmax.reduce(values, axis=1))[:, None] / 2
    known = np.nan_to_num(values)

    def mean_where(chosen: Array) -> Array:
        return (np.vecdot(known, chosen) / np.maximum(chosen.sum(axis=1), 1))[:, None].astype("f4")

    # The second mean leaves out the grey edges of strokes.
    paper = mean_where(values <= mean_where(values <= middle) + 1e-4)
    ink = mean_where(values >= mean_where(values >= middle) - 1e-4)
    return np.clip((values - paper) / np.maximum(ink - paper, 1e-6), 0, 1).reshape(sharp.shape)


def ink_is_dark(sharp: Array) -> bool:
    """Whether the images' borders, which show the paper, are lighter than their averages."""
    return bool(np.nansum(sharp[..., [0, -1], :]) + np.nansum(sharp[..., [0, -1]]) > 0)


def is_ink_on_paper(ink: Array) -> bool:
    """Whether images from `as_ink` have two tones, and mostly paper along their borders."""
    known = np.nan_to_num(ink)
    rim = np.concatenate([known[..., [0, -1], :].ravel(), known[..., [0, -1]].ravel()])
    return bool((np.abs(known - 0.5) > 0.35).mean() > 0.8 and (rim < 0.15).mean() > 0.8)


def mean_ink(aligned: Array) -> Array:
    """The mean of (n, pixels) ink where it is known. One more blank sheet fills in the rest."""
    known = np.add.reduce(aligned == aligned, axis=0, dtype=np.float32)
    return np.fmax(aligned, 0).sum(axis=0) / np.where(known < len(aligned), known + 1, known)


def entropy(mean: Array) -> float:
    """The binary entropy of mean ink, in bits a pixel."""
    mean = np.clip(mean, 0, 1)
    return float((entr(mean) + entr(1 - mean)).mean() / np.log(2))


class EntropyDescent:
    """Moves a batch of ink images, (n, 1, h, w), towards less entropy. `fits` change in place."""

    def __init__(self, frame: Frame, motion: str, upright: float, ink: Array, fits: Array) -> None:
        self.ink, self.fits, self.generators = ink, fits, GENERATOR_COUNTS[motion]
        level, elastic = frame.ink_level, motion == "elastic"
        self.side, self.shape = frame.side / 2**level, frame.shape(level)
        self.probe = Probe.at(frame, level, frame.points(level), elastic)
        self.velocities = np.reshape(self.probe.velocities(self.generators), (2, -1, *self.shape))
        self.stiffness = (
            _PRIOR_SHARE * self.side**2 * prior_precision(self.generators, elastic, upright)
        )
        self.reach = reach(self.generators, elastic, self.side)
        self.rates = np.ones(len(fits))
        self.last_steps = np.zeros((len(fits), len(self.reach)))
        self.deformations = np.zeros_like(self.last_steps)
        gauss_newton.move(fits, self.last_steps, self.generators, self.deformations)

    def aligned(self) -> Array:
        """The ink of each image under its fit, (n, pixels). NaN where masked or out of view."""
        return self.probe.sample(self.ink, self.fits)

    def newton_terms(self, mean: Array) -> tuple[Array, Array]:
        """The matrices that turn ink less the mean, and deformations, into steps."""
        mean = mean.reshape(self.shape)
        log_odds = np.log((1 - mean + _SOFTENING) / (mean + _SOFTENING))
        flow_x, flow_y = self.velocities * log_odds
        pull = np.gradient(flow_x, 1 / self.side, axis=2) + np.gradient(
            flow_y, 1 / self.side, axis=1
        )
        odds_slope = np.stack(np.gradient(log_odds, 1 / self.side)[::-1])
        mean_slope = np.hypot(*np.gradient(mean, 1 / self.side))
        slope = odds_slope * np.sqrt(mean_slope / (np.hypot(*odds_slope) + 1e-9))
        changes = (self.velocities * slope[:, None]).sum(axis=0).reshape(len(pull), -1)
        inverse = np.linalg.inv(changes @ changes.T + np.diag(self.stiffness))
        return (inverse @ pull.reshape(len(pull), -1)).T.astype("f4"), -inverse * self.stiffness

    def step(self, aligned: Array, mean: Array, terms: tuple[Array, Array]) -> bool:
        """Move each image once; True if nearly all have settled.

        Subtracting the mean is the Lagrange term that holds the average warp still. Without it
        every image would shrink, since no ink at all has the least entropy.
        """
        excess = aligned - mean
        np.copyto(excess, 0, where=np.isnan(excess))
        # Row by row, so that an image's step does not depend on the size of its batch.
        steps = np.vecdot(excess[:, None], terms[0].T) + self.deformations @ terms[1].T
        has_turned_back = (steps * self.last_steps) @ self.reach < 0
        self.rates = np.where(has_turned_back, self.rates / 2, np.minimum(self.rates * 1.2, 2))
        lengths = self.rates * np.sqrt(steps**2 @ self.reach)
        self.last_steps = steps * (self.rates / np.maximum(2 * lengths, 1))[:, None]
        gauss_newton.move(self.fits, self.last_steps, self.generators, self.deformations)
        return bool((lengths < _SETTLED).mean() > 0.95)
