"""Principal component analysis with scikit-learn's names and meanings."""

from dataclasses import replace
from typing import Any, Self

import numpy as np
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from congeal.arrays import Array
from congeal.distributed import is_dask_array, map_rows
from congeal.errors import InputError, check_choice
from congeal.linear.blocks import centred_blocks, not_finite
from congeal.linear.dimension import most_probable_part
from congeal.linear.estimator import LinearEstimator, as_rows, check_components
from congeal.linear.principal import Stream, principal_axes
from congeal.linear.spectrum import Spectrum, spectrum_of

_SOLVERS = ("auto", "full", "covariance_eigh", "arpack", "randomized")


class PCA(ClassNamePrefixFeaturesOutMixin, TransformerMixin, LinearEstimator):
    """Exact principal components, the same for any batching, row order or offset.

    Takes tables (n, d) and image stacks (n, h, w): arrays of any real dtype, memory maps,
    DataFrames, sparse matrices and Dask arrays.

    Parameters
    ----------
    n_components : int, float, "mle" or None
        A count; a share of the variance, between 0 and 1; "mle" for the most probable count; or
        None for `min(n, d)`.
    whiten : bool
        Scale each score to unit variance. A component with no variance scores 0.
    copy, svd_solver, tol, iterated_power, n_oversamples, power_iteration_normalizer, random_state
        Accepted so that code written for scikit-learn runs. They change nothing: the input is
        never overwritten and the result is always the exact one.

    Attributes
    ----------
    components_ : (k, d), orthonormal, each with its largest entry positive.
    explained_variance_, explained_variance_ratio_, singular_values_ : (k,).
    mean_ : (d,).
    noise_variance_ : the mean variance of the components left out.
    n_components_, n_samples_, n_samples_seen_ : counts.
    image_shape_ : the shape of one image, or None for a table.

    Examples
    --------
    >>> PCA(1).fit([[0.0, 0.0], [3.0, 4.0]]).components_
    array([[0.6, 0.8]])
    """

    _SOLVED = ("spectrum_",)
    spectrum_: Spectrum

    def __init__(
        self,
        n_components: float | str | None = None,
        *,
        whiten: bool = False,
        copy: bool = True,
        svd_solver: str = "auto",
        tol: float = 0.0,
        iterated_power: int | str = "auto",
        n_oversamples: int = 10,
        power_iteration_normalizer: str = "auto",
        random_state: Any = None,
    ) -> None:
        self.n_components = n_components
        self.whiten = whiten
        self.copy = copy
        self.svd_solver = svd_solver
        self.tol = tol
        self.iterated_power = iterated_power
        self.n_oversamples = n_oversamples
        self.power_iteration_normalizer = power_iteration_normalizer
        self.random_state = random_state

    def fit(self, X: Any, y: None = None) -> Self:
        """Find the components of rows (n, d) or images (n, h, w)."""
        rows = self._rows(X, reset=True)
        spectrum, scatter = principal_axes(rows, self._wanted())
        self.spectrum_, self.n_samples_ = self._settled(spectrum), spectrum.count
        self._stream = Stream(None if scatter is None or scatter.is_bulky else scatter)
        return self

    def partial_fit(self, X: Any, y: None = None) -> Self:
        """Add a batch of any size. The result is that of `fit` on all the rows so far."""
        is_first = not self.__sklearn_is_fitted__()
        if not is_first and self._stream.scatter is None:
            raise InputError(
                "fit keeps no summary of data this wide, so partial_fit cannot add to it. "
                "Give every batch to partial_fit instead."
            )
        rows = self._rows(X, reset=is_first)
        self._stream = (Stream() if is_first else self._stream).add(rows, self._wanted())
        self.n_samples_ = self._scatter().count
        self._forget_solution()
        return self

    def transform(self, X: Any) -> Any:
        """Scores, (n, k). Float32 stays float32, and a Dask array stays lazy."""
        check_is_fitted(self)
        rows = self._rows(X, reset=False)
        deviations = self._deviations()
        scales = np.divide(1, deviations, out=np.zeros_like(deviations), where=deviations > 0)
        return self.spectrum_.project(rows, scales)

    def inverse_transform(self, X: Any) -> Any:
        """Rebuild from scores (n, k): images if `fit` was given images, and otherwise rows."""
        check_is_fitted(self)
        if np.ndim(X) == 1:
            return self.inverse_transform(np.asarray(X)[None])[0]
        scores, _ = as_rows(X)
        if scores.shape[1] != self.n_components_:
            raise InputError(f"Expected {self.n_components_} scores a row, got {scores.shape[1]}.")
        dtype = np.float32 if scores.dtype == np.float32 else np.float64
        shape = self.image_shape_ or self.mean_.shape
        if is_dask_array(scores):
            return map_rows(self.inverse_transform, scores, shape, dtype)
        rows = scores @ (self._deviations()[:, None] * self.components_).astype(dtype)
        rows += self.mean_
        return rows.reshape(-1, *shape)

    def score_samples(self, X: Any) -> Any:
        """The log-likelihood of each row, (n,), under probabilistic PCA (Tipping and Bishop)."""
        check_is_fitted(self)
        rows = self._rows(X, reset=False)
        if is_dask_array(rows):
            return map_rows(self._log_likelihood, rows, (), np.float64)
        return self._log_likelihood(rows)

    def score(self, X: Any, y: None = None) -> float:
        """The mean log-likelihood of the rows."""
        return float(self.score_samples(X).mean())

    def get_covariance(self) -> Array:
        """The covariance of the probabilistic model, (d, d)."""
        return self._model_matrix(self.explained_variance_, self.noise_variance_)

    def get_precision(self) -> Array:
        """The inverse of `get_covariance`."""
        variances, noise = self._positive_variances()
        return self._model_matrix(1 / variances, 1 / noise)

    @property
    def components_(self) -> Array:
        return self.spectrum_.axes

    @components_.setter
    def components_(self, axes: Array) -> None:
        """Code written for scikit-learn often flips the signs of components this way."""
        if np.shape(axes) != self.components_.shape:
            raise InputError(f"components_ must keep its shape, {self.components_.shape}.")
        self.spectrum_ = replace(self.spectrum_, axes=np.asarray(axes, float))

    @property
    def mean_(self) -> Array:
        return self.spectrum_.mean

    @property
    def explained_variance_(self) -> Array:
        return self.spectrum_.variances

    @property
    def explained_variance_ratio_(self) -> Array:
        total = self.explained_variance_.sum() + self.spectrum_.residual
        return self.explained_variance_ / (total or 1)

    @property
    def singular_values_(self) -> Array:
        return np.sqrt(self.explained_variance_ * (self.n_samples_ - 1))

    @property
    def noise_variance_(self) -> float:
        left_out = min(self.n_samples_, self.n_features_in_) - self.n_components_
        return self.spectrum_.residual / left_out if left_out else 0.0

    @property
    def n_components_(self) -> int:
        return len(self.components_)

    @property
    def n_samples_seen_(self) -> int:
        return self.n_samples_

    _n_features_out = n_components_

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags

    def _wanted(self) -> float:
        check_choice("svd_solver", self.svd_solver, _SOLVERS)
        wanted: Any = (
            self.n_features_in_ if self.n_components in (None, "mle") else self.n_components
        )
        check_components(wanted)
        if wanted > self.n_features_in_:
            raise InputError(
                f"n_components={wanted} is more than n_features={self.n_features_in_}."
            )
        return wanted

    def _settled(self, spectrum: Spectrum) -> Spectrum:
        count = spectrum.count
        if count < 2:
            raise InputError("PCA needs at least 2 rows, and has 1 sample.")
        if isinstance(self.n_components, str):
            return most_probable_part(spectrum)
        if count < (self.n_components or 0):
            raise InputError(f"n_components={self.n_components} is more than n_samples={count}.")
        return spectrum

    def _scatter(self) -> Any:
        return self._stream.scatter

    def _solve(self) -> None:
        self.spectrum_ = self._settled(spectrum_of(self._scatter(), self._wanted())[0])

    def _deviations(self) -> Array:
        return np.sqrt(self.explained_variance_) if self.whiten else np.ones(self.n_components_)

    def _positive_variances(self) -> tuple[Array, float]:
        """The model's variances, with a floor under those that are 0 so that it has a density."""
        variances = self.explained_variance_
        floor = np.finfo(float).eps ** 2 * 1e4 * (variances[0] or 1)
        is_complete = self.n_components_ == self.n_features_in_
        noise = variances[0] if is_complete else self.noise_variance_
        return np.maximum(variances, floor), max(noise, floor)

    def _model_matrix(self, along_components: Array, elsewhere: float) -> Array:
        matrix = (self.components_.T * (along_components - elsewhere)) @ self.components_
        matrix.flat[:: len(matrix) + 1] += elsewhere
        return matrix

    def _log_likelihood(self, rows: Any) -> Array:
        variances, noise = self._positive_variances()
        distances = np.empty(rows.shape[0])
        with np.errstate(invalid="ignore", over="ignore"):
            for part, block in centred_blocks(rows, self.mean_, np.float64):
                scores = block @ self.components_.T
                block -= scores @ self.components_
                distances[part] = scores**2 @ (1 / variances) + np.vecdot(block, block) / noise
        if not np.isfinite(distances).all():
            raise not_finite(rows)
        left_out = self.n_features_in_ - self.n_components_
        volume = np.log(2 * np.pi * variances).sum() + left_out * np.log(2 * np.pi * noise)
        return -0.5 * (distances + volume)
