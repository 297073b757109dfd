"""What a prior on transforms means for the solver, and for the poses that are tried."""

from typing import Any

import numpy as np
from sklearn.utils.validation import check_is_fitted

from congeal.errors import InputError
from congeal.geometry import TransformDensity
from congeal.geometry.default_prior import default_warp_prior
from congeal.geometry.warp_prior import WarpPrior
from congeal.recognition.views import Poses

SMALL_TURN = np.pi / 12
_SMALL_TURN_COST = 0.01
_LEAST_LOG_ODDS = -2.5  # Turns less likely than this, against none, are not tried.


def warp_prior_of(prior: Any) -> WarpPrior:
    """The Gaussian that the solver works under."""
    if prior is None:
        return default_warp_prior()
    if isinstance(prior, TransformDensity):
        check_is_fitted(prior)
        return prior.warp_prior_
    if not isinstance(prior, WarpPrior):
        raise InputError(f"prior must be a fitted TransformDensity or a WarpPrior; got {prior!r}.")
    return prior


def poses_under(prior: Any, small_turns: bool, rotate: bool, mirror: bool) -> Poses:
    """The poses in which examples are tried. The first is the example as given."""
    steps = np.array(sorted(range(-11, 13), key=abs))
    tried = (np.abs(steps) <= small_turns) | rotate
    costs = _SMALL_TURN_COST * (steps != 0) * (not rotate)
    if isinstance(prior, TransformDensity) and not rotate:
        log_odds = prior.score_turns(SMALL_TURN * steps)
        tried |= log_odds > _LEAST_LOG_ODDS
        costs = _SMALL_TURN_COST * np.clip(-log_odds, 0, -_LEAST_LOG_ODDS)
    sides = [False, True] if mirror else [False]
    angles, costs = SMALL_TURN * steps[tried], costs[tried]
    return Poses(
        np.tile(angles, len(sides)), np.repeat(sides, len(angles)), np.tile(costs, len(sides))
    )
