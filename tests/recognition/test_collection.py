import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.neighbors import NearestNeighbors

from benchmarks.draws import skewed_sizes
from congeal import Recognizer
from congeal.recognition import graph
from congeal.recognition.spreading import spread
from congeal.recognition.walk import Walk
from congeal.sample import load_digits
from tests.glyphs import LETTERS, letter, letters

DIGITS, TRUTH = load_digits()
FIRST = np.unique(TRUTH, return_index=True)[1]


@pytest.fixture(scope="module")
def model():
    return Recognizer().fit(DIGITS[FIRST], TRUTH[FIRST])


@pytest.fixture(scope="module")
def result(model):
    return model.label(DIGITS)


def test_the_images_help_each_other(model, result):
    assert np.mean(result.label != TRUTH) < min(0.025, 0.5 * (1 - model.score(DIGITS, TRUTH)))


def test_confidence_is_calibrated(result):
    right, unsure = result.label == TRUTH, result.confidence < 0.97
    assert result.confidence.mean() == pytest.approx(right.mean(), abs=0.03)
    assert result.confidence[unsure].mean() == pytest.approx(right[unsure].mean(), abs=0.12)
    assert right[result.status == "accepted"].mean() > 0.985


def test_the_record_is_consistent(result):
    assert list(result.to_frame()) == ["label", "confidence", "status", "runner_up", "example"]
    assert_array_equal(TRUTH[FIRST][result.example], result.label)
    assert (result.runner_up != result.label).all()


def test_classes_need_not_be_balanced_or_present(model):
    rng = np.random.default_rng(0)
    sizes = zip(rng.permutation(10)[:8], skewed_sizes(180), strict=False)
    rows = np.concatenate([np.flatnonzero(digit == TRUTH)[-size:] for digit, size in sizes])
    together = np.mean(model.label(DIGITS[rows]).label == TRUTH[rows])
    assert together >= max(0.95, model.score(DIGITS[rows], TRUTH[rows]))


@pytest.mark.parametrize("present", [[0], [3], [6], [8], [0, 1], [3, 7]])
def test_most_classes_may_be_absent(model, present):
    rows = np.isin(TRUTH, present)
    alone = model.score(DIGITS[rows], TRUTH[rows])
    assert np.mean(model.label(DIGITS[rows]).label == TRUTH[rows]) > alone - 0.01


def test_an_example_of_a_rare_style_still_gets_its_class():
    """Class 0's example lies on an island, and the rest of class 0 touches only class 1."""
    rng, sizes = np.random.default_rng(0), [20, 180, 200, 200, 200, 200]
    part = np.repeat(np.arange(6), sizes)
    edges = (rng.random((1000, 1000)) < 8 / np.array(sizes)[part]) & (part == part[:, None])
    edges[np.arange(20, 26), np.arange(200, 206)] = True
    weights = sparse.csr_array((edges | edges.T).astype(np.float32))
    walk = Walk(weights, np.tile(np.arange(5, dtype=np.int32), (1000, 1)), 1000, 1)
    sources, nothing = np.zeros((2, 1000, 5), np.float32)
    sources[[0, 300, 500, 700, 900], np.arange(5)] = 1
    answer = spread(walk, nothing, sources, nothing).evidence.argmax(axis=1)
    assert_array_equal(answer, np.maximum(part - 1, 0))


def test_one_taught_class_does_not_take_everything():
    status = Recognizer().fit(DIGITS[FIRST[[3]]], [3]).label(DIGITS[:600]).status
    assert np.mean(status[TRUTH[:600] != 3] == "accepted") < 0.1
    assert np.mean(status[TRUTH[:600] == 3] == "accepted") > 0.6
    printed = Recognizer().fit(letters("A"), ["A"]).label(letters("ABX57", size=33))
    assert (printed.status == "accepted").tolist() == [True, False, False, False, False]


def test_digits_without_an_example_are_not_accepted():
    status = Recognizer().fit(DIGITS[FIRST[:7]], TRUTH[FIRST[:7]]).label(DIGITS).status
    assert np.mean(status[TRUTH < 7] == "accepted") > 0.85
    assert np.mean(status[TRUTH >= 7] == "accepted") < 0.1
    assert np.mean(status[TRUTH >= 7] == "unknown") > 0.7


@pytest.mark.parametrize("copies", [1, 12])
def test_a_printed_symbol_without_an_example_is_unknown(copies):
    angles = np.linspace(-4, 4, copies)
    images = np.concatenate([letters([*LETTERS, "&", "*"], size=36, angle=a) for a in angles])
    result = Recognizer().fit(letters(), LETTERS).label(images)
    assert result.status.tolist() == (["accepted"] * len(LETTERS) + ["unknown"] * 2) * copies


@pytest.mark.parametrize("count", [1, 2, 30])
def test_copies_of_one_image_and_a_single_class(count):
    result = Recognizer().fit([letter("A")], ["A"]).label([letter("A")] * count)
    assert result.status.tolist() == ["accepted"] * count


def test_copies_change_neither_labels_nor_confidence(model):
    once = model.label(DIGITS[:300])
    often = model.label(np.concatenate([np.roll(DIGITS[:300], k % 2, 2) for k in range(12)]))
    assert np.mean(often.label == np.tile(once.label, 12)) > 0.985
    assert often.confidence.mean() == pytest.approx(once.confidence.mean(), abs=0.02)


def test_a_sample_of_a_large_collection_carries_the_rest(model, monkeypatch):
    monkeypatch.setattr(graph, "MOST_HUBS", 600)
    assert np.mean(model.label(DIGITS).label == TRUTH) > 0.97


def test_the_threads_do_not_matter(model):
    one, three = (model.set_params(n_jobs=n_jobs).label(DIGITS[:500]) for n_jobs in (1, 3))
    assert_array_equal(one.confidence, three.confidence)


def test_approximate_neighbours_are_nearly_exact(model, monkeypatch):
    points = model.collect(DIGITS).points
    exact = NearestNeighbors(n_neighbors=11).fit(points).kneighbors(points)[1]
    assert np.mean(graph.neighbours(points)[1] == exact) > 0.999
    monkeypatch.setattr(graph, "EXACT_UP_TO", 0)
    monkeypatch.setattr(graph, "_CELL_SIZE", 32)
    found = graph.neighbours(points)[1]
    assert 0.97 < np.mean((found[:, :, None] == exact[:, None]).any(axis=2)) < 1


def test_diffusion_solves_its_linear_system():
    rng = np.random.default_rng(0)
    weights = (rng.random((60, 60)) * (rng.random((60, 60)) < 0.1)).astype(np.float32)
    weights += weights.T
    mass = rng.random((60, 3), np.float32)
    walk = Walk(sparse.csr_array(weights), np.tile(np.arange(3, dtype=np.int32), (60, 1)), 60, 1)
    system = np.eye(60) + 20 * (np.eye(60) - weights / walk.degree)
    assert_allclose(
        walk.diffuse(mass, 20), np.linalg.solve(system @ system, mass / walk.degree), rtol=0.01
    )
