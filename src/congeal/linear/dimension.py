"""Choose the number of principal components by their evidence under probabilistic PCA."""

from dataclasses import replace

import numpy as np
from scipy.special import gammaln

from congeal.arrays import Array
from congeal.errors import InputError
from congeal.linear.spectrum import Spectrum


def most_probable_part(spectrum: Spectrum) -> Spectrum:
    """A whole spectrum, cut where Minka's Laplace approximation of the evidence is greatest."""
    if spectrum.count <= len(spectrum.mean):
        raise InputError("n_components='mle' needs more rows than columns.")
    variances = spectrum.variances
    rank = np.count_nonzero(variances)
    # Constant and dependent columns would pass for a noise of 0, which no other count can beat.
    evidence = _log_evidence(variances[:rank], spectrum.count)
    kept = 1 + int(evidence.argmax()) if rank > 1 else 1
    return replace(
        spectrum,
        axes=spectrum.axes[:kept].copy(),
        variances=variances[:kept],
        residual=float(variances[kept:].sum()),
    )


def _log_evidence(variances: Array, count: int) -> Array:
    """For 1 to d - 1 components, from d positive variances, largest first."""
    width = len(variances)
    sizes = np.arange(1, width)
    noise = variances[::-1].cumsum()[::-1][1:] / (width - sizes)
    halves = (width - sizes + 1) / 2
    prior = np.cumsum(gammaln(halves) - halves * np.log(np.pi) - np.log(2))
    logs = np.log(variances[:-1]).cumsum()
    likelihood = -count / 2 * (logs + (width - sizes) * np.log(noise))
    angles = width * sizes - sizes * (sizes + 1) / 2
    curvature, settled = np.empty(len(sizes)), 0.0
    for last, (variance, level) in enumerate(zip(variances[:-1], noise, strict=True)):
        settled += _sum_of_logs(variance - variances[last + 1 :])
        settled += _sum_of_logs(1 / variance - 1 / variances[:last])
        against_noise = _sum_of_logs(1 / level - 1 / variances[: last + 1])
        curvature[last] = settled + (width - last - 1) * against_noise
    return prior + likelihood + ((angles + sizes) * np.log(2 * np.pi / count) - curvature) / 2


def _sum_of_logs(values: Array) -> float:
    return float(np.log(np.maximum(values, np.finfo(float).tiny)).sum())
