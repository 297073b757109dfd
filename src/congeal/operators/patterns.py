"""Generators of patch pairs that share one property and nothing else."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from congeal.arrays import Array
from congeal.errors import InputError, check_choice

Seed = int | np.random.Generator | None
_WAVES_IN_A_TEXTURE = 6
_BRIGHTNESS = 10.0  # In a photograph, a faint edge may lie on a level many times its height.


@dataclass(frozen=True)
class Pairs:
    """Examples for `PairOperators`.

    Attributes
    ----------
    a, b : (n, h, w) or (n, h, w, channels) float32.
    value : (n,) The property that `a[i]` and `b[i]` share.
    period : after how much the property repeats, or None.
    """

    a: Array
    b: Array
    value: Array
    period: float | None = None


def edges(angle: Array, position: Array, size: int = 5) -> Array:
    """Soft steps from -1 to 1, (n, size, size), each `position` pixels from the centre.

    `angle` is the direction in which brightness rises, in radians from x (right) towards y (down).
    """
    return np.tanh(2 * (_along(angle, size) - position[:, None, None]))


def waves(angle: Array, frequency: Array, phase: Array, size: int = 5) -> Array:
    """Sine waves, (n, size, size), that travel along `angle` at `frequency` radians a pixel."""
    return np.cos(frequency[:, None, None] * _along(angle, size) + phase[:, None, None])


def orientation_pairs(
    n: int = 50_000,
    size: int = 5,
    snr: float = 12.0,
    random_state: Seed = 0,
    *,
    pattern: str = "edges",
    brightness: float = _BRIGHTNESS,
) -> Pairs:
    """Pairs with one orientation, from 0 to pi, and independent positions, signs and noise.

    Parameters
    ----------
    n, size : the number of pairs, and the side of a patch.
    snr : the ratio of signal to white noise, in decibels.
    pattern : "edges", within a pixel of the centre, or "waves", of any phase and frequency.
    brightness : the deviation of a level added to each patch. An operator ignores only what
        varied in its examples, so with 0 it would take brightness for structure.
    """
    check_choice("pattern", pattern, ("edges", "waves"))
    rng = _generator(n, size, random_state)
    angle = rng.uniform(0, np.pi, n)

    def side() -> Array:
        if pattern == "waves":
            return waves(angle, rng.uniform(np.pi / 4, np.pi / 2, n), _phases(n, rng), size)
        return rng.choice([-1, 1], (n, 1, 1)) * edges(angle, rng.uniform(-1, 1, n), size)

    return Pairs(*_two(side, snr, brightness, rng), angle, np.pi)


def frequency_pairs(
    n: int = 50_000,
    size: int = 5,
    snr: float = 12.0,
    random_state: Seed = 0,
    *,
    brightness: float = _BRIGHTNESS,
) -> Pairs:
    """Sine waves of one frequency, 0.5 to 2.8 radians a pixel, in any direction and phase.

    The parameters are those of `orientation_pairs`.
    """
    rng = _generator(n, size, random_state)
    frequency = rng.uniform(0.5, 2.8, n)

    def side() -> Array:
        return waves(_phases(n, rng), frequency, _phases(n, rng), size)

    return Pairs(*_two(side, snr, brightness, rng), frequency)


def disparity_pairs(
    n: int = 50_000,
    size: int = 13,
    snr: float = 12.0,
    random_state: Seed = 0,
    *,
    brightness: float = _BRIGHTNESS,
) -> Pairs:
    """Stereo views of two unrelated textures at one disparity, of up to `size / 5` pixels.

    A patch is (1, size, 2): a piece of one row, with the left and the right view as channels.
    `left[x]` matches `right[x - disparity]`. The parameters are those of `orientation_pairs`.
    """
    rng = _generator(n, size, random_state)
    disparity = rng.uniform(-size / 5, size / 5, n)
    places = np.arange(size)[:, None] + disparity[:, None, None] * [0, 1]

    def side() -> Array:
        views = np.zeros(places.shape)
        for _ in range(_WAVES_IN_A_TEXTURE):
            frequency = rng.uniform(0.3, 2.4, (n, 1, 1))
            views += np.cos(frequency * places + _phases(n, rng)[:, None, None])
        return (views / views.std(axis=(1, 2), keepdims=True))[:, None]

    return Pairs(*_two(side, snr, brightness, rng), disparity)


def _generator(n: int, size: int, random_state: Seed) -> np.random.Generator:
    if n < 1 or size < 2:
        raise InputError(f"Pairs need n of at least 1 and size of at least 2; got {n} and {size}.")
    return np.random.default_rng(random_state)


def _along(angle: Array, size: int) -> Array:
    offsets = np.arange(size) - (size - 1) / 2
    return np.cos(angle)[:, None, None] * offsets + np.sin(angle)[:, None, None] * offsets[:, None]


def _phases(n: int, rng: np.random.Generator) -> Array:
    return rng.uniform(0, 2 * np.pi, n)


def _two(
    side: Callable[[], Array], snr: float, brightness: float, rng: np.random.Generator
) -> tuple[Array, Array]:
    def noisy(clean: Array) -> Array:
        noise = np.sqrt(np.mean(clean**2)) * 10 ** (-snr / 20) * rng.standard_normal(clean.shape)
        level = brightness * rng.standard_normal((len(clean),) + (1,) * (clean.ndim - 1))
        return (clean + noise + level).astype(np.float32)

    return noisy(side()), noisy(side())
