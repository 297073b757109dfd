"""The prior that ships with congeal. `scripts/learn_prior.py` makes its file.

It was learned from the background alphabets of Omniglot (Lake, Salakhutdinov and Tenenbaum, 2015).
"""

from functools import cache
from pathlib import Path

import numpy as np

from congeal.arrays import Array
from congeal.geometry.warp_prior import WarpPrior

PATH = Path(__file__).with_suffix(".npz")


def default_arrays() -> dict[str, Array]:
    """The kernel estimate's `centres` and `bandwidth`, and the solver's `covariance`."""
    with np.load(PATH) as arrays:
        return {name: array.astype(float) for name, array in arrays.items()}


@cache
def default_warp_prior() -> WarpPrior:
    """The solver's part of `TransformDensity.default()`, without loading scikit-learn."""
    return WarpPrior(default_arrays()["covariance"])
