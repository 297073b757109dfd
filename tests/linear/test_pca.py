import tracemalloc

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.decomposition import PCA as ReferencePCA

from congeal import PCA, InputError
from congeal.linear.eigen import largest_eigenpairs
from congeal.sample import load_digits


def mixed(count, deviations, seed=0):
    generator = np.random.default_rng(seed)
    rotation = np.linalg.qr(generator.normal(size=(len(deviations),) * 2))[0]
    return generator.normal(size=(count, len(deviations))) * deviations @ rotation


def streamed(pca, rows, size):
    for start in range(0, len(rows), size):
        pca.partial_fit(rows[start : start + size])
    return pca


def assert_matches_reference(pca, rows, tolerance=1e-8):
    rows = np.asarray(rows, float).reshape(len(rows), -1)
    reference = ReferencePCA(pca.n_components, whiten=pca.whiten, svd_solver="full").fit(rows)
    for name in ("explained_variance_", "explained_variance_ratio_", "singular_values_"):
        assert_allclose(getattr(pca, name), getattr(reference, name), rtol=tolerance)
    assert_allclose(pca.noise_variance_, reference.noise_variance_, rtol=tolerance)
    assert_allclose(pca.mean_, reference.mean_, rtol=tolerance, atol=tolerance)
    assert_allclose(pca.components_, reference.components_, atol=tolerance)
    return reference


def peak_bytes(work):
    tracemalloc.start()
    work()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak


@pytest.mark.parametrize("shape", [(200, 12), (12, 40)], ids=["tall", "wide"])
@pytest.mark.parametrize("n_components", [1, 5, 0.9])
@pytest.mark.parametrize("whiten", [False, True])
def test_agrees_with_scikit_learn(shape, n_components, whiten):
    rows = mixed(shape[0], np.linspace(3, 0.5, shape[1])) + 7
    pca = PCA(n_components, whiten=whiten).fit(rows)
    reference = assert_matches_reference(pca, rows)
    scores = pca.transform(rows)
    assert_allclose(scores, reference.transform(rows), atol=1e-9)
    assert_allclose(pca.inverse_transform(scores), reference.inverse_transform(scores))
    if not whiten:  # With whitening, scikit-learn's model counts each variance twice.
        assert_allclose(pca.score_samples(rows), reference.score_samples(rows))
        assert_allclose(pca.get_covariance(), reference.get_covariance(), atol=1e-9)
        assert_allclose(pca.get_precision(), reference.get_precision(), atol=1e-9)


@pytest.mark.parametrize("count", [20, 40, 100, 3000])
def test_the_most_probable_count_is_that_of_scikit_learn(count):
    rows = mixed(count, np.r_[5, 3, 2, 1.6, 1.3, np.ones(10)], seed=count)
    for pca in (PCA("mle").fit(rows), streamed(PCA("mle"), rows, 7)):
        assert_matches_reference(pca, rows)
    assert PCA("mle").fit(np.c_[rows, np.ones(count)]).n_components_ == pca.n_components_


def test_code_for_scikit_learn_may_pass_solver_options_and_flip_signs():
    rows = mixed(30, [3, 2, 1])
    pca = PCA(2, svd_solver="randomized", iterated_power=7, n_oversamples=5, tol=0.1).fit(rows)
    scores = assert_matches_reference(pca, rows).transform(rows)
    pca.components_ *= -1
    assert_allclose(pca.transform(rows), -scores)


@pytest.mark.parametrize("kept", [1, 4, 7])
def test_distortion_is_the_sum_of_the_dropped_eigenvalues(kept):
    rows = mixed(300, np.arange(8, 0, -1))
    pca = PCA(kept).fit(rows)
    distortion = ((rows - pca.inverse_transform(pca.transform(rows))) ** 2).sum(axis=1).mean()
    assert distortion == pytest.approx(np.linalg.eigvalsh(np.cov(rows.T, ddof=0))[:-kept].sum())


@pytest.mark.parametrize(("dtype", "offset"), [(np.float32, 1e4), (np.float64, 1.7e9)])
@pytest.mark.parametrize("width", [3, 300])
def test_a_large_offset_changes_nothing(dtype, offset, width):
    rows = (mixed(2000, np.r_[3, 2, 1, np.full(width - 3, 0.3)]) + offset).astype(dtype)
    expected = PCA(3).fit(rows.astype(float) - offset)
    for pca in (PCA(3).fit(rows), streamed(PCA(3), rows, 1600)):
        assert_allclose(pca.explained_variance_, expected.explained_variance_, rtol=1e-5)
        assert_allclose(pca.transform(rows), expected.transform(rows - offset), atol=1e-4)


