"""Batched, immutable transforms of the plane.

A matrix acts on the column (x, y, 1), where x is the column index, y the row index, and pixel
centres lie on integers, as in OpenCV and `skimage.transform`.
"""

from collections.abc import Iterator
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from congeal.arrays import Array
from congeal.errors import InputError
from congeal.geometry.logarithms import exponential, logarithm_2x2
from congeal.geometry.motions import turn_angles


class Projective:
    """One homography, or a batch of them.

    `a @ b` applies `b` first, as matrices do. Batch axes lead, index and broadcast as in NumPy.

    Parameters
    ----------
    matrix : (..., 3, 3), or OpenCV's (..., 2, 3).
    """

    __slots__ = ("_matrix",)
    __array_ufunc__ = None  # So that `array @ transform` is an error, not a guess.

    def __init__(self, matrix: ArrayLike) -> None:
        values = np.array(matrix, np.float64)
        if values.shape[-2:] == (2, 3):
            last_row = np.broadcast_to([0.0, 0.0, 1.0], (*values.shape[:-2], 1, 3))
            values = np.concatenate([values, last_row], axis=-2)
        if values.shape[-2:] != (3, 3):
            raise InputError(f"A transform is a 3x3 or 2x3 matrix; got shape {values.shape}.")
        if not np.isfinite(values).all():
            raise InputError("A transform's matrix must not hold NaN or infinity.")
        self._settle(values)
        values.flags.writeable = False
        self._matrix = values

    @staticmethod
    def _settle(matrix: Array) -> None:
        """Bring a matrix to the standard form of its class, in place."""
        corner = matrix[..., 2:, 2:]
        matrix /= np.where(corner == 0, 1, corner)

    @classmethod
    def identity(cls, *shape: int) -> Self:
        """One transform that moves nothing, or a batch of the given shape."""
        return cls(np.broadcast_to(np.eye(3), (*shape, 3, 3)))

    @classmethod
    def from_opencv(cls, matrix: ArrayLike) -> Self:
        """From a matrix of `cv2.warpAffine` or `cv2.warpPerspective`, in the same direction."""
        return cls(matrix)

    @classmethod
    def from_skimage(cls, transform: Any) -> Self:
        """From a `skimage.transform` matrix transform, or a sequence of them."""
        if hasattr(transform, "params"):
            return cls(transform.params)
        return cls([one.params for one in transform])

    @property
    def matrix(self) -> Array:
        """(..., 3, 3) float64, read-only."""
        return self._matrix

    @property
    def shape(self) -> tuple[int, ...]:
        """The shape of the batch: () for one transform."""
        return self._matrix.shape[:-2]

    def to_opencv(self) -> Array:
        """(..., 3, 3), for `cv2.warpPerspective`. With `WARP_INVERSE_MAP` it samples at T(x, y)."""
        return self._matrix.copy()

    def to_skimage(self) -> Any:
        """A scikit-image transform, or a list of them. Its `warp` samples at T(x, y)."""
        import skimage.transform

        if self.shape:
            return [one.to_skimage() for one in self]
        return getattr(skimage.transform, f"{type(self).__name__}Transform")(self._matrix.copy())

    def inverse(self) -> Self:
        """The transforms that undo these."""
        try:
            return type(self)(np.linalg.inv(self._matrix))
        except np.linalg.LinAlgError:
            raise InputError("A transform that flattens the plane has no inverse.") from None

    def map_points(self, points: ArrayLike) -> Array:
        """Move points by the matrix. For a `Congealer`, from the aligned frame into each image.

        Parameters
        ----------
        points : (x, y) pairs. One point (2,) or a set (k, 2) is moved by every transform;
            (..., k, 2) gives each transform its own set.

        Returns
        -------
        (..., 2) for one point, otherwise (..., k, 2).
        """
        xy = np.asarray(points, np.float64)
        if xy.shape[-1:] != (2,):
            raise InputError(f"Points are (x, y) pairs, of shape (..., 2); got {xy.shape}.")
        if xy.ndim == 1:
            return self.map_points(xy[None])[..., 0, :]
        moved = xy @ self._matrix[..., :2].mT + self._matrix[..., None, :, 2]
        return moved[..., :2] / moved[..., 2:]

    def map_points_back(self, points: ArrayLike) -> Array:
        """Undo `map_points`. For a `Congealer`, from each image into the aligned frame."""
        return self.inverse().map_points(points)

    def __matmul__(self, other: "Projective") -> Any:
        if not isinstance(other, Projective):
            return NotImplemented
        kind = type(self) if type(self) is type(other) else Projective
        return kind(self._matrix @ other._matrix)

    def __len__(self) -> int:
        if not self.shape:
            raise TypeError("A single transform has no length.")
        return self.shape[0]

    def __getitem__(self, index: Any) -> Self:
        batch_index = index if isinstance(index, tuple) else (index,)
        return type(self)(self._matrix[*batch_index, :, :])

    def __iter__(self) -> Iterator[Self]:
        return (self[index] for index in range(len(self)))

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        return np.array(self._matrix, dtype, copy=copy)

    def __repr__(self) -> str:
        content = f"batch of shape {self.shape}" if self.shape else self._matrix.round(6).tolist()
        return f"{type(self).__name__}({content})"

    def __getstate__(self) -> dict[str, Any]:
        return {"matrix": self._matrix}

    def __setstate__(self, state: dict[str, Any]) -> None:
        Projective.__init__(self, state["matrix"])


