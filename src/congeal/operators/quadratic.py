"""Quadratic operators: their features, their linear filters, and running them over images."""

from dataclasses import dataclass
from functools import cache

import numpy as np

from congeal.arrays import Array
from congeal.jit import inlined, kernel

_TILE_ROWS, _TILE_COLUMNS = 12, 128  # A tile's products stay in the second-level cache.
_TERMS, _OUTPUTS = 5, 4  # How many of each the inner loop holds in registers.


def outer_products(patches: Array) -> Array:
    """The d (d + 1) / 2 distinct products of two of a patch's d values, one row a patch."""
    values = np.ascontiguousarray(patches.reshape(len(patches), -1).T, np.float64)
    return np.concatenate([values[i] * values[i:] for i in range(len(values))]).T


def quadratic_form(weights: Array) -> Array:
    """The symmetric Q for which `p @ Q @ p` is `outer_products(p) @ weights`."""
    size = int(np.sqrt(2 * len(weights)))
    upper = np.zeros((size, size))
    upper[np.triu_indices(size)] = weights
    return (upper + upper.T) / 2


@dataclass(frozen=True)
class LinearFilters:
    """A quadratic operator as `sum(weights * (filters . patch) ** 2)`, strongest first.

    Attributes
    ----------
    filters : (d, *patch shape), orthonormal.
    weights : (d,), of either sign.
    """

    filters: Array
    weights: Array

    @classmethod
    def of(cls, weights: Array, shape: tuple[int, ...]) -> "LinearFilters":
        """Split the operator that has these weights on the outer products."""
        values, vectors = np.linalg.eigh(quadratic_form(weights))
        order = np.argsort(-np.abs(values))
        return cls(vectors.T[order].reshape(-1, *shape), values[order])

    def spectra(self, size: int) -> Array:
        """(d, size, size, ...) complex: each filter's spectrum, with frequency 0 in the middle."""
        return centred_spectra(self.filters, size)

    def in_quadrature(self) -> "QuadratureFilters":
        """Pair each filter, strongest first, with the one of its sign most in quadrature to it."""
        spectra = self.spectra(4 * max(self.filters.shape[1:3])).reshape(len(self.weights), -1)
        spectra /= np.linalg.norm(spectra, axis=1, keepdims=True)
        strengths, signs = np.abs(self.weights), np.sign(self.weights)
        free, rows = np.ones(len(spectra), bool), []
        for first in range(len(spectra)):
            if not free[first]:
                continue
            free[first] = False
            others = np.flatnonzero(free & (signs == signs[first]))
            if len(others):
                matches = np.abs((spectra[others] * spectra[first].conj()).imag).sum(axis=1)
                # A filter that the operator hardly uses is no partner, however well it fits.
                best = np.argmax(matches**2 * np.sqrt(strengths[others]))
                free[others[best]] = False
                rows.append((first, others[best], matches[best]))
        pairs = np.array([row[:2] for row in rows], int).reshape(-1, 2)
        evenness = (self.filters * self.filters[:, ::-1, ::-1]).reshape(len(spectra), -1).sum(1)
        even, odd = np.take_along_axis(pairs, np.argsort(-evenness[pairs], axis=1), axis=1).T
        scaled = (self.filters.T * np.sqrt(strengths)).T
        match = np.array([row[2] for row in rows])
        return QuadratureFilters(scaled[even] + 1j * scaled[odd], signs[even], match)


@dataclass(frozen=True)
class QuadratureFilters:
    """A quadratic operator as about `sum(signs * abs(filters . patch) ** 2)`, strongest first.

    Up to one filter of each sign is left without a partner, and left out.

    Attributes
    ----------
    filters : (m, *patch shape) complex. The real part is the more even of the two.
    signs : (m,), 1 or -1.
    match : (m,), from 0 to 1. It is 1 where the two parts have spectra of one shape, a quarter
        turn apart in phase.
    """

    filters: Array
    signs: Array
    match: Array


def centred_spectra(filters: Array, size: int) -> Array:
    """The spectra of (m, h, w, ...) filters on a square grid from -pi to pi."""
    return np.fft.fftshift(np.fft.fft2(filters, (size, size), axes=(1, 2)), axes=(1, 2))


