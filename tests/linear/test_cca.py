import json

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from scipy.linalg import eigh
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from congeal import CCA, InputError
from congeal.linear import mutual_information


def planted(count, widths=(5, 4), correlations=(0.9, 0.6), seed=0):
    """Two mixed views whose true canonical correlations are known."""
    generator = np.random.default_rng(seed)
    x, y = (generator.normal(size=(count, width)) for width in widths)
    for pair, correlation in enumerate(correlations):
        y[:, pair] = correlation * x[:, pair] + np.sqrt(1 - correlation**2) * y[:, pair]
    return [
        v @ (np.eye(w) + generator.normal(size=(w, w)) / (2 * w**0.5))
        for v, w in zip((x, y), widths, strict=True)
    ]


def with_nuisance(count, width, generator):
    """Two shared factors, under three stronger ones that each view has to itself."""
    shared = generator.normal(size=(count, 2))
    factors = (np.c_[0.5 * shared, generator.normal(size=(count, 3))] for _ in "xy")
    return [
        f @ generator.normal(size=(5, width)) + generator.normal(size=(count, width))
        for f in factors
    ]


def test_recovers_planted_correlations_and_their_information():
    cca = CCA().fit(*planted(50_000))
    assert_allclose(cca.correlations_, [0.9, 0.6, 0, 0], atol=0.015)
    assert cca.mutual_information_ == pytest.approx(-np.log(0.19 * 0.64) / 2, abs=0.02)


@pytest.mark.parametrize("widths", [(5, 4), (40, 50)])
def test_variates_are_white_and_correlate_only_in_pairs(widths):
    x, y = planted(600, widths)
    cca = CCA(3).fit(x, y)
    variates = np.hstack(cca.transform(x, y))
    cross = np.diag(cca.correlations_)
    assert_allclose(
        np.cov(variates.T), np.block([[np.eye(3), cross], [cross, np.eye(3)]]), atol=1e-9
    )
    assert_allclose(cca.x_structure_, np.corrcoef(x.T, variates[:, :3].T)[:-3, -3:], atol=1e-9)
    assert_allclose(cca.y_structure_, np.corrcoef(y.T, variates[:, 3:].T)[:-3, -3:], atol=1e-9)
    assert_allclose(cca.correlate(x, y), cca.correlations_)


@pytest.mark.parametrize("name", ["LifeCycleSavings.csv", "mmreg.csv", "linnerud.csv"])
def test_reproduces_published_results(shared_data, name):
    published = json.loads((shared_data / "tables/published.json").read_text())[name]
    table = pd.read_csv(shared_data / "tables" / name)
    cca = CCA().fit(table[published["x"]], table[published["y"]])
    correlations = published.get("correlations") or published["correlations_derived"]
    assert_allclose(cca.correlations_, correlations, atol=1e-6)
    test = cca.wilks_test()
    for key in {"wilks_lambda", "df1", "df2", "pillai", "hotelling_lawley"} & set(published):
        assert_allclose(getattr(test, key)[: len(published[key])], published[key], rtol=2e-5)
    if "p" in published:
        assert_allclose(test.rao_f, published["rao_f"], atol=0.005)
        assert_allclose(test.p_value, published["p"], rtol=1e-3)
    if "xcoef" in published:
        scale = np.sqrt(len(table) - 1) if name.startswith("Life") else 1
        for ours, key in ((cca.x_weights_, "xcoef"), (cca.y_weights_, "ycoef")):
            theirs = scale * np.array(published[key])[:, : cca.n_components_]
            assert_allclose(ours * np.sign(ours[0] * theirs[0]), theirs, rtol=1e-5)


def test_eight_variables_that_barely_correlate_hide_a_perfect_pair():
    correlation = np.eye(8) + np.kron([[0, 1], [1, 0]], np.full((4, 4), 0.25))
    values, vectors = np.linalg.eigh(correlation)
    white = np.linalg.qr(np.c_[np.ones(100), np.random.default_rng(0).normal(size=(100, 8))])[0]
    rows = white[:, 1:] * np.sqrt(99 * values.round(12)) @ vectors.T
    assert_allclose(np.corrcoef(rows.T), correlation, atol=1e-12)
    cca = CCA().fit(rows[:, :4], rows[:, 4:])
    assert_allclose(cca.correlations_, [1, 0, 0, 0], atol=1e-10)
    assert_allclose([cca.x_weights_[:, 0], cca.y_weights_[:, 0]], 0.5)


