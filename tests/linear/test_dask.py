import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

from congeal import CCA, PCA, InputError, Moments, SubspaceClassifier

da = pytest.importorskip("dask.array")
distributed = pytest.importorskip("distributed")

_generator = np.random.default_rng(0)
LABELS = _generator.integers(3, size=300)
IMAGES = _generator.normal(size=(300, 3, 4)) * np.arange(1, 5) + LABELS[:, None, None] + 1e6
ROWS = IMAGES.reshape(300, 12)
OTHER = ROWS[:, :3] + _generator.normal(size=(300, 3))
UNEVEN = (1, 0, 140, 7, 152)


def of_unknown_length(array, chunks):
    """The same rows, picked out of a longer array by a lazy mask that empties the first block."""
    padded = da.from_array(
        np.concatenate([array[:chunks], array]), (chunks, *[2] * (array.ndim - 1))
    )
    return padded[da.arange(len(padded), chunks=chunks) >= chunks]


CHUNKINGS = {
    "uneven": lambda array: da.from_array(array, (UNEVEN, *array.shape[1:])),
    "split columns": lambda array: da.from_array(array, (30 * array.ndim, *[2] * (array.ndim - 1))),
    "unknown length": lambda array: of_unknown_length(array, 40 * array.ndim),
}


def check_every_estimator(chunk):
    weights = LABELS + 0.5
    moments = Moments().fit(chunk(ROWS), sample_weight=chunk(weights))
    assert_allclose(moments.covariance_, Moments().fit(ROWS, sample_weight=weights).covariance_)

    pca, expected = PCA(4).fit(chunk(IMAGES)), PCA(4).fit(IMAGES)
    scores = pca.transform(chunk(IMAGES))
    assert isinstance(scores, da.Array)
    assert_allclose(scores.compute(), expected.transform(IMAGES), atol=1e-8)
    rebuilt = expected.inverse_transform(expected.transform(IMAGES))
    assert_allclose(pca.inverse_transform(scores).compute(), rebuilt, rtol=0, atol=1e-8)
    assert pca.score(chunk(IMAGES)) == pytest.approx(expected.score(IMAGES))

    cca, expected = CCA().fit(chunk(ROWS), chunk(OTHER)), CCA().fit(ROWS, OTHER)
    assert_allclose(cca.x_weights_, expected.x_weights_, atol=1e-9)
    assert_allclose(cca.correlate(chunk(ROWS), OTHER), expected.correlations_)

    names = np.array(["one", "two", "three"])[LABELS]
    classifier = SubspaceClassifier(5).fit(chunk(IMAGES), chunk(names))
    expected = SubspaceClassifier(5).fit(IMAGES, names)
    probabilities = classifier.predict_proba(chunk(IMAGES)).compute()
    assert_allclose(probabilities, expected.predict_proba(IMAGES), atol=1e-8)
    assert_array_equal(classifier.predict(chunk(IMAGES)).compute(), expected.predict(IMAGES))


@pytest.mark.parametrize("chunking", CHUNKINGS)
def test_any_chunking_gives_the_answers_of_one_machine(chunking):
    check_every_estimator(CHUNKINGS[chunking])


def test_wide_and_ill_conditioned_blocks_stay_accurate():
    generator = np.random.default_rng(0)
    rows = generator.normal(size=(200, 8)) * np.logspace(5, -5, 8) @ generator.normal(size=(8, 8))
    for data in (rows, rows.T[:, :50] * np.logspace(0, 1, 50)):
        variances = PCA(7).fit(da.from_array(data, (5, 4))).explained_variance_
        assert_allclose(variances, PCA(7).fit(data).explained_variance_, rtol=1e-4)


def test_bad_dask_input_is_named():
    rows = da.from_array(ROWS, 100)
    with pytest.raises(InputError, match="no rows"):
        PCA(2).fit(rows[rows[:, 0] < 0])
    with pytest.raises(InputError, match="inconsistent"):
        CCA().fit(rows[rows[:, 0] > 1e6], OTHER)
    with pytest.raises(InputError, match=r"block 1 .* NaN .* row 70,"):
        Moments().fit(da.where(np.arange(300)[:, None] == 170, np.nan, rows))


def test_sparse_blocks_and_labels_from_pandas():
    rows, names = ROWS - 1e6, pd.Series(LABELS).map(str)
    blocks = da.from_array(rows, (100, 12)).map_blocks(sparse.csr_array)
    predicted = SubspaceClassifier(5).fit(blocks, names).predict(blocks).compute()
    assert_array_equal(predicted, SubspaceClassifier(5).fit(rows, names).predict(rows))


def test_worker_processes_agree_even_when_one_dies(cli, cluster, die_once, tmp_path):
    np.save(tmp_path / "images.npy", (IMAGES[:80] - 1e6).reshape(20, 6, 8))
    with distributed.Client(cluster):
        check_every_estimator(CHUNKINGS["uneven"])
        arguments = ("pca", tmp_path / "images.npy", "--size", 2, "-o", tmp_path / "out")
        tasks_before = cluster.scheduler.n_tasks
        spread = cli(*arguments, "--scheduler", cluster.scheduler_address).output
        assert cluster.scheduler.n_tasks >= tasks_before + 20
        assert spread.startswith("20 images of 2 x 2 pixels")
        assert spread == cli(*arguments).output
        pca = PCA(3).fit(da.from_array(ROWS, (30, 12)).map_blocks(die_once, 7, meta=ROWS[:0]))
    assert (tmp_path / "died").exists()
    assert pca.n_samples_ == 300
    assert_allclose(pca.components_, PCA(3).fit(ROWS).components_, atol=1e-10)