class Affine(Projective):
    """One affine transform, or a batch of them.

    `a @ b` applies `b` first, as matrices do. Batch axes lead, index and broadcast as in NumPy.

    Parameters
    ----------
    matrix : (..., 3, 3) with last row (0, 0, 1), or OpenCV's (..., 2, 3).

    Examples
    --------
    >>> turn = Affine.from_parts(rotation=np.pi / 2, centre=(10, 10))
    >>> turn.map_points([12, 10]).round(6).tolist()
    [10.0, 12.0]
    """

    __slots__ = ()

    @staticmethod
    def _settle(matrix: Array) -> None:
        if np.abs(matrix[..., 2, :] - [0, 0, 1]).max(initial=0) > 1e-9:
            raise InputError("An affine matrix has the last row (0, 0, 1); see Projective.")
        matrix[..., 2, :] = 0, 0, 1

    @classmethod
    def from_parts(
        cls,
        shift: ArrayLike = (0, 0),
        rotation: ArrayLike = 0,
        scale: ArrayLike = 1,
        centre: ArrayLike = (0, 0),
    ) -> Self:
        """Scale and turn about `centre`, then shift.

        Parameters
        ----------
        shift, centre : (..., 2), as (x, y).
        rotation : (...), in radians, from the x axis towards the y axis: clockwise on a screen.
        scale : (...).
        """
        turn = np.asarray(scale) * np.exp(1j * np.asarray(rotation))
        pivot = np.asarray(centre) @ [1, 1j]
        turn, move = np.broadcast_arrays(turn, np.asarray(shift) @ [1, 1j] + pivot - turn * pivot)
        entries = np.stack([turn.real, -turn.imag, move.real, turn.imag, turn.real, move.imag], -1)
        return cls(entries.reshape(*turn.shape, 2, 3))

    @classmethod
    def exp(cls, tangents: ArrayLike) -> Self:
        """The exponentials of generators, given as (..., 6): their top two rows, row by row."""
        vectors = np.asarray(tangents, np.float64)
        if vectors.shape[-1:] != (6,) or not np.isfinite(vectors).all():
            raise InputError(f"Tangents are finite, of shape (..., 6); got {vectors.shape}.")
        generators = np.zeros((*vectors.shape[:-1], 3, 3))
        generators[..., :2, :] = vectors.reshape(*vectors.shape[:-1], 2, 3)
        return cls(exponential(generators))

    def log(self) -> Array:
        """The (..., 6) tangents whose `exp` is this, with a turn of at most half a circle.

        A mirror image has none, nor has a half turn that stretches unevenly; these raise.
        """
        linear = logarithm_2x2(self.linear)
        if np.isnan(linear).any():
            raise InputError("A mirror image, or a half turn with a stretch, has no logarithm.")
        # The top right block of exp([[L, I], [0, 0]]) turns a generator's shift into the matrix's.
        block = np.zeros((*self.shape, 4, 4))
        block[..., :2, :2], block[..., :2, 2:] = linear, np.eye(2)
        shift = np.linalg.solve(exponential(block)[..., :2, 2:], self.shift[..., None])
        return np.concatenate([linear, shift], axis=-1).reshape(*self.shape, 6)

    @property
    def linear(self) -> Array:
        """(..., 2, 2): the matrix without its shift."""
        return self._matrix[..., :2, :2]

    @property
    def shift(self) -> Array:
        """(..., 2): where the origin goes."""
        return self._matrix[..., :2, 2]

    @property
    def rotation(self) -> Array:
        """(...): the angle of the nearest pure turn, in radians, clockwise on a screen."""
        return turn_angles(self._matrix)

    @property
    def scale(self) -> Array:
        """(...): the square root of the factor by which areas grow."""
        return np.sqrt(np.abs(np.linalg.det(self.linear)))

    def to_opencv(self) -> Array:
        """(..., 2, 3), for `cv2.warpAffine`. With `WARP_INVERSE_MAP` it samples at T(x, y)."""
        return self._matrix[..., :2, :].copy()
