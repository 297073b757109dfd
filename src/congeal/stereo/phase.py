"""Subpixel disparity by canonical correlation and phase (Borga and Knutsson).

In each neighbourhood, CCA combines a quadrature filter at two positions into one adapted filter
for each view. Their scalar product `c(d)`, with one of them moved by `d`, is real at the disparity.
The right view is first resampled along a smooth estimate, so that only a fraction of a pixel is
left to measure, and the neighbourhood follows slopes and depth edges.
"""

from functools import cache

import cv2
import numpy as np

from congeal.arrays import Array
from congeal.jit import inlined, kernel

CENTRE_FREQUENCY, ENVELOPE = np.pi / 2, 1.3  # Radians a pixel; pixels.
RADIUS = 5
RIDGE = 0.1  # A share of each view's power.
NOISE = 0.3  # In a window's sum, to which a well-textured pixel adds about 0.5.
LEVELLING = 200.0  # Samples with more energy than this all count alike.
# Near a horizontal edge, a slight error of rectification looks like a large disparity.
VERTICAL_PENALTY = 0.3
EDGE_RADIUS, EDGE_SPREAD = 3, 2.0
SMOOTH_RADIUS, SMOOTH_TOLERANCE = 10, 0.6

_TAPS = 7
_SIDE = 2 * RADIUS + 1
# Which of the four responses, two left and two right, are multiplied. They fill 16 real moments.
_PAIRS = ((0, 0), (1, 1), (2, 2), (3, 3), (0, 1), (2, 3), (0, 2), (0, 3), (1, 2), (1, 3))
_MOMENTS = 16
_TILE = 64
_F = np.float32


