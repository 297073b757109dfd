"""Mutual information from one linear model, or from several local ones."""

import warnings
from typing import Any

import numpy as np
from scipy.linalg import solve_triangular
from scipy.special import logsumexp

from congeal.arrays import Array
from congeal.errors import InputError, check_count
from congeal.linear.blocks import project
from congeal.linear.canonical import WhitenedViews, check_enough_rows
from congeal.linear.estimator import as_rows, as_second_view
from congeal.linear.summaries import summarise

_MODEL_COUNTS = (1, 2, 3, 5, 8, 12, 18, 27, 40, 60)
_MOST_ROWS_TO_FIT = 10_000


def linear_information(correlations: Array, is_complex: bool = False) -> float:
    """The nats that Gaussian pairs with these correlations share: `-sum(ln(1 - r^2)) / 2`.

    A complex pair is two real ones, and shares twice that.
    """
    with np.errstate(divide="ignore"):
        return float(-np.log1p(-(correlations**2)).sum() / (1 if is_complex else 2))


def mutual_information(X: Any, Y: Any, n_models: int | None = None, random_state: int = 0) -> float:
    """The information, in nats, that two views share, even where their relation is curved.

    Each local model is a Gaussian, within which the relation is linear. The estimate is the mean
    of `ln p(x, y) - ln p(x) - ln p(y)` under their mixture. With one model it is that of CCA.

    Parameters
    ----------
    X, Y : (n, p) and (n, q), or (n,). Local models suit a few columns a side.
    n_models : how many local models, or None to choose by the Bayesian information criterion.

    Examples
    --------
    >>> x, noise = np.random.default_rng(0).normal(size=(2, 2000))
    >>> y = x**2 + 0.3 * noise
    >>> mutual_information(x, y, n_models=1) < 0.01 < 1 < mutual_information(x, y)
    True
    """
    if n_models is not None:
        check_count("n_models", n_models)
    x_rows = as_rows(np.reshape(X, (-1, 1)) if np.ndim(X) == 1 else X)[0]
    y_rows = as_second_view(Y, x_rows, allow_complex=False)
    scatter = summarise(x_rows, y_rows, arithmetic="root")
    views = WhitenedViews.of(scatter, x_rows.shape[1])
    check_enough_rows(scatter.count, views.cross.shape, (0, 0))
    if (n_models or 1) > scatter.count:
        raise InputError(f"n_models={n_models} is more than the {scatter.count} rows.")
    x = np.asarray(project(x_rows, views.x_mean, views.x.whitener(0)))
    joint = np.hstack([x, np.asarray(project(y_rows, views.y_mean, views.y.whitener(0)))])
    mixture = None if n_models == 1 else _best_mixture(joint, n_models, random_state)
    if mixture is None or mixture.n_components == 1:
        return linear_information(views.pairs().correlations)
    parts = slice(None), slice(x.shape[1]), slice(x.shape[1], None)
    both, first, second = (_log_marginal(mixture, joint, part) for part in parts)
    return max(0.0, float(np.mean(both - first - second)))


def _best_mixture(joint: Array, n_models: int | None, seed: int) -> Any:
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.mixture import GaussianMixture

    # Sorted first, so that the order of the rows cannot steer the random start.
    sample = joint[np.lexsort(joint.round(8).T)]
    sample = np.random.default_rng(seed).permutation(sample)[:_MOST_ROWS_TO_FIT]
    affordable = [n for n in _MODEL_COUNTS if n == 1 or 5 * n * joint.shape[1] <= len(sample)]
    fits: list[tuple[float, Any]] = []
    for count in [n_models] if n_models else affordable:
        with warnings.catch_warnings():
            # Repeated rows can leave a model unused, which does the estimate no harm.
            warnings.simplefilter("ignore", ConvergenceWarning)
            mixture = GaussianMixture(count, reg_covar=1e-5, random_state=seed).fit(sample)
        fits.append((mixture.bic(sample), mixture))
        if len(fits) - np.argmin([criterion for criterion, _ in fits]) > 3:
            break
    return min(fits, key=lambda fit: fit[0])[1]


def _log_marginal(mixture: Any, joint: Array, columns: slice) -> Array:
    """The mixture's log-density of some columns, less a constant that cancels in the estimate."""
    terms = []
    for share, mean, covariance in zip(
        mixture.weights_, mixture.means_, mixture.covariances_, strict=True
    ):
        lower = np.linalg.cholesky(covariance[columns, columns])
        standard = solve_triangular(lower, (joint - mean)[:, columns].T, lower=True)
        terms.append(np.log(share) - np.log(lower.diagonal()).sum() - (standard**2).sum(axis=0) / 2)
    return logsumexp(terms, axis=0)
