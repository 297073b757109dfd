import multiprocessing
import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import congeal
from benchmarks.generality import DAMAGE, handwriting
from congeal.operators import LearnedFeatures, normalise, orientation_maps
from congeal.sample import load_digits


@pytest.fixture(scope="module")
def glyphs():
    return normalise(load_digits()[0][:500]).images


def test_rows_have_unit_length_and_do_not_depend_on_the_batch(glyphs):
    features = LearnedFeatures()
    rows = features.transform(glyphs[:70])
    assert rows.dtype == np.float32
    assert_allclose(np.linalg.norm(rows, axis=1), 1, atol=1e-5)
    assert_array_equal(np.vstack([features.transform(g[None]) for g in glyphs[:70]]), rows)
    assert features.transform(glyphs[:0]).shape == (0, rows.shape[1])
    assert np.isfinite(features.transform(0 * glyphs[:1])).all()


def test_the_shipped_network_is_small():
    assert len(LearnedFeatures().network) < 5_000_000


def test_one_example_of_each_unseen_digit_labels_most_of_the_rest(glyphs):
    rows, labels = LearnedFeatures().transform(glyphs), load_digits()[1][:500]
    examples = np.array([np.flatnonzero(labels == digit)[:20] for digit in range(10)]).T
    assert np.mean([(rows @ rows[draw].T).argmax(axis=1) == labels for draw in examples]) > 0.87


@pytest.mark.parametrize("damage", ["clean", "marker pen", "16 pixels", "noise"])
def test_the_network_beats_orientation_maps_on_alphabets_kept_out(shared_data, damage):
    maps = LearnedFeatures().transform, lambda g: orientation_maps(g, 8, [1.6]).reshape(len(g), -1)
    right = np.zeros(2)
    for episode in handwriting(DAMAGE[damage], np.random.default_rng(0)):
        examples, queries = (normalise(images).images for images in episode)
        for index, describe in enumerate(maps):
            answers = (describe(queries) @ describe(examples).T).argmax(axis=1)
            right[index] += np.sum(answers == np.tile(np.arange(20), 3))
    assert right[0] > right[1]


def test_a_network_from_a_file_is_kept_after_the_file_is_gone(glyphs, tmp_path):
    path = tmp_path / "own.onnx"
    path.write_bytes(LearnedFeatures().network)
    own = LearnedFeatures(path)
    path.unlink()
    congeal.save(own, tmp_path / "own")
    congeal.save(LearnedFeatures(), tmp_path / "shipped")
    assert (tmp_path / "shipped").stat().st_size < 1000 < (tmp_path / "own").stat().st_size
    for copy in (congeal.load(tmp_path / "own"), pickle.loads(pickle.dumps(own))):
        assert_array_equal(copy.transform(glyphs[:3]), own.transform(glyphs[:3]))


@pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="needs fork")
def test_it_works_after_a_fork(glyphs):
    expected = LearnedFeatures().transform(glyphs[:3])
    with multiprocessing.get_context("fork").Pool(1) as pool:
        rows = pool.apply_async(LearnedFeatures().transform, (glyphs[:3],)).get(60)
    assert_array_equal(rows, expected)


@pytest.mark.parametrize("length", [0, 100_000])
def test_a_damaged_network_is_refused(length, tmp_path):
    (tmp_path / "cut.onnx").write_bytes(LearnedFeatures().network[:length])
    with pytest.raises(congeal.InputError, match=r"cut\.onnx is not a network"):
        LearnedFeatures(tmp_path / "cut.onnx")


def test_glyphs_that_were_not_normalised_are_refused():
    with pytest.raises(congeal.InputError, match="normalise"):
        LearnedFeatures().transform(load_digits()[0][:2])