def quadrature_filter(frequency: float = CENTRE_FREQUENCY) -> Array:
    """The basis filter: a complex Gabor wave, with no response to a constant."""
    scale = CENTRE_FREQUENCY / frequency
    radius = round(_TAPS // 2 * scale)
    x = np.arange(-radius, radius + 1)
    envelope, wave = np.exp(-0.5 * (x / (ENVELOPE * scale)) ** 2), np.exp(1j * frequency * x)
    taps = envelope * (wave - np.average(wave.real, weights=envelope))
    return taps / np.linalg.norm(taps)


@cache
def _scalar_products() -> Array:
    """The filter's autocorrelation at lags -2, 0 and 2, then its derivative there."""
    frequency = np.linspace(-np.pi, np.pi, 128, endpoint=False) + np.pi / 128
    response = np.exp(1j * np.outer(frequency, np.arange(_TAPS))) @ quadrature_filter()
    # Weighted for the spline's blur, and for a spectrum between white noise's and a photograph's.
    power = np.abs(response * (2 + np.cos(frequency))) ** 2 / np.abs(frequency)
    waves = np.exp(1j * np.outer((-2, 0, 2), frequency)) * power / power.sum()
    return np.concatenate([waves.sum(axis=1), waves @ (1j * frequency)]).astype(np.complex64)


def refine(left: Array, right: Array, disparity: Array, valid: Array) -> tuple[Array, Array]:
    """Refined disparity and the canonical correlation, for grey float32 views (h, w)."""
    guess = smoothed(disparity)
    left, warped = spline_blurred(left), resampled(right, guess)
    taps = quadrature_filter()[None]
    responses = [
        cv2.filter2D(view, -1, part.astype(_F))
        for view in (left, warped)
        for part in (taps.real, taps.imag)
    ]
    whole_tiles = -(-left.shape[1] // _TILE) * _TILE
    ring = np.zeros((_SIDE + 1, _MOMENTS, whole_tiles + 2 * RADIUS), _F)
    correlation = np.empty_like(guess)
    # Where a filter straddles a depth edge, the two views show it different things.
    spread = cv2.morphologyEx(
        guess, cv2.MORPH_GRADIENT, np.ones((1, 2 * EDGE_RADIUS + 1), np.uint8)
    )
    usable = valid & (spread < EDGE_SPREAD)
    energy = sum(response * response for response in responses)
    energy += _F(VERTICAL_PENALTY) * np.square(cv2.Sobel(left, -1, 0, 1, ksize=1))
    weights = usable / (cv2.blur(energy, (5, 1)) + _F(LEVELLING))
    tile = np.empty((_MOMENTS + 2) * _TILE, _F)
    _measure(tuple(responses), weights, _scalar_products(), ring, tile, guess, correlation)
    return guess, correlation


def smoothed(disparity: Array) -> Array:
    """The mean over pairs of opposite neighbours that agree with the centre: planes are kept."""
    for step in (1, disparity.shape[1] + 2 * SMOOTH_RADIUS):
        padded = cv2.copyMakeBorder(disparity, *[SMOOTH_RADIUS] * 4, cv2.BORDER_CONSTANT, value=1e9)
        disparity = np.empty_like(disparity)
        count = np.empty(disparity.shape[1], _F)
        _smooth(padded.ravel(), step, count, disparity)
    return disparity


@kernel
def _smooth(padded: Array, step: int, count: Array, result: Array) -> None:
    height, width = result.shape
    radius, tolerance = SMOOTH_RADIUS, _F(SMOOTH_TOLERANCE)
    for y in range(height):
        at = (y + radius) * (width + 2 * radius) + radius
        centre, change = padded[at:], result[y]
        change[:] = 0
        count[:] = 0.5
        for k in range(1, radius + 1):
            before, after = padded[at - k * step :], padded[at + k * step :]
            for x in range(width):
                gap = _F(0.5) * (before[x] + after[x]) - centre[x]
                agrees = abs(gap) < tolerance
                change[x] += gap if agrees else _F(0)
                count[x] += _F(1) if agrees else _F(0)
        for x in range(width):
            change[x] = centre[x] + change[x] / count[x]


def resampled(right: Array, disparity: Array) -> Array:
    """The right view where each left pixel matches it. Compare it with a `spline_blurred` left."""
    warped = np.empty_like(right)
    _resample(right, np.ascontiguousarray(disparity), warped)
    return warped


def spline_blurred(view: Array) -> Array:
    """A view as `resampled` would give it at a disparity of 0."""
    return cv2.filter2D(view, -1, np.array([[1, 4, 1]], _F) / 6)


@kernel
def _resample(right: Array, disparity: Array, result: Array) -> None:
    """Cubic B-spline weights: they blur a little, but unlike cubic convolution keep the phase."""
    height, width = right.shape
    for y in range(height):
        row = right[y]
        for x in range(width):
            position = min(max(_F(x) - disparity[y, x], _F(1)), _F(width) - _F(2.01))
            i = np.uint32(position)
            t = position - _F(i)
            s = _F(1) - t
            outer = s * s * s * row[i - np.uint32(1)] + t * t * t * row[i + np.uint32(2)]
            inner = (_F(4) - t * t * (_F(3) + _F(3) * s)) * row[i]
            inner += (_F(4) - s * s * (_F(3) + _F(3) * t)) * row[i + np.uint32(1)]
            result[y, x] = (outer + inner) * _F(1 / 6)


@inlined
def _power(z: complex) -> float:
    return z.real * z.real + z.imag * z.imag


@inlined
def _scaled(factor: float | np.float32, z: complex) -> complex:
    return complex(factor * z.real, factor * z.imag)


@inlined
def _solve(first: float, second: float, mixed: complex, u: complex, v: complex) -> tuple:
    """The inverse of the Hermitian [[first, mixed], [mixed*, second]], times (u, v)."""
    scale = _F(1) / (first * second - _power(mixed))
    return (
        _scaled(scale, _scaled(second, u) - mixed * v),
        _scaled(scale, _scaled(first, v) - mixed.conjugate() * u),
    )


@kernel
def _products(
    a_re: Array, a_im: Array, b_re: Array, b_im: Array, weight: Array, out: Array
) -> None:
    """`weight a conj(b)` into the two rows of `out`."""
    real, imaginary = out[0, RADIUS + 1 :], out[1, RADIUS + 1 :]
    for x in range(len(weight)):
        real[x] = weight[x] * (a_re[x] * b_re[x] + a_im[x] * b_im[x])
        imaginary[x] = weight[x] * (a_im[x] * b_re[x] - a_re[x] * b_im[x])


@kernel
def _measure(
    responses: tuple[Array, ...],
    weights: Array,
    products: Array,
    ring: Array,
    tile: Array,
    disparity: Array,
    correlation: Array,
) -> None:
    """Sum the outer products of the four responses over each window, a row at a time."""
    height, width = disparity.shape
    left_even, left_odd, right_even, right_odd = responses
    flat = ring.reshape(len(ring), -1)
    columns = flat[_SIDE]
    for y in range(height + RADIUS):
        moments = ring[y % _SIDE]
        if y < height:
            even = left_even[y], left_even[y, 2:], right_even[y], right_even[y, 2:]
            odd = left_odd[y], left_odd[y, 2:], right_odd[y], right_odd[y, 2:]
            weight, slot = weights[y, 1 : width - 1], 0
            # Powers come first, so that the next product overwrites each one's imaginary part.
            for i, j in _PAIRS:
                _products(even[i], odd[i], even[j], odd[j], weight, moments[slot:])
                slot += 1 if i == j else 2
        else:
            moments[:] = 0
        if y < RADIUS:
            continue
        for x in range(len(columns)):
            column = _F(0)
            for k in range(_SIDE):
                column += flat[k, x]
            columns[x] = column
        for start in range(0, width, _TILE):
            for moment in range(_MOMENTS):
                source, sums = ring[_SIDE, moment, start:], tile[moment * _TILE :]
                for x in range(_TILE):
                    window = _F(0)
                    for k in range(_SIDE):
                        window += source[x + k]
                    sums[x] = window
            _phase_step(tile, products)
            refined, certainty = disparity[y - RADIUS, start:], correlation[y - RADIUS, start:]
            for x in range(min(_TILE, width - start)):
                refined[x] += tile[_MOMENTS * _TILE + x]
                certainty[x] = tile[(_MOMENTS + 1) * _TILE + x]


@kernel
def _phase_step(m: Array, g: Array) -> None:
    """CCA in closed form for two filters a side, then one Newton step on the phase of `c`.

    `m` holds 16 rows of moments, and gets two more: the step and the correlation. It is flat, with
    rows of a fixed length, because only then does the loop vectorise. `u` and `v` are the weights.
    """
    ridge, noise = _F(RIDGE), _F(NOISE)
    g0, g1, g2, g3, g4, g5 = g[0], g[1], g[2], g[3], g[4], g[5]
    for x in range(_TILE):
        lift = _F(0.5) * ridge * (m[0 * _TILE + x] + m[1 * _TILE + x]) + noise
        l0, l1, l01 = (
            m[0 * _TILE + x] + lift,
            m[1 * _TILE + x] + lift,
            complex(m[4 * _TILE + x], m[5 * _TILE + x]),
        )
        lift = _F(0.5) * ridge * (m[2 * _TILE + x] + m[3 * _TILE + x]) + noise
        r0, r1, r01 = (
            m[2 * _TILE + x] + lift,
            m[3 * _TILE + x] + lift,
            complex(m[6 * _TILE + x], m[7 * _TILE + x]),
        )
        c00, c01 = (
            complex(m[8 * _TILE + x], m[9 * _TILE + x]),
            complex(m[10 * _TILE + x], m[11 * _TILE + x]),
        )
        c10, c11 = (
            complex(m[12 * _TILE + x], m[13 * _TILE + x]),
            complex(m[14 * _TILE + x], m[15 * _TILE + x]),
        )
        # b = Cyy^-1 Cyx and a = Cxx^-1 Cxy b. The left weights are a's leading eigenvector.
        b00, b10 = _solve(r0, r1, r01, c00.conjugate(), c01.conjugate())
        b01, b11 = _solve(r0, r1, r01, c10.conjugate(), c11.conjugate())
        a00, a10 = _solve(l0, l1, l01, c00 * b00 + c01 * b10, c10 * b00 + c11 * b10)
        a01, a11 = _solve(l0, l1, l01, c00 * b01 + c01 * b11, c10 * b01 + c11 * b11)
        half_gap = _scaled(_F(0.5), a00 - a11)
        root = np.sqrt(max((half_gap * half_gap + a01 * a10).real, _F(0)))
        lean = complex(root, _F(0))
        u0 = lean + half_gap if half_gap.real > 0 else a01
        u1 = a10 if half_gap.real > 0 else lean - half_gap
        v0, v1 = b00 * u0 + b01 * u1, b10 * u0 + b11 * u1
        u0, u1 = u0.conjugate(), u1.conjugate()
        behind, level, ahead = u0 * v1, u0 * v0 + u1 * v1, u1 * v0
        c = behind * g0 + level * g1 + ahead * g2
        slope = behind * g3 + level * g4 + ahead * g5
        size = _power(c) + _F(1e-30)
        frequency = min((slope * c.conjugate()).imag / size, _F(-0.4))
        # Twice the tangent of half the angle: near enough, and an arctangent would stay scalar.
        phase = _F(2) * c.imag / (np.sqrt(size) + abs(c.real))

        across = u0 * (c00 * v0 + c01 * v1) + u1 * (c10 * v0 + c11 * v1)
        own = (m[0 * _TILE + x] + noise) * _power(u0) + (m[1 * _TILE + x] + noise) * _power(u1)
        own += _F(2) * (u0 * l01 * u1.conjugate()).real
        other = (m[2 * _TILE + x] + noise) * _power(v0) + (m[3 * _TILE + x] + noise) * _power(v1)
        other += _F(2) * (v0.conjugate() * r01 * v1).real
        rho = min(max(across.real / (np.sqrt(own * other) + _F(1e-30)), _F(0)), _F(1))
        trust = rho * rho if c.real > 0 else _F(0)
        m[16 * _TILE + x] = min(max(trust * phase / frequency, _F(-1)), _F(1))
        m[17 * _TILE + x] = rho
