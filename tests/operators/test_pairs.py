import pickle

import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view
from numpy.testing import assert_allclose, assert_array_equal
from scipy.linalg import subspace_angles
from sklearn.exceptions import NotFittedError

import congeal
from benchmarks.operators import degrees_wrong, tensor_orientation
from congeal import InputError, PairOperators
from congeal.operators import patterns
from congeal.operators.quadratic import LinearFilters
from congeal.operators.tuning import angular_orders, fourier_response, position_variation
from congeal.sample import load_digits


@pytest.fixture(scope="module")
def orientation():
    pairs = patterns.orientation_pairs()
    return PairOperators().fit(pairs.a, pairs.b).calibrate(pairs.a, pairs.value, pairs.period)


@pytest.fixture(scope="module")
def fresh():
    return patterns.orientation_pairs(20_000, random_state=1)


def related(shape, count=2500, seed=0):
    rng = np.random.default_rng(seed)
    a = rng.standard_normal((count, *shape))
    return a, a + rng.standard_normal(a.shape)


def magnitudes(patches):
    return np.abs(np.fft.rfft2(patches))


def test_edges_give_correlations_in_falling_pairs(orientation, fresh):
    pairs = orientation.correlate(fresh.a, fresh.b).reshape(4, 2)
    assert pairs[0].min() >= 0.975
    assert np.ptp(pairs, axis=1).max() < 0.03
    assert np.diff(pairs.mean(axis=1)).max() < -0.05


def test_angular_orders_rise_in_turn(orientation):
    assert angular_orders(orientation).tolist() == [2, 2, 4, 4, 6, 6, 8, 8]


def test_the_response_hardly_depends_on_where_the_edge_is(orientation):
    assert position_variation(orientation) < 0.05


def test_orientation_is_measured_better_than_by_the_structure_tensor(orientation, fresh):
    ours = degrees_wrong(orientation.measure(fresh.a), fresh.value)[0]
    for sigma in (1, 2, 100):
        theirs = degrees_wrong(tensor_orientation(fresh.a, [3, 10, 3], sigma), fresh.value)[0]
        assert ours < theirs


@pytest.mark.parametrize(("level", "contrast"), [(0, 1), (200, 10), (30_000, 5_000)])
def test_a_map_follows_rings_at_any_brightness_and_contrast(orientation, level, contrast):
    y, x = np.mgrid[-40:41, -60:61]
    angle, _ = orientation.measure_image(level + contrast * np.cos(0.9 * np.hypot(x, y)))
    inside = (np.hypot(x, y) > 10) & (np.hypot(x, y) < 35)
    assert degrees_wrong(angle[inside], np.arctan2(y, x)[inside])[0] < 2


@pytest.mark.parametrize(
    ("generate", "tolerance"),
    [
        (patterns.frequency_pairs, 0.06),
        (patterns.disparity_pairs, 0.15),
        (lambda n, **rest: patterns.orientation_pairs(n, pattern="waves", **rest), 0.04),
    ],
)
def test_each_generator_teaches_its_property(generate, tolerance):
    pairs, others = generate(12_000), generate(1000, random_state=1)
    model = PairOperators().fit(pairs.a, pairs.b).calibrate(pairs.a, pairs.value, pairs.period)
    assert np.median(np.abs(model.measure(others.a) - others.value)) < tolerance
    if pairs.a.ndim == 4:
        left = np.cos(np.outer(np.arange(90), [0.5, 1.1, 1.9])).sum(axis=1) * np.ones((6, 1))
        value, _ = model.measure_image(np.dstack([left, np.roll(left, -2, axis=1)]), smoothing=4)
        assert_allclose(value[:, 25:-25], 2, atol=0.25)
        with pytest.warns(UserWarning, match="beyond it"):
            model.measure_image(np.dstack([left, np.roll(left, -3, axis=1)]), smoothing=4)


def test_correlations_are_the_cosines_of_the_principal_angles():
    a, b = related((2, 3))
    products = (np.einsum("nij,nkl->nijkl", side, side).reshape(len(a), -1) for side in (a, b))
    angles = subspace_angles(*(rows - rows.mean(axis=0) for rows in products))
    assert_allclose(PairOperators().fit(a, b).correlations_, np.cos(angles[::-1][:8]), atol=1e-8)


def test_the_sides_may_have_their_own_maps_and_shapes():
    rng = np.random.default_rng(0)
    a, b = rng.standard_normal((2000, 2, 2)), rng.standard_normal((2000, 1, 3))
    b[:, 0, 2] = a[:, 0, 1] * a[:, 1, 0]
    model = PairOperators(("outer", "identity")).fit(a, b)
    assert_allclose(model.correlations_[0], 1)
    assert_allclose(np.abs(model.weights("b")[0]), [[0, 0, 1 / b[:, 0, 2].std(ddof=1)]], atol=1e-8)
    assert_allclose(model.transform(a)[:, 0], model.transform(b, "b")[:, 0], atol=1e-6)


def test_streaming_gives_the_same_operators():
    a, b = related((2, 2))
    whole, streamed = PairOperators().fit(a, b), PairOperators()
    for part in np.split(np.arange(len(a)), [1, 700, 701]):
        streamed.partial_fit(a[part], b[part])
    assert_allclose(streamed.transform(a), whole.transform(a), atol=1e-8)


