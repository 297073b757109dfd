"""scikit-learn's estimator checks, and model files."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from sklearn.utils.estimator_checks import parametrize_with_checks

import congeal
from congeal import CCA, PCA, Moments, SubspaceClassifier


class Canonical(CCA):
    """The checks treat any class named CCA as scikit-learn's own, which cannot be in a Pipeline."""


def expected_failures(estimator):
    if isinstance(estimator, Moments | CCA):
        return {"check_complex_data": "Complex rows are supported, where the check wants an error."}
    return {}


@pytest.mark.filterwarnings("ignore:.*rows are too few")
@parametrize_with_checks(
    [Moments(), PCA(), Canonical(), SubspaceClassifier()], expected_failed_checks=expected_failures
)
def test_estimator_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("streamed", [False, True])
@pytest.mark.parametrize(
    ("make", "result"),
    [
        (Moments, lambda model, rows: model.covariance_),
        (lambda: PCA(2, whiten=True), PCA.transform),
        (lambda: CCA(ridge=(0.1, 0.2)), CCA.transform),
        (SubspaceClassifier, SubspaceClassifier.predict_proba),
    ],
)
def test_a_saved_model_gives_the_same_results_and_can_go_on(tmp_path, make, result, streamed):
    rows = pd.DataFrame(np.random.default_rng(0).normal(size=(60, 4)), columns=list("abcd"))
    labels, model = np.arange(60) % 3, make()
    can_stream = hasattr(model, "partial_fit")
    (model.partial_fit if streamed and can_stream else model.fit)(rows, labels)
    congeal.save(model, tmp_path / "model")
    loaded = congeal.load(tmp_path / "model")
    assert_array_equal(result(loaded, rows), result(model, rows))
    if can_stream:
        first, second = (m.partial_fit(2 * rows, labels) for m in (model, loaded))
        assert_array_equal(result(first, rows), result(second, rows))