@pytest.mark.parametrize("widths", [(5, 4), (40, 50)])
@pytest.mark.parametrize("ridge", [0, 0.3, "auto"])
def test_order_batching_offset_and_units_change_nothing(widths, ridge):
    x, y = planted(400, widths)
    expected = CCA(2, ridge=ridge).fit(x, y)
    moved = (x + 1e4) * np.logspace(-9, 9, widths[0])
    for size in (1, 37, 400):
        cca = CCA(2, ridge=ridge)
        for start in range(0, 400, size):
            cca.partial_fit(moved[::-1][start : start + size], y[::-1][start : start + size])
        assert_allclose(cca.transform(moved, y), expected.transform(x, y), atol=1e-7)


@pytest.mark.parametrize("widths", [(5, 4), (40, 50)])
@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_copied_derived_and_constant_columns_only_lower_the_rank(widths, dtype):
    x, y = planted(500, widths)
    padded = np.c_[x, x[:, 0], 3 * x[:, 1] - x[:, 2] + 100, np.full(500, 0.1)].astype(dtype)
    cca = CCA().fit(padded, y)
    assert (cca.x_rank_, cca.y_rank_) == widths
    assert_allclose(cca.correlations_, CCA().fit(x, y).correlations_, atol=1e-5)


def test_nearly_dependent_columns_are_kept_and_solved_accurately():
    x, y = planted(500)
    mixing = np.vander(np.linspace(1, 1.1, 5))
    assert np.linalg.cond(mixing) > 1e7
    assert_allclose(
        CCA().fit(x @ mixing, y).correlations_, CCA().fit(x, y).correlations_, atol=1e-6
    )


@pytest.mark.parametrize("widths", [(5, 4), (40, 50)])
@pytest.mark.parametrize("size", [600, 70, 1])
def test_mixed_columns_that_span_ten_orders_of_magnitude_lose_nothing(widths, size):
    x, y = planted(600, widths)
    rotation = np.linalg.qr(np.random.default_rng(1).normal(size=(widths[0],) * 2))[0]
    mixed, cca = x * np.logspace(-5, 5, widths[0]) @ rotation, CCA(2)
    for start in range(0, 600, size):
        add = cca.fit if size == 600 else cca.partial_fit
        add(mixed[start : start + size], y[start : start + size])
    assert cca.x_rank_ == widths[0]
    assert_allclose(cca.correlations_, CCA(2).fit(x, y).correlations_, atol=1e-5)


def test_a_stream_may_begin_with_rows_of_one_class():
    x, labels = planted(400, (70, 2))[0], np.arange(400) >= 200
    cca = CCA().partial_fit(x[:200], labels[:200]).partial_fit(x[200:], labels[200:])
    assert_allclose(cca.correlations_, CCA().fit(x, labels).correlations_)


def test_one_hot_classes_have_one_pair_fewer():
    x, y = planted(300)
    one_hot = np.eye(3)[np.digitize(y[:, 0], [-0.5, 0.5])]
    with pytest.warns(UserWarning, match="only 2 pairs"):
        cca = CCA(3).fit(x, one_hot)
    assert cca.y_rank_ == 2
    assert_allclose(cca.correlations_, CCA().fit(x, one_hot[:, 1:]).correlations_)


def test_too_few_rows_are_never_passed_in_silence():
    x, y = np.random.default_rng(0).normal(size=(2, 30, 12))
    with pytest.raises(InputError, match=r"20 rows are too few.*ridge"):
        CCA().fit(x[:20], y[:20])
    with pytest.warns(UserWarning, match="30 rows are too few"):
        CCA().fit(x, y)


def test_held_out_correlations_of_noise_are_near_zero():
    noise = np.random.default_rng(0).normal(size=(20, 2, 20, 12))
    first_pairs = pd.concat([CCA(1, ridge=0.1).fit(x, y).summary() for x, y in noise]).mean()
    assert first_pairs["correlation"] > 0.9
    assert abs(first_pairs["held_out"]) < 0.15


def test_a_constant_view_is_an_error():
    with pytest.raises(InputError, match="Every column of Y is constant"):
        CCA().fit(planted(30)[0], np.ones((30, 2)))


def test_works_in_the_middle_of_a_pipeline():
    x, y = planted(400)
    labels = (y[:, 0] > 0).astype(int)
    pipeline = make_pipeline(StandardScaler(), CCA(1), LogisticRegression())
    assert pipeline.fit(x[:300], labels[:300]).score(x[300:], labels[300:]) > 0.75


