"""Each compiled stage against a plain twin."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from benchmarks.stereo_scenes import plane_pair, random_texture
from congeal import InputError
from congeal.stereo import adapted_filters, costs, lanes, paths, phase


def test_aggregation_is_the_mean_weighted_by_reach_along_a_column_then_a_row():
    rng = np.random.default_rng(0)
    height, width, lowest, count = 7, 45, -4, 37
    left, right = rng.integers(480, 520, (2, 3, height, width), np.int16)
    own, other = costs.describe(left, False, 100), costs.describe(right[..., ::-1], True, 100)
    steps = rng.integers(0, 40, (2, height, width), np.int16)
    volume = lanes.aligned_empty(height, width, 64)
    costs.aggregated_costs(own, other, steps, lowest, count, volume)

    a, b = (
        costs.describe(view, False, 100)[..., 100:-100].swapaxes(0, 1) for view in (left, right)
    )
    match = np.arange(width)[:, None] - np.arange(lowest, lowest + count)
    a, b = a[..., None], b[:, :, match.clip(0, width - 1)]
    gaps = np.abs(a[:5] - b[:5])
    raw = costs.COLOUR_WEIGHT * gaps[:3].sum(axis=0).clip(max=costs.COLOUR_LIMIT)
    raw += costs.ACROSS_WEIGHT * gaps[3].clip(max=costs.GRADIENT_LIMIT)
    raw += costs.DOWN_WEIGHT * gaps[4].clip(max=costs.GRADIENT_LIMIT)
    raw += costs.CENSUS_WEIGHT * np.bitwise_count(((a[5] ^ b[5]) & a[6]).view(np.uint16)).astype(
        int
    )
    raw = np.where((match >= 0) & (match < width), raw, costs.UNSEEN_COST)

    def support(steps, most):
        likeness = np.exp(-steps / costs.EDGE_CONTRAST)
        way = np.log(costs.LEAST_REACH + (most - costs.LEAST_REACH) * likeness).cumsum(axis=1)
        return np.exp(-np.abs(way[:, :, None] - way[:, None]))

    across, down = support(steps[0], costs.ROW_REACH), support(steps[1].T, costs.COLUMN_REACH)
    weights = np.einsum("xyv,vxu->yxvu", down, across)
    expected = np.tensordot(weights, raw) / weights.sum(axis=(2, 3))[..., None]
    assert_allclose(volume[..., :count], expected, atol=8)  # Each pass rounds down.


@pytest.mark.parametrize("count", [5, 32, 70])
def test_paths_agree_with_plain_dynamic_programming(count):
    rng = np.random.default_rng(count)
    volume, scratch = lanes.aligned_empty(2, 9, 14, lanes.whole_vectors(count))
    volume[:] = costs.MAX_COST
    cost = volume[..., :count] = rng.integers(0, 1000, (9, 14, count)) // 2 * 2 + 1
    index, lead = paths.best_disparities(volume, np.zeros((2, 9, 14), np.int16), count, scratch)

    def along(cost, step):
        change = np.abs(np.arange(count)[:, None] - np.arange(count))
        price = np.where(change > 1, paths.JUMP, change * step)
        path = cost.copy()
        for i in range(1, len(path)):
            path[i] += (path[i - 1][..., None] + price).min(axis=1)
        return path

    def both_ways(cost, step):
        return along(cost, step) + along(cost[::-1], step)[::-1]

    total = both_ways(cost, paths.COLUMN_STEP) - 2 * cost
    total += both_ways(cost.swapaxes(0, 1), paths.ROW_STEP).swapaxes(0, 1)
    assert np.abs(index - total.argmin(axis=2)).max() <= 0.5
    assert ((lead >= 0) & (lead <= 1)).all()


def test_closed_form_cca_agrees_with_the_general_solver():
    from congeal.linear import canonical_pairs, summarise

    rng = np.random.default_rng(0)
    samples = (
        rng.standard_normal((3000, 4, 2)) @ (1, 1j) @ (rng.standard_normal((4, 4, 2)) @ (1, 1j))
    )
    samples = (samples - samples.mean(axis=0)) / samples.std(axis=0)
    moments = []
    for i, j in phase._PAIRS:
        product = np.vdot(samples[:, j], samples[:, i])
        moments += [product.real] if i == j else [product.real, product.imag]
    tile = np.repeat(np.float32([*moments, 0, 0]), phase._TILE)
    phase._phase_step(tile, phase._scalar_products())
    ridge = phase.RIDGE / (1 + phase.RIDGE)
    pairs = canonical_pairs(summarise(samples[:, :2], samples[:, 2:]), 2, 1, (ridge, ridge))
    assert tile[-1] == pytest.approx(pairs.correlations[0], abs=1e-3)


@pytest.mark.parametrize("error", [-0.4, -0.1, 0.25])
def test_the_phase_step_removes_an_error_in_the_guess(error):
    texture = 150 * random_texture((40, 90), np.random.default_rng(0))
    left, right, truth = (values.astype(np.float32) for values in plane_pair(texture, 3.3))
    refined, correlation = phase.refine(left, right, truth + error, np.ones(truth.shape, bool))
    assert np.median(np.abs(refined - truth)) < 0.15 * abs(error)
    assert np.median(correlation) > 0.95


@pytest.mark.parametrize("shift", [-1.3, 0.4, 2.0])
def test_adapted_filters_give_a_planted_shift(shift):
    left, right, _ = plane_pair(random_texture((40, 60), np.random.default_rng(0)), shift)
    filters = adapted_filters(left, right, offsets=(-3, -1, 1, 3))
    assert filters.disparity == pytest.approx(shift, abs=0.03)
    assert filters.correlation > 0.99


def test_adapted_filters_follow_a_change_of_scale():
    left, right, _ = plane_pair(random_texture((2000, 61), np.random.default_rng(0)), -6, 0.2)
    filters = adapted_filters(left[:, 16:-16], right[:, 16:-16], range(-8, 9, 2), np.pi / 4)
    rates = [np.angle(np.vdot(taps[:-1], taps[1:])) for taps in (filters.left, filters.right)]
    assert rates[0] / rates[1] == pytest.approx(0.8, abs=0.03)


def test_adapted_filters_must_fit_the_patches():
    with pytest.raises(InputError, match="as wide as the filters"):
        adapted_filters(np.eye(10), np.eye(10), offsets=(-5, 5))