@pytest.mark.parametrize("size", [1, 7, 64])
@pytest.mark.parametrize("shape", [(150, 10), (20, 50)], ids=["tall", "wide"])
def test_any_order_and_batch_size_give_the_same_result(size, shape):
    rows = mixed(shape[0], np.linspace(3, 1, shape[1]))
    assert_matches_reference(streamed(PCA(6), rows[::-1], size), rows, 1e-10)


def test_signs_are_steady_when_entries_tie():
    rows = mixed(50, [2, 1])
    rows = (rows - rows.mean(axis=0)) / rows.std(axis=0)
    for seed in range(20):
        assert (
            PCA().fit(np.random.default_rng(seed).permutation(rows)).components_[:, 0] > 0
        ).all()


def test_partial_fit_continues_a_fit_and_can_be_read_between_batches():
    rows = mixed(90, [4, 3, 2, 1])
    pca = PCA(2).fit(rows[:30])
    assert_matches_reference(pca.partial_fit(rows[30:60]), rows[:60])
    assert_matches_reference(pca.partial_fit(rows[60:]), rows)


@pytest.mark.parametrize("size", [None, 1, 150])
@pytest.mark.parametrize("width", [6, 90])
def test_ten_orders_of_magnitude_whiten_to_one(size, width):
    rows = mixed(400, np.logspace(5, -5, width))
    pca = streamed(PCA(whiten=True), rows, size) if size else PCA(whiten=True).fit(rows)
    assert_allclose(pca.transform(rows).std(axis=0, ddof=1), 1, rtol=1e-4)


def test_a_stream_that_turns_ill_conditioned_stays_accurate():
    rows = mixed(400, [1, 1, 1, 1])
    rows[200:] += np.random.default_rng(1).normal(size=(200, 1)) * 1e9
    assert_matches_reference(streamed(PCA(3), rows, 50), rows, 1e-5)


def test_float32_is_read_again_when_single_precision_would_not_do():
    rows = mixed(3000, np.logspace(0, -5, 256)).astype(np.float32)
    assert_matches_reference(PCA(200).fit(rows), rows, 1e-6)


def test_long_float32_input_keeps_five_digits():
    rows = mixed(40_000, np.linspace(3, 0.2, 64)).astype(np.float32) + np.float32(1.5)
    expected = PCA().fit(rows.astype(float)).explained_variance_
    assert_allclose(PCA().fit(rows).explained_variance_, expected, rtol=1e-5)


@pytest.mark.parametrize("scale", [1e-25, 1e25])
def test_float32_whose_squares_are_out_of_range(scale):
    rows = mixed(3000, np.linspace(3, 1, 256)).astype(np.float32)
    variances = PCA(2).fit(rows * np.float32(scale)).explained_variance_
    assert_allclose(variances / scale**2, PCA(2).fit(rows).explained_variance_, rtol=1e-5)


@pytest.mark.parametrize("shape", [(10, 4), (4, 10)])
@pytest.mark.parametrize("n_components", [None, 2, 0.9])
def test_constant_data_give_defined_values(shape, n_components):
    rows = np.full(shape, 0.1)
    pca = PCA(n_components, whiten=True).fit(rows)
    assert_array_equal(pca.explained_variance_ratio_, 0)
    assert_array_equal(pca.transform(rows), 0)
    assert_allclose(pca.components_ @ pca.components_.T, np.eye(pca.n_components_))
    assert np.isfinite(pca.score(rows))


def test_a_copied_column_whitens_to_zero_rather_than_to_noise():
    rows = mixed(100, [3, 2, 1])
    scores = PCA(whiten=True).fit_transform(np.c_[rows, rows[:, 0] + rows[:, 1]])
    assert_allclose(scores.std(axis=0, ddof=1), [1, 1, 1, 0], atol=1e-9)


