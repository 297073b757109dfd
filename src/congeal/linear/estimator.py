"""What the linear estimators share: checks on their input, and solving only when asked."""

import math
from numbers import Real
from typing import Any, ClassVar

import numpy as np
from scipy.sparse import issparse
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_array, check_is_fitted, validate_data

from congeal.distributed import flatten_rows, is_dask_array
from congeal.errors import InputError, check_count


class LinearEstimator(BaseEstimator):
    """An estimator that may put off solving until one of its `_SOLVED` attributes is read.

    A decomposition after every batch would cost more than all the rest of `partial_fit`.
    """

    _SOLVED: ClassVar[tuple[str, ...]] = ()

    def _solve(self) -> None:
        raise NotImplementedError

    def _forget_solution(self) -> None:
        for name in self._SOLVED:
            self.__dict__.pop(name, None)

    def __getattr__(self, name: str) -> Any:
        if name in self._SOLVED:
            check_is_fitted(self)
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
            # A fit that fails must not leave an old one usable.
            self.__dict__.pop("n_samples_", None)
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
    if isinstance(X, np.ma.MaskedArray) and X.mask.any():
        raise InputError("The input has masked values. Fill them in, or remove their rows.")
    if allow_complex and not (hasattr(X, "dtype") or hasattr(X, "columns")):
        X = np.asarray(X)
    kinds = [dtype.kind for dtype in X.dtypes] if hasattr(X, "iloc") and X.ndim == 2 else []
    if allow_complex and "c" in (*kinds, getattr(getattr(X, "dtype", None), "kind", "")):
        X = X.tocsr() if issparse(X) else np.asarray(X)
        check_array(X.real, accept_sparse=True, allow_nd=True, ensure_all_finite=False)
    elif not (type(X) is np.ndarray and X.ndim > 1 and X.size and X.dtype.kind in "buif"):
        X = check_array(X, accept_sparse="csr", allow_nd=True, ensure_all_finite=False)
        X = X.astype(np.float64) if X.dtype == object else X
    if issparse(X) and not X.has_canonical_format:
        X = X.copy()
        X.sum_duplicates()
    shape = X.shape[1:]
    if 0 in shape:
        raise InputError(f"Images of shape {shape} have no pixels.")
    return X.reshape(X.shape[0], math.prod(shape)) if X.ndim > 2 else X, shape


def check_components(value: object) -> None:
    """Refuse an `n_components` that is neither a count nor a share of the variance."""
    if not (isinstance(value, Real) and 0 < float(value) < 1):
        check_count("n_components, unless it is a share between 0 and 1,", value)


def as_second_view(Y: Any, x_rows: Any, allow_complex: bool = True) -> Any:
    """`Y`, which may be a single column (n,), as rows that pair with `x_rows`."""
    if Y is None:
        raise InputError("CCA requires y to be passed, but the target y is None.")
    if not hasattr(Y, "ndim"):
        Y = np.asarray(Y)
    if Y.ndim == 1:
        Y = (Y if is_dask_array(Y) else np.asarray(Y))[:, None]
    rows = as_rows(Y, allow_complex)[0]
    check_same_count(x_rows, rows)
    return rows


def check_same_count(first: Any, second: Any) -> None:
    """Refuse two inputs whose numbers of rows are known and differ."""
    counts = [first.shape[0], second.shape[0]]
    if counts[0] != counts[1] and not math.isnan(sum(counts)):
        raise InputError(f"The inputs have inconsistent numbers of samples: {counts}.")
