"""The one summary of a set of rows from which every linear method here is solved."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.linalg import eigh, get_lapack_funcs

from congeal.arrays import Array

_MOST_KEPT_VALUES = 1 << 20


@dataclass(frozen=True)
class Scatter:
    """The mean of some rows, and their scatter: the sum of `w (x - mean)^H (x - mean)`.

    The scatter is `squares + root^H root`. Squaring is fast and loses half the digits of weak
    directions; the root keeps them, and is also the smaller form while columns outnumber rows.

    Attributes
    ----------
    count : the number of rows.
    weight, weight_squares : the sum of their weights, and of the squares of those.
    origin, offset : (d,). The mean is their sum. Keeping the large part apart keeps the difference
        of two means accurate.
    root : (r, d), where r may be 0.
    squares : (d, d) or None.
    resolution : eigenvalues of the scatter below this may be spoiled by rounding in `squares`.
    """

    count: int
    weight: float
    weight_squares: float
    origin: Array
    offset: Array
    root: Array
    squares: Array | None = None
    resolution: float = 0.0

    @property
    def width(self) -> int:
        """The number of columns."""
        return len(self.origin)

    @property
    def mean(self) -> Array:
        """The weighted mean, (d,)."""
        return self.origin + self.offset

    @property
    def is_bulky(self) -> bool:
        """Whether this is a large copy of the rows themselves, which a model should not keep."""
        return self.count <= self.width and self.root.size > _MOST_KEPT_VALUES

    def matrix(self) -> Array:
        """The scatter, (d, d), as a new array."""
        matrix = self.root.conj().T @ self.root
        if self.squares is not None:
            matrix += self.squares
        return matrix

    def diagonal(self) -> Array:
        """The scatter of each column, (d,)."""
        diagonal = np.einsum("ij,ij->j", self.root.conj(), self.root).real
        return diagonal if self.squares is None else diagonal + self.squares.diagonal().real

    def factor(self) -> Array:
        """Rows F, (r, d), with `F^H F` equal to the scatter."""
        if self.squares is None:
            return self.root
        values, vectors = eigh(self.squares, driver="evd")
        values[values < self.width * np.finfo(float).eps * values[-1]] = 0
        return np.vstack([np.sqrt(values)[:, None] * vectors.conj().T, self.root])

    def merge(self, other: "Scatter") -> "Scatter":
        """The summary of both sets of rows, by the pairwise update of Chan, Golub and LeVeque."""
        if not (self.count and other.count):
            return self if self.count else other
        weight = self.weight + other.weight
        gap = (other.origin - self.origin) + (other.offset - self.offset)
        between = gap * np.sqrt(self.weight / weight * other.weight)
        if self.squares is None or other.squares is None:
            squares = other.squares if self.squares is None else self.squares
        else:
            squares = self.squares + other.squares
        return Scatter(
            self.count + other.count,
            weight,
            self.weight_squares + other.weight_squares,
            self.origin,
            self.offset + gap * (other.weight / weight),
            shortened(np.vstack([self.root, other.root, between])),
            squares,
            self.resolution + other.resolution,
        )

    def select(self, columns: slice | Array) -> "Scatter":
        """The summary of some of the columns."""
        return replace(
            self,
            origin=self.origin[columns],
            offset=self.offset[columns],
            root=self.root[:, columns],
            squares=None if self.squares is None else self.squares[columns][:, columns],
        )


def shortened(root: Array) -> Array:
    """Rows with the same scatter as `root`, (r, d), and no more than 2 d of them."""
    width = root.shape[1]
    if len(root) <= 2 * width:
        return root
    # The recursive QR of geqrt is several times faster on tall blocks than that of geqrf.
    geqrt = get_lapack_funcs("geqrt", (root,))
    return np.triu(geqrt(min(width, 64), root)[0][:width])