@pytest.mark.parametrize("features", ["outer", "identity", magnitudes])
@pytest.mark.parametrize("shape", [(3, 4), (1, 5), (2, 3, 2), (1, 1)])
@pytest.mark.parametrize("size", [(110, 150), (1, 2)])
def test_applying_equals_transforming_every_patch(features, shape, size):
    model = PairOperators(features, n_components=5).fit(*related(shape))
    image = np.random.default_rng(1).standard_normal(size + shape[2:])
    margins = [(side // 2, (side - 1) // 2) for side in shape[:2]] + [(0, 0)] * len(shape[2:])
    patches = sliding_window_view(np.pad(image, margins, "reflect"), shape).reshape(-1, *shape)
    expected = model.transform(patches).T.reshape(-1, *size)
    assert_allclose(model.apply(image), expected, atol=1e-4)
    assert_array_equal(model.apply(image), model.set_params(n_jobs=1).apply(image))


def test_the_linear_filters_add_up_to_the_operator(orientation, fresh):
    split, patches = orientation.filters(2), fresh.a[:50]
    energy = np.einsum("nyx,fyx->nf", patches, split.filters) ** 2 @ split.weights
    blank = orientation.transform(np.zeros((1, 5, 5)))
    assert_allclose(energy, (orientation.transform(patches) - blank)[:, 2], atol=1e-6)


def test_a_planted_quadrature_pair_is_found():
    y, x = np.mgrid[-3:4, -3:4]
    window = np.exp(-(x**2 + y**2) / 6)
    across, down = (window * np.exp(1.6j * axis) for axis in (x, y))
    form = np.outer(across, across.conj()).real - 0.5 * np.outer(down, down.conj()).real
    weights = (2 * form - np.diag(form.diagonal()))[np.triu_indices(49)]
    pairs = LinearFilters.of(weights, (7, 7)).in_quadrature()
    assert pairs.signs[:2].tolist() == [1, -1]
    assert pairs.match[:2].min() > 0.95
    assert_allclose(np.abs(pairs.filters[0]), window, atol=0.02)
    assert_allclose(pairs.filters[0].real, pairs.filters[0].real[::-1, ::-1], atol=1e-9)


def test_the_fourier_response_is_the_mean_response_to_a_wave(orientation):
    angle, frequency = np.arctan2(3, 8), np.hypot(3, 8) * 2 * np.pi / 64
    waves = patterns.waves(np.full(4, angle), np.full(4, frequency), np.arange(4) * np.pi / 4)
    mean = (orientation.transform(waves) - orientation.transform(0 * waves))[:, 1].mean()
    assert_allclose(fourier_response(orientation, 1)[32 + 3, 32 + 8], mean)


def test_operators_serve_as_a_recognisers_features_and_are_saved_with_it(orientation, tmp_path):
    images, labels = load_digits()
    model = congeal.Recognizer(features=orientation, motion="none").fit(images[:100], labels[:100])
    answers = model.predict(images[100:400])
    assert np.mean(answers == labels[100:400]) > 0.85
    congeal.save(model, tmp_path / "model")
    assert_array_equal(congeal.load(tmp_path / "model").predict(images[100:400]), answers)


def test_saving_keeps_the_operators_and_their_units(orientation, fresh, tmp_path):
    congeal.save(orientation, tmp_path / "operators")
    for copy in (congeal.load(tmp_path / "operators"), pickle.loads(pickle.dumps(orientation))):
        assert_array_equal(copy.measure(fresh.a[:99]), orientation.measure(fresh.a[:99]))
        with pytest.raises(InputError, match="cannot take more"):
            copy.partial_fit(fresh.a, fresh.b)
    with pytest.raises(InputError, match="user's function"):
        congeal.save(PairOperators(magnitudes).fit(*related((2, 2))), tmp_path / "refused")


def test_few_pairs_do_not_give_high_correlations_in_silence():
    a, b = related((5, 5))
    with pytest.raises(InputError, match="too few"):
        PairOperators().fit(a[:600], b[:600])
    with pytest.warns(UserWarning, match="unrelated patches"):
        PairOperators().fit(a[:1500], b[:1500])
    assert PairOperators(ridge=0.5).fit(a[:600], b[:600]).correlations_[0] < 1


@pytest.mark.parametrize(
    ("features", "a", "message"),
    [
        ("outer", np.ones((9, 2, 2)), "as many patches"),
        ("outer", np.full((50, 2, 2), np.nan), "NaN"),
        ("outer", np.ones((50, 4)), r"shape \(n, h, w\)"),
        ("outer", np.ones((50, 28, 28)), "limit"),
        ("outer", [np.ones((2, 2)), np.ones((3, 3))], "one size"),
        ("identity", np.ones((50, 2, 2)), "constant"),
        ("inner", np.ones((50, 2, 2)), "must be one of"),
        (lambda patches: patches[:1], np.ones((50, 2, 2)), "one row"),
    ],
)
def test_bad_pairs_are_refused(features, a, message):
    with pytest.raises(InputError, match=message):
        PairOperators(features).fit(a, related((2, 2), 50)[1])


def test_misuse_is_named(orientation):
    with pytest.raises(NotFittedError):
        PairOperators().transform(np.ones((1, 5, 5)))
    with pytest.raises(InputError, match="use `apply`"):
        orientation.transform(np.ones((1, 32, 32)))
    with pytest.raises(InputError, match="calibrate"):
        PairOperators().fit(*related((2, 2))).measure(np.ones((1, 2, 2)))
