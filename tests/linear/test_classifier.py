import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import softmax
from scipy.stats import multivariate_normal

from benchmarks.data import mnist
from congeal import InputError, SubspaceClassifier
from congeal.linear import ClassGaussians
from congeal.sample import load_digits


def clouds(counts, width):
    generator = np.random.default_rng(0)
    rows = [
        generator.normal(size=(count, width)) @ generator.normal(size=(width, width)) + 50 + c
        for c, count in enumerate(counts)
    ]
    return np.vstack(rows), np.repeat(np.arange(len(counts)), counts)


@pytest.mark.parametrize(("dtype", "tolerance"), [(np.float64, 1e-9), (np.float32, 1e-4)])
def test_log_density_is_that_of_the_stated_gaussians(dtype, tolerance):
    rows, classes = clouds([1, 3, 40, 300], 8)
    gaussians = ClassGaussians.fit(rows.astype(dtype), classes, n_directions=4)
    densities = gaussians.log_density(rows.astype(dtype))
    for c, (axes, floor) in enumerate(zip(gaussians.directions, gaussians.floors, strict=True)):
        covariance = floor * np.eye(8) + (axes.T * (gaussians.variances[c] - floor)) @ axes
        expected = multivariate_normal(rows[classes == c].mean(axis=0), covariance).logpdf(rows)
        assert_allclose(densities[:, c], expected, rtol=tolerance)
    assert_allclose(
        gaussians.variances[3], np.linalg.eigvalsh(np.cov(rows[44:].T))[:3:-1], rtol=1e-5
    )


def test_probabilities_follow_bayes_rule():
    rows, classes = clouds([3000, 1000], 2)
    model = SubspaceClassifier().fit(rows, np.array(["b", "a"])[classes])
    assert_array_equal(model.classes_, ["a", "b"])
    axes, variances = model.gaussians_.directions @ model.subspace_.axes, model.gaussians_.variances
    joint = [
        multivariate_normal(
            rows[classes == 1 - c].mean(axis=0), (axes[c].T * variances[c]) @ axes[c]
        ).logpdf(rows)
        + np.log(prior)
        for c, prior in enumerate([0.25, 0.75])
    ]
    assert_allclose(model.predict_proba(rows), softmax(joint, axis=0).T, atol=1e-9)


def test_full_pooling_gives_every_class_the_same_covariance():
    variances = SubspaceClassifier(pooling=1).fit(*clouds([50, 80], 3)).gaussians_.variances
    assert_allclose(variances[0], variances[1])


def test_given_priors_replace_the_shares():
    rows, classes = clouds([50, 50], 3)
    assert_array_equal(SubspaceClassifier(priors=[0, 1]).fit(rows, classes).predict(rows), 1)
    with pytest.raises(InputError, match="priors"):
        SubspaceClassifier(priors=[1]).fit(rows, classes)


@pytest.mark.parametrize(("count", "floor"), [(1, 0.4), (5, 0.62), (30, 0.83)])
def test_few_rows_a_class_still_give_a_working_model(count, floor):
    images, labels = load_digits()
    chosen = np.concatenate([np.flatnonzero(labels == digit)[:count] for digit in range(10)])
    model = SubspaceClassifier().fit(images[chosen], labels[chosen])
    assert model.score(images[1000:], labels[1000:]) > floor


def test_mnist_error_is_near_the_published_figure(shared_data):
    assert 1 - SubspaceClassifier(40).fit(*mnist("train")).score(*mnist("test")) <= 0.036