def test_images_go_in_and_come_back_as_images():
    images = load_digits()[0][:900, 2:, 4:]
    pca = PCA(10).fit(images)
    assert_matches_reference(pca, images)
    assert pca.inverse_transform(pca.transform(images[:3])).shape == (3, 26, 24)
    with pytest.raises(InputError, match="shape"):
        pca.transform(images.transpose(0, 2, 1))


@pytest.mark.parametrize("n_components", [5, 0.5, None])
def test_wide_rows_by_their_gram_matrix(n_components):
    generator = np.random.default_rng(0)
    rows = generator.normal(size=(30, 40_000)) * np.linspace(1, 4, 30)[:, None] + 1e6
    pca = PCA(n_components).fit(rows)
    assert_allclose(pca.components_ @ pca.components_.T, np.eye(pca.n_components_), atol=1e-10)
    if n_components:
        assert_matches_reference(pca, rows, 1e-7)
    else:
        assert_allclose(pca.inverse_transform(pca.transform(rows)), rows, rtol=0, atol=1e-7)
    with pytest.raises(InputError, match="every batch"):
        pca.partial_fit(rows)


@pytest.mark.parametrize("shape", [(3000, 40), (1100, 1000), (40, 30_000)])
def test_sparse_rows_give_the_dense_result(shape):
    rows = sparse.random_array(shape, density=0.02, rng=0).toarray()
    rows[:, 3] += 1e6
    pca = PCA(3).fit(sparse.coo_array(rows))
    reference = assert_matches_reference(pca, rows, 1e-6)
    assert_allclose(pca.transform(sparse.csc_matrix(rows)), reference.transform(rows), atol=1e-6)


@pytest.mark.parametrize(
    "leading",
    [
        np.linspace(9, 2, 12),
        np.r_[np.full(9, 5.0), np.linspace(4.9, 3, 9)],
        np.r_[3, 2, np.zeros(398)],
    ],
    ids=["distinct", "repeated", "low rank"],
)
@pytest.mark.parametrize("scale", [1, 1e-40])
def test_a_few_eigenvalues_of_a_large_matrix_are_the_largest(leading, scale):
    expected = np.r_[leading, np.linspace(1, 0, 400 - len(leading))]
    axes = np.linalg.qr(np.random.default_rng(0).normal(size=(400, 400)))[0]
    for matrix in (np.diag(expected), axes * expected @ axes.T):
        values, vectors = (part[:9] for part in largest_eigenpairs(scale * matrix, 9))
        assert_allclose(values / scale, expected[:9], atol=1e-12)
        assert_allclose(vectors @ matrix, expected[:9, None] * vectors, atol=1e-12)
        assert_allclose(vectors @ vectors.T, np.eye(9), atol=1e-12)


def test_sparse_rows_are_never_made_dense():
    rows = sparse.random_array((4000, 20_000), density=1e-3, format="csr", rng=0)
    assert peak_bytes(lambda: PCA(3).fit_transform(rows)) < 20e6


def test_memory_does_not_grow_with_the_rows_of_a_memory_map(tmp_path):
    np.save(tmp_path / "x.npy", np.random.default_rng(0).integers(0, 256, (400_000, 12, 12), "u1"))
    images = np.load(tmp_path / "x.npy", mmap_mode="r")
    assert peak_bytes(lambda: PCA(5).fit(images)) < images.nbytes / 2


def test_data_frames_keep_their_names():
    frame = pd.DataFrame(mixed(30, [3, 2, 1]), columns=list("abc"), index=np.arange(30) * 2)
    pca = PCA(2).set_output(transform="pandas").fit(frame)
    scores = pca.transform(frame)
    assert list(scores) == ["pca0", "pca1"]
    assert scores.index.equals(frame.index)
    with pytest.raises(ValueError, match="feature names"):
        pca.transform(frame[list("cba")])


@pytest.mark.parametrize("n_components", [0, -1, 1.5, 4, True, "all"])
def test_impossible_counts_are_refused(n_components):
    with pytest.raises(InputError, match="n_components"):
        PCA(n_components).fit(mixed(10, [1, 1, 1]))


def test_a_bad_batch_leaves_the_stream_as_it_was():
    rows = mixed(20, [3, 2, 1])
    pca = PCA(2).partial_fit(rows)
    with pytest.raises(InputError, match="NaN"):
        pca.partial_fit([[1, np.nan, 3]])
    assert_matches_reference(pca, rows)
