"""What a prior on transforms means for the solver, and for the poses that are tried."""

from typing import Any

import numpy as np

from congeal.geometry.warp_prior import WarpPrior
from congeal.recognition.views import Poses

_TURN = np.pi / 12
_SMALL_TURN_COST = 0.01


def warp_prior_of(prior: Any) -> WarpPrior:
    """The Gaussian that the solver works under."""
    return prior or WarpPrior.by_hand()


def poses_under(prior: Any, motion: str, rotate: bool, mirror: bool) -> Poses:
    """The poses in which examples are tried. The first is the example as given."""
    angles = _TURN * np.array(sorted(range(-11, 13), key=abs))
    costs = np.zeros(len(angles))
    if not rotate:
        count = 3 if motion in ("affine", "elastic") else 1
        angles, costs = angles[:count], _SMALL_TURN_COST * (angles[:count] != 0)
    sides = [False, True] if mirror else [False]
    return Poses(
        np.tile(angles, len(sides)), np.repeat(sides, len(angles)), np.tile(costs, len(sides))
    )
