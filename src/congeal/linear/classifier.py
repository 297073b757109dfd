"""The MAP rule with a Gaussian for each class, in the principal subspace of all classes."""

from dataclasses import replace
from functools import partial
from numbers import Real
from typing import Any, Self

import numpy as np
from scipy.special import log_softmax
from sklearn.base import ClassifierMixin
from sklearn.metrics import accuracy_score
from sklearn.utils.multiclass import type_of_target
from sklearn.utils.validation import check_is_fitted, column_or_1d

from congeal.arrays import Array
from congeal.distributed import is_dask_array, map_rows, reduce_rows
from congeal.errors import InputError
from congeal.linear.estimator import (
    LinearEstimator,
    check_components,
    check_count,
    check_same_count,
)
from congeal.linear.gaussians import ClassGaussians, class_scatters
from congeal.linear.principal import principal_axes
from congeal.linear.scatter import Scatter
from congeal.linear.spectrum import Spectrum


class SubspaceClassifier(ClassifierMixin, LinearEstimator):
    """PCA over all classes pooled, then the most probable class under a Gaussian for each.

    Takes every kind of input that `PCA` takes. Predictions for a Dask array stay lazy.

    Parameters
    ----------
    n_components : int or float
        The size of the subspace, cut to what the data allow, or a share of the variance below 1.
    n_directions : int or None
        The most principal directions that a class keeps. None keeps its whole covariance. All
        other directions share one variance, so even one row a class gives a proper density.
    pooling : float
        From 0 to 1: how far each class's covariance moves towards that of all classes. A little
        keeps a class from being too sure of its thinnest directions; 0 is the plain rule.
    priors : (c,) or None
        The probability of each class, in sorted order. None takes the shares among the labels.

    Attributes
    ----------
    classes_, priors_ : (c,).
    subspace_ : its `mean`, `axes` and `variances`.
    gaussians_ : the densities of the classes within it.
    """

    classes_: Array
    priors_: Array
    subspace_: Spectrum
    gaussians_: ClassGaussians

    def __init__(
        self,
        n_components: float = 40,
        *,
        n_directions: int | None = None,
        pooling: float = 0.05,
        priors: Any = None,
    ) -> None:
        self.n_components = n_components
        self.n_directions = n_directions
        self.pooling = pooling
        self.priors = priors

    def fit(self, X: Any, y: Any) -> Self:
        """Learn from rows (n, d) or images (n, h, w), and their labels (n,)."""
        check_components(self.n_components)
        if self.n_directions is not None:
            check_count("n_directions", self.n_directions)
        if not (isinstance(self.pooling, Real) and 0 <= self.pooling <= 1):
            raise InputError(f"pooling must be from 0 to 1; got {self.pooling!r}.")
        rows = self._rows(X, reset=True)
        labels = y if is_dask_array(y) and y.ndim == 1 else column_or_1d(y, warn=True)
        check_same_count(rows, labels)
        subspace, _ = principal_axes(rows, self.n_components)
        summarise = partial(_summarise_classes, subspace)
        if is_dask_array(rows) or is_dask_array(labels):
            by_label = reduce_rows(summarise, _merge_classes, rows, labels)
        else:
            by_label = summarise(rows, labels)
        classes = sorted(by_label)
        scatters = [by_label[label] for label in classes]
        self.priors_ = self._priors(np.array([scatter.weight for scatter in scatters]))
        self.gaussians_ = ClassGaussians.from_scatters(
            _pooled(scatters, self.pooling), self.n_directions or len(subspace.axes)
        )
        self.classes_, self.subspace_ = np.array(classes, labels.dtype), subspace
        self.n_samples_ = subspace.count
        return self

    def predict(self, X: Any) -> Any:
        """The most probable class of each row, (n,)."""
        best = self.predict_log_proba(X).argmax(axis=1)
        if is_dask_array(best):
            return map_rows(self.classes_.take, best, (), self.classes_.dtype)
        return self.classes_[best]

    def predict_proba(self, X: Any) -> Any:
        """The probability of each class, (n, c)."""
        return np.exp(self.predict_log_proba(X))

    def predict_log_proba(self, X: Any) -> Any:
        """The logarithm of `predict_proba`."""
        check_is_fitted(self)
        rows = self._rows(X, reset=False)
        if is_dask_array(rows):
            return map_rows(self._log_posterior, rows, self.classes_.shape, np.float64)
        return self._log_posterior(rows)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The share of rows that are labelled rightly."""
        predicted = np.asarray(self.predict(X))
        return accuracy_score(np.asarray(y), predicted, sample_weight=sample_weight)

    def _log_posterior(self, rows: Any) -> Array:
        densities = self.gaussians_.log_density(self.subspace_.project(rows))
        with np.errstate(divide="ignore"):
            return log_softmax(densities + np.log(self.priors_), axis=1)

    def _priors(self, counts: Array) -> Array:
        priors = counts if self.priors is None else np.asarray(self.priors, float)
        if priors.shape != counts.shape or not (priors.min() >= 0 and 0 < priors.sum() < np.inf):
            raise InputError(f"priors must be {len(counts)} probabilities, one for each class.")
        return priors / priors.sum()


def _pooled(scatters: list[Scatter], share: float) -> list[Scatter]:
    freedom = sum(scatter.count - 1 for scatter in scatters)
    common = share * sum(scatter.matrix() for scatter in scatters) / max(freedom, 1)
    return [
        replace(s, root=s.root[:0], squares=(1 - share) * s.matrix() + (s.count - 1) * common)
        for s in scatters
    ]


def _summarise_classes(subspace: Spectrum, rows: Any, labels: Array) -> dict[Any, Scatter]:
    if (kind := type_of_target(labels, "y")) not in ("binary", "multiclass"):
        raise InputError(f"Unknown label type: {kind}. Labels must be whole numbers or text.")
    return class_scatters(subspace.project(rows), labels)


def _merge_classes(first: dict[Any, Scatter], second: dict[Any, Scatter]) -> dict[Any, Scatter]:
    shared = {label: first[label].merge(second[label]) for label in first.keys() & second.keys()}
    return first | second | shared
