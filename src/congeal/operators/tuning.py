"""What a learned quadratic operator responds to."""

import numpy as np

from congeal.arrays import Array
from congeal.operators.pairs import PairOperators
from congeal.operators.patterns import edges, waves

_ANGLES = 64


def fourier_response(operators: PairOperators, component: int, size: int = 64) -> Array:
    """An operator's response to each unit sine wave, averaged over its phase.

    Returns (size, size): frequencies from -pi to pi along y and along x.
    """
    split = operators.filters(component)
    power = np.abs(split.spectra(size).reshape(len(split.weights), size, size, -1).sum(axis=3)) ** 2
    return np.tensordot(split.weights, power, 1) / 2


def angular_orders(operators: PairOperators, frequency: float = np.pi / 2) -> Array:
    """(k,) How many times each operator's response repeats as a sine wave makes a full turn."""
    angles = np.arange(_ANGLES) * 2 * np.pi / _ANGLES
    frequencies, side = np.full(_ANGLES, frequency), operators.patch_shapes_[0][0]
    responses = sum(
        operators.transform(waves(angles, frequencies, np.full(_ANGLES, phase), side))
        for phase in (0, np.pi / 2)
    )
    responses -= 2 * operators.transform(np.zeros((1, side, side)))
    return np.abs(np.fft.rfft(responses, axis=0)).argmax(axis=0)


def position_variation(operators: PairOperators) -> float:
    """How much the first two operators' joint response varies as a clean edge moves.

    The edge moves a pixel either way. The result is the deviation of the response's magnitude
    over its mean, averaged over orientations.
    """
    angle, position = np.meshgrid(np.arange(_ANGLES) * np.pi / _ANGLES, np.linspace(-1, 1, 41))
    patches = edges(angle.ravel(), position.ravel(), operators.patch_shapes_[0][0])
    magnitude = np.hypot(*operators.transform(patches)[:, :2].T).reshape(angle.shape)
    return float(np.mean(magnitude.std(axis=0) / magnitude.mean(axis=0)))