@pytest.mark.parametrize("width", [3, 40])
def test_complex_views(width):
    real, imaginary = np.random.default_rng(0).normal(size=(2, 2, 400, width))
    x, y = real + 1j * imaginary + 2j
    y[:, 0] += 3j * x[:, 1]
    cca = CCA(2).partial_fit(x[:150], y[:150]).partial_fit(x[150:], y[150:])
    u, v = cca.transform(x, y)
    assert_allclose(u.conj().T @ v / 399, np.diag(cca.correlations_), atol=1e-10)
    bases = [np.linalg.qr(view - view.mean(axis=0))[0] for view in (x, y)]
    assert_allclose(cca.correlations_, np.linalg.svdvals(bases[0].conj().T @ bases[1])[:2])


def test_a_given_ridge_solves_the_shrunk_eigenproblem():
    x, y = planted(30, (40, 6))
    joint = np.corrcoef(x.T, y.T)
    xx, yy = 0.8 * joint[:40, :40] + 0.2 * np.eye(40), 0.5 * joint[40:, 40:] + 0.5 * np.eye(6)
    direction = eigh(joint[:40, 40:] @ np.linalg.solve(yy, joint[40:, :40]), xx)[1][:, -1]
    cca = CCA(1, ridge=(0.2, 0.5)).fit(x, y)
    variate = (x / x.std(axis=0)) @ direction
    assert abs(np.corrcoef(variate, cca.transform(x)[:, 0])[0, 1]) == pytest.approx(1)
    assert_allclose(cca.correlate(x, y), cca.correlations_)


@pytest.mark.parametrize(("count", "width"), [(60, 80), (120, 40)])
def test_the_chosen_ridge_is_nearly_the_best_on_fresh_rows(count, width):
    x, y = with_nuisance(count + 2000, width, np.random.default_rng(0))
    fits = [CCA(2, ridge=r).fit(x[:count], y[:count]) for r in ("auto", 1e-4, 0.1, 0.5, 0.9, 1)]
    chosen, *given = (cca.score(x[count:], y[count:]) for cca in fits)
    assert chosen > max(given) - 0.05
    assert chosen > min(given) + 0.2
    assert fits[0].summary()["held_out"].mean() == pytest.approx(chosen, abs=0.15)


def test_the_permutation_test_agrees_with_wilks_for_gaussian_rows():
    x, y = planted(200, correlations=(0.6, 0.2))
    cca = CCA().fit(x, y)
    expected = np.maximum.accumulate(cca.wilks_test().p_value)
    assert_allclose(cca.permutation_test(x, y).p_value, expected, atol=0.05)


def test_the_permutation_test_finds_no_third_pair_in_wide_tables_with_two():
    generator, p_values = np.random.default_rng(0), []
    for _ in range(30):
        x, y = with_nuisance(40, 60, generator)
        p_values.append(CCA(3, ridge=0.2).fit(x, y).permutation_test(x, y, 99).p_value)
    first, _, third = (np.array(p_values) <= 0.05).mean(axis=0)
    assert first > 0.7
    assert third <= 0.1


def test_local_models_find_the_information_in_a_curve():
    x, noise = np.random.default_rng(0).normal(size=(2, 2000))
    curved = np.sin(3 * x) + 0.1 * noise
    assert mutual_information(x, curved, n_models=1) < 0.01
    # The true value is the entropy of y less that of the noise.
    assert mutual_information(x, curved) == pytest.approx(1.70, abs=0.1)
    assert mutual_information(x, x + noise) == pytest.approx(np.log(2) / 2, abs=0.04)
    assert mutual_information(x, noise) < 0.01


@pytest.mark.parametrize("ridge", [0, 0.2])
def test_mini_batches_reach_the_exact_answer(ridge):
    x, y = with_nuisance(3000, 60, np.random.default_rng(0))
    x[:, :10] = 1e6 * (x[:, :10] > 5)
    exact, iterated = (CCA(2, ridge=ridge, solver=s).fit(x, y) for s in ("exact", "minibatch"))
    assert iterated.converged_
    assert_allclose(iterated.correlations_, exact.correlations_, atol=0.002)
    assert_allclose(iterated.x_structure_, exact.x_structure_, atol=0.05)
    assert_allclose(iterated.correlate(x, y), iterated.correlations_)


def test_mini_batches_take_sparse_rows_and_say_when_they_stop_early():
    x, y = planted(500)
    with pytest.warns(ConvergenceWarning):
        cca = CCA(1, solver="minibatch", ridge="auto", max_epochs=1).fit(sparse.csr_array(x), y)
    assert not cca.converged_
    assert cca.correlations_[0] > 0.85


@pytest.mark.parametrize(
    "options", [{"ridge": 2}, {"ridge": "best"}, {"n_components": 5}, {"solver": "svd"}]
)
def test_impossible_parameters_are_refused(options):
    with pytest.raises(InputError, match=next(iter(options))):
        CCA(**options).fit(*planted(50))
