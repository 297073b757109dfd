import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from congeal import InputError, Moments
from congeal.linear.products import tiled_products

ROWS = np.random.default_rng(0).normal(size=(60, 3)) @ [[3, 1, 0], [0, 2, 1], [0, 0, 1]]


@pytest.fixture(scope="module")
def simulation():
    """Moments of 40,000 samples, each of 5 draws from N(2, 3^2): one sample a column."""
    draws = np.random.default_rng(1).normal(2, 3, (200, 5, 200))
    fits = [Moments().fit(samples) for samples in draws]
    names = ("mean_", "variance_", "ml_variance_", "standard_error_")
    return {name: np.concatenate([getattr(fit, name) for fit in fits]) for name in names}


def test_the_mean_and_the_variance_are_unbiased(simulation):
    assert simulation["mean_"].mean() == pytest.approx(2, abs=0.03)
    assert simulation["variance_"].mean() == pytest.approx(9, abs=0.12)


def test_the_variance_of_the_mean_is_the_variance_over_n(simulation):
    assert simulation["mean_"].var() == pytest.approx(9 / 5, rel=0.03)
    assert (simulation["standard_error_"] ** 2).mean() == pytest.approx(9 / 5, rel=0.015)


def test_the_maximum_likelihood_variance_is_too_small_by_a_known_factor(simulation):
    assert simulation["ml_variance_"].mean() == pytest.approx(9 * 4 / 5, abs=0.1)


def test_the_maximum_likelihood_forms_maximise_the_likelihood():
    sample = ROWS[:7, :1]
    moments = Moments().fit(sample)
    means, variances = np.meshgrid(np.linspace(-5, 5, 501), np.linspace(0.02, 20, 1000))
    log_likelihood = -sum(np.log(variances) + (x - means) ** 2 / variances for x in sample[:, 0])
    best = log_likelihood.argmax()
    assert moments.mean_[0] == pytest.approx(means.flat[best], abs=0.02)
    assert moments.ml_variance_[0] == pytest.approx(variances.flat[best], abs=0.02)


@given(st.integers(1, 60), st.integers(0, 99))
def test_any_batching_and_order_give_the_same_moments(size, seed):
    rows = np.random.default_rng(seed).permutation(ROWS)
    streamed, merged = Moments(), Moments()
    for start in range(0, len(rows), size):
        streamed.partial_fit(rows[start : start + size])
        merged = Moments().fit(rows[start : start + size]) + merged
    for moments in (streamed, merged):
        assert_allclose(moments.mean_, ROWS.mean(axis=0), atol=1e-13)
        assert_allclose(moments.covariance_, np.cov(ROWS.T), atol=1e-13)


def test_an_offset_costs_no_digits_even_one_row_at_a_time():
    rows = ROWS + 1.7e9
    moments = Moments()
    for row in rows:
        moments.partial_fit([row])
    assert_allclose(moments.covariance_, np.cov((rows - 1.7e9).T), atol=1e-12)


@pytest.mark.parametrize(("kind", "name"), [("frequency", "fweights"), ("reliability", "aweights")])
def test_weights_agree_with_numpy(kind, name):
    weights = np.r_[np.zeros(10, int), np.arange(50) % 4]
    moments = Moments(kind).partial_fit(ROWS[:10] + 1e12, sample_weight=weights[:10])
    moments.partial_fit(ROWS[10:], sample_weight=weights[10:])
    assert_allclose(moments.covariance_, np.cov(ROWS.T, **{name: weights}))
    assert_allclose(moments.ml_covariance_, np.cov(ROWS.T, ddof=0, **{name: weights}))


def test_bytes_are_summed_without_rounding():
    rows = np.random.default_rng(0).choice(np.uint8([0, 1, 255]), (20_000, 130))
    rows[:, 0], rows[:, 1] = 255, np.arange(20_000) == 7
    covariance = Moments().fit(rows).covariance_
    assert_allclose(covariance, np.cov(rows.T), rtol=1e-9, atol=1e-11)
    assert_array_equal(covariance[0], 0)


@pytest.mark.parametrize("width", [64, 77])
def test_tiled_products_equal_the_plain_product(width):
    rows = np.random.default_rng(0).normal(size=(2001, width))
    total, squares = tiled_products([rows[:, :40], rows[:, 40:]], rows[0])
    assert_allclose(total, (rows - rows[0]).sum(axis=0))
    assert_allclose(squares, (rows - rows[0]).T @ (rows - rows[0]), atol=1e-10)


def test_complex_rows_agree_with_numpy():
    rows = ROWS + 1j * ROWS[::-1, ::-1] + 5
    assert_allclose(Moments().fit(rows[:9]).partial_fit(rows[9:]).covariance_, np.cov(rows.T))


def test_merging_changes_neither_part():
    first, second = Moments().fit(ROWS[:20]), Moments().fit(ROWS[20:])
    first.merge(second).partial_fit(ROWS)
    assert_allclose(first.covariance_, np.cov(ROWS[:20].T))


def test_bad_input_is_named():
    with pytest.raises(InputError, match="more than 1 sample"):
        _ = Moments().fit(ROWS[:1]).covariance_
    with pytest.raises(InputError, match="not negative"):
        Moments().fit(ROWS, sample_weight=-np.ones(60))
    with pytest.raises(InputError, match="row 1, column 2"):
        Moments().fit([[1, 2, 3], [4, 5, np.inf]])
    with pytest.raises(InputError, match="masked"):
        Moments().fit(np.ma.masked_greater(ROWS, 3))
    frame = pd.DataFrame(ROWS, columns=list("abc"))
    with pytest.raises(InputError, match="columns"):
        Moments().fit(frame).merge(Moments().fit(frame[list("cba")]))
