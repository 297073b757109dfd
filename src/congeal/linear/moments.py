"""Streaming, mergeable means and covariances."""

from copy import copy
from typing import Any, Self

import numpy as np
from sklearn.utils.validation import check_is_fitted

from congeal.arrays import Array
from congeal.distributed import is_dask_array
from congeal.errors import InputError, check_choice
from congeal.linear.estimator import LinearEstimator
from congeal.linear.scatter import Scatter
from congeal.linear.summaries import summarise


class Moments(LinearEstimator):
    """The mean and covariance of rows, the same for any batching, order or offset.

    Parameters
    ----------
    weights : "frequency" or "reliability"
        What `sample_weight` means: how many times a row was seen, or how much it counts among
        independent rows (`fweights` and `aweights` in `numpy.cov`). Only the unbiased forms and
        the standard error depend on this.

    Attributes
    ----------
    n_samples_ : the number of rows with a weight above 0.
    mean_ : (d,).
    covariance_, variance_ : (d, d) and (d,), unbiased: divided by n - 1.
    ml_covariance_, ml_variance_ : the maximum-likelihood forms, divided by n.
    standard_error_ : (d,), of the mean.
    scatter_ : the summary that the solvers of PCA and CCA take.

    Examples
    --------
    >>> first, second = Moments().fit([[1.0], [2.0]]), Moments().fit([[3.0]])
    >>> first.merge(second).covariance_
    array([[1.]])
    """

    def __init__(self, weights: str = "frequency") -> None:
        self.weights = weights

    def fit(self, X: Any, y: None = None, sample_weight: Any = None) -> Self:
        """Summarise rows (n, d) or images (n, h, w), with optional weights (n,)."""
        scatter = self._summarise(X, sample_weight, reset=True)
        if not scatter.count:
            raise InputError("Every sample weight is zero.")
        return self._keep(scatter)

    def partial_fit(self, X: Any, y: None = None, sample_weight: Any = None) -> Self:
        """Add a batch of any size."""
        is_first = not self.__sklearn_is_fitted__()
        batch = self._summarise(X, sample_weight, reset=is_first)
        return self._keep(batch if is_first else self.scatter_.merge(batch))

    def merge(self, other: "Moments") -> "Moments":
        """New moments of the rows of both. `a + b` does the same."""
        if not (self.__sklearn_is_fitted__() and other.__sklearn_is_fitted__()):
            return copy(self if self.__sklearn_is_fitted__() else other)
        if self._layout() != other._layout():
            raise InputError(
                "Moments merge only if their columns and kinds of weight are the same."
            )
        return copy(self)._keep(self.scatter_.merge(other.scatter_))

    __add__ = merge

    @property
    def mean_(self) -> Array:
        return self._scatter().mean

    @property
    def covariance_(self) -> Array:
        return self.ml_covariance_ * self._bias_correction()

    @property
    def variance_(self) -> Array:
        return self.ml_variance_ * self._bias_correction()

    @property
    def ml_covariance_(self) -> Array:
        # For complex rows the conjugate goes on the second factor, as in numpy.cov.
        return self._scatter().matrix().conj() / self.scatter_.weight

    @property
    def ml_variance_(self) -> Array:
        return self._scatter().diagonal() / self.scatter_.weight

    @property
    def standard_error_(self) -> Array:
        return np.sqrt(self.variance_ / self._effective_count())

    def _summarise(self, X: Any, sample_weight: Any, reset: bool) -> Scatter:
        check_choice("weights", self.weights, ("frequency", "reliability"))
        rows = self._rows(X, reset=reset, allow_complex=True)
        return summarise(rows, weights=_checked_weights(sample_weight, rows))

    def _keep(self, scatter: Scatter) -> Self:
        self.scatter_, self.n_samples_ = scatter, scatter.count
        return self

    def _scatter(self) -> Scatter:
        check_is_fitted(self)
        if not self.n_samples_:
            raise InputError("Every sample weight so far is zero.")
        return self.scatter_

    def _layout(self) -> tuple[Any, ...]:
        return self.weights, self.n_features_in_, list(getattr(self, "feature_names_in_", ()))

    def _effective_count(self) -> float:
        weight = self.scatter_.weight
        return weight if self.weights == "frequency" else weight**2 / self.scatter_.weight_squares

    def _bias_correction(self) -> float:
        count = self._effective_count()
        if count <= 1 + 1e-9:
            raise InputError(
                f"An unbiased variance needs more than 1 sample, and these count as {count:.3g}. "
                "If the weights are not counts, use Moments(weights='reliability')."
            )
        return count / (count - 1)


def _checked_weights(weights: Any, rows: Any) -> Any:
    if weights is None:
        return None
    if not is_dask_array(weights):
        weights = np.asarray(weights, float)
    has_count = not (is_dask_array(weights) or is_dask_array(rows))
    if weights.ndim != 1 or (has_count and len(weights) != rows.shape[0]):
        raise InputError(f"sample_weight needs one value a row; got shape {weights.shape}.")
    if not ((weights >= 0) & (weights < np.inf)).all():
        raise InputError("sample_weight must be finite and not negative.")
    return weights
