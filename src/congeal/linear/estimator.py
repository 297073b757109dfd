"""What the linear estimators share: checks on their input, and solving only when asked."""

import math
from numbers import Integral
from typing import Any, ClassVar

import numpy as np
from scipy.sparse import issparse
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_array, validate_data

from congeal.distributed import flatten_rows, is_dask_array
from congeal.errors import InputError


class LinearEstimator(BaseEstimator):
    """An estimator that may put off solving until one of its `_SOLVED` attributes is read.

    A decomposition after every batch would cost more than all the rest of `partial_fit`.
    """

    _SOLVED: ClassVar[tuple[str, ...]] = ()

    def _solve(self) -> None:
        raise NotImplementedError

    def _forget_solution(self) -> None:
        for name in self._SOLVED:
            vars(self).pop(name, None)

    def __getattr__(self, name: str) -> Any:
        if name in self._SOLVED and self.__sklearn_is_fitted__():
            self._solve()
        return object.__getattribute__(self, name)

    def __sklearn_is_fitted__(self) -> bool:
        return "n_samples_" in vars(self)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.input_tags.three_d_array = True
        return tags

    def _rows(self, X: Any, *, reset: bool, allow_complex: bool = False) -> Any:
        """`X` as rows, with its width, column names and image shape noted or checked."""
        rows, shape = as_rows(X, allow_complex)
        if reset:
            vars(self).pop("n_samples_", None)  # A fit that fails must not leave an old one usable.
            self._forget_solution()
            self.image_shape_ = shape if len(shape) > 1 else None
        elif len(shape) > 1 and self.image_shape_ not in (None, shape):
            raise InputError(f"The images have shape {shape}, but were {self.image_shape_} in fit.")
        validate_data(
            self, X if hasattr(X, "columns") else rows, reset=reset, skip_check_array=True
        )
        return rows


def as_rows(X: Any, allow_complex: bool = False) -> tuple[Any, tuple[int, ...]]:
    """`X` as (n, d) in its own dtype, with no copy where possible, and the shape of one sample.

    NaN and infinity are left for the arithmetic to find, which saves a pass.
    """
    if is_dask_array(X):
        if X.ndim < 2 or X.dtype.kind not in ("buifc" if allow_complex else "buif"):
            raise InputError(f"Expected rows of numbers, got a {X.ndim}-D Dask array of {X.dtype}.")
        rows = flatten_rows(X)
        return rows, X.shape[1:] if X.ndim > 2 else rows.shape[1:]
    if allow_complex and np.iscomplexobj(X):
        X = X.tocsr() if issparse(X) else np.asarray(X)
        check_array(X.real, accept_sparse=True, allow_nd=True, ensure_all_finite=False)
    elif not (type(X) is np.ndarray and X.ndim > 1 and X.size and X.dtype.kind in "buif"):
        X = check_array(X, accept_sparse="csr", allow_nd=True, ensure_all_finite=False)
        X = X.astype(np.float64) if X.dtype == object else X
    shape = X.shape[1:]
    if 0 in shape:
        raise InputError(f"Images of shape {shape} have no pixels.")
    return X.reshape(X.shape[0], math.prod(shape)) if X.ndim > 2 else X, shape


def check_count(name: str, value: object) -> None:
    """Refuse a parameter that is not a whole number from 1 up."""
    if not isinstance(value, Integral) or isinstance(value, bool) or int(value) < 1:
        raise InputError(f"{name} must be a whole number from 1 up; got {value!r}.")