def apply_quadratic(
    images: Array, weights: Array, shape: tuple[int, int, int], out: Array, first_row: int
) -> None:
    """Write the response of k operators to every whole patch of `images` into rows of `out`.

    Neighbouring patches share most of their products: those of a 5 x 5 patch come from only 41
    images, each the image times a shifted copy of itself. An operator convolves each of these with
    a small kernel and adds the results, which is exact.

    Parameters
    ----------
    images : (n, rows + patch height - 1, w + patch width - 1, channels).
    weights : (products, k), on the outer products.
    shape : a patch's height, width and channels.
    out, first_row : (n, k, h, w) float32, and the first of its rows to fill.
    """
    factors, terms, order = _plan(shape)
    padded = np.zeros((-(-weights.shape[1] // _OUTPUTS) * _OUTPUTS, len(terms)), np.float32)
    padded[: weights.shape[1], : len(order)] = weights[order].T
    images = np.ascontiguousarray(images, np.float32)
    _convolve_products(images, shape[0] - 1, factors, terms, padded, out, first_row)


@cache
def _plan(shape: tuple[int, int, int]) -> tuple[Array, Array, Array]:
    """Group the products of a patch by the shift between their two factors.

    Returns
    -------
    factors : (groups, 2, 3). The row, column and channel of both factors of a group's first term.
    terms : (terms, 3). Each term's group, and the rows and columns from the group's first term.
    order : (products,). Which product each term is. Any further terms are padding.
    """
    places = np.argwhere(np.ones(shape, bool))
    first, second = (places[index] for index in np.triu_indices(len(places)))
    shifts = np.column_stack([second - first, first[:, 2]])
    _, leader, group = np.unique(shifts, axis=0, return_index=True, return_inverse=True)
    order = np.argsort(group, kind="stable")
    terms = np.column_stack([group, (first - first[leader[group]])[:, :2]])[order]
    factors = np.stack([first[leader], second[leader]], axis=1)
    return factors, np.pad(terms, ((0, -len(terms) % _TERMS), (0, 0))), order


@kernel
def _convolve_products(
    images: Array,
    more_rows: int,
    factors: Array,
    terms: Array,
    weights: Array,
    out: Array,
    row: int,
) -> None:
    height, width = images.shape[1] - more_rows, out.shape[3]
    more_columns = images.shape[2] - width
    # A tile is stored flat, so that a shift is one offset and each pass is one long loop.
    pitch = min(width, _TILE_COLUMNS) + more_columns
    span = (_TILE_ROWS + more_rows) * pitch + more_columns
    tile = np.zeros((images.shape[3], 2 * span), np.float32)
    products = np.empty((len(factors), span), np.float32)
    sums = np.empty((_OUTPUTS, _TILE_ROWS * pitch), np.float32)
    for i in range(len(images)):
        for top in range(0, height, _TILE_ROWS):
            for left in range(0, width, _TILE_COLUMNS):
                rows, columns = min(_TILE_ROWS, height - top), min(_TILE_COLUMNS, width - left)
                for channel in range(images.shape[3]):
                    for y in range(rows + more_rows):
                        source, line = images[i, top + y, left:], tile[channel, y * pitch :]
                        for x in range(columns + more_columns):
                            line[x] = source[x, channel]
                _multiply(tile, factors, pitch, products)
                for first in range(0, out.shape[1], _OUTPUTS):
                    _sum_terms(products, terms, pitch, weights[first:], rows * pitch, sums)
                    for k in range(min(_OUTPUTS, out.shape[1] - first)):
                        for y in range(rows):
                            total = sums[k, y * pitch :]
                            target = out[i, first + k, row + top + y, left:]
                            for x in range(columns):
                                target[x] = total[x]


@kernel
def _multiply(tile: Array, factors: Array, pitch: int, products: Array) -> None:
    for group in range(len(factors)):
        at = factors[group]
        one = tile[at[0, 2], at[0, 0] * pitch + at[0, 1] :]
        other = tile[at[1, 2], at[1, 0] * pitch + at[1, 1] :]
        product = products[group]
        for p in range(len(product)):
            product[p] = one[p] * other[p]


@kernel
def _sum_terms(
    products: Array, terms: Array, pitch: int, weights: Array, count: int, sums: Array
) -> None:
    s0, s1, s2, s3 = sums[0], sums[1], sums[2], sums[3]
    for p in range(count):
        s0[p] = s1[p] = s2[p] = s3[p] = 0
    flat, span = products.reshape(-1), products.shape[1]
    for t in range(0, len(terms), _TERMS):
        a, b = _start(terms, t, span, pitch), _start(terms, t + 1, span, pitch)
        c, d = _start(terms, t + 2, span, pitch), _start(terms, t + 3, span, pitch)
        e = _start(terms, t + 4, span, pitch)
        w0, w1 = _five(weights, 0, t), _five(weights, 1, t)
        w2, w3 = _five(weights, 2, t), _five(weights, 3, t)
        for p in range(np.uint64(count)):
            values = flat[a + p], flat[b + p], flat[c + p], flat[d + p], flat[e + p]
            s0[p], s1[p] = _plus_dot(s0[p], w0, values), _plus_dot(s1[p], w1, values)
            s2[p], s3[p] = _plus_dot(s2[p], w2, values), _plus_dot(s3[p], w3, values)


@inlined
def _start(terms: Array, t: int, span: int, pitch: int) -> np.uint64:
    return np.uint64(terms[t, 0] * span + terms[t, 1] * pitch + terms[t, 2])


@inlined
def _five(rows: Array, row: int, t: int) -> tuple[float, ...]:
    return rows[row, t], rows[row, t + 1], rows[row, t + 2], rows[row, t + 3], rows[row, t + 4]


@inlined
def _plus_dot(total: float, u: tuple[float, ...], v: tuple[float, ...]) -> float:
    return total + u[0] * v[0] + u[1] * v[1] + u[2] * v[2] + u[3] * v[3] + u[4] * v[4]
