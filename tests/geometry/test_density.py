import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import linalg, stats

import congeal
from benchmarks.planted import letter, views
from congeal import Affine, Congealer, InputError, TransformDensity
from congeal.geometry import Projective
from congeal.sample import load_digits


def spread(count, deviation, seed=0):
    return Affine.exp(np.random.default_rng(seed).normal(0, deviation, (count, 6)))


def of_linear(parts):
    return Affine(np.pad(parts, [(0, 0), (0, 0), (0, 1)]))


@pytest.mark.parametrize("angle", [0, np.pi])
def test_it_integrates_to_one_against_the_invariant_measure(angle):
    turn = Affine.from_parts(rotation=angle)
    density = TransformDensity((0.15, 0.1, 0.12)).fit(turn @ spread(5, 0.1))
    proposal = stats.multivariate_t(turn.linear.ravel(), 0.05, df=5, seed=0)
    entries = proposal.rvs(60_000)
    matrices = entries.reshape(-1, 2, 2)
    values = np.exp(density.score_samples(of_linear(matrices))) / np.linalg.det(matrices) ** 2
    assert (values / proposal.pdf(entries)).mean() == pytest.approx(1, abs=0.02)


def test_near_a_centre_the_kernel_is_gaussian_in_the_logarithm():
    centre, near = spread(1, 0.3), spread(20, 0.02, seed=1)
    density = TransformDensity(0.05).fit(centre[[0, 0]])
    squared = np.array([np.sum(linalg.logm(part).real ** 2) for part in near.linear])
    fall = density.score_samples(centre) - density.score_samples(centre @ near)
    assert_allclose(fall, squared / (4 * 0.05**2), rtol=0.01, atol=0.003)


def test_scores_do_not_depend_on_a_common_transform():
    seen, asked, common = spread(50, 0.2), spread(9, 0.2, seed=1), spread(1, 0.6, seed=2)
    moved = TransformDensity().fit(common @ seen).score_samples(common @ asked)
    assert_allclose(moved, TransformDensity().fit(seen).score_samples(asked), atol=1e-8)


def test_the_chosen_bandwidth_predicts_fresh_transforms_best():
    seen, fresh = spread(300, 0.15), spread(500, 0.15, seed=1)
    density = TransformDensity().fit(seen)
    for factor in (0.5, 2):
        other = TransformDensity(factor * density.bandwidth_).fit(seen)
        assert density.score(fresh) > other.score(fresh)


def test_samples_follow_the_density_and_keep_their_centre():
    angles = np.random.default_rng(0).normal(3, 0.2, 300)
    density = TransformDensity((0.1, 0.05, 0.02)).fit(Affine.from_parts(rotation=angles, scale=2))
    drawn = density.sample(4000, random_state=0, centre=(5, 9))
    turns = np.mod(drawn.rotation, 2 * np.pi)
    assert_allclose([turns.mean(), turns.var()], [angles.mean(), angles.var() + 0.01], rtol=0.06)
    assert_allclose([np.log(drawn.scale).mean(), np.log(drawn.scale).std()], [0.693, 0.05], 0.05)
    assert_allclose(drawn.map_points([5, 9]) - [5, 9], 0, atol=1e-9)


def test_the_default_forbids_a_half_turn_and_a_mirror():
    density = TransformDensity.default()
    upright, leaning, over = density.score_samples(Affine.from_parts(rotation=[0, 0.2, np.pi]))
    assert upright > leaning > over + 5
    assert density.score_samples(Affine(np.diag([-1, 1, 1])))[0] == -np.inf


def test_examples_at_all_angles_give_a_prior_that_allows_them():
    rng = np.random.default_rng(0)
    turns = Affine.from_parts(rotation=rng.uniform(-np.pi, np.pi, 60), centre=(31.5, 31.5))
    classes = [Congealer().fit(views(letter(name), turns, (64, 64), rng)) for name in "Rk"]
    assert TransformDensity().fit(classes).score_turns(np.arange(7)).min() > -1


def test_a_density_from_other_classes_predicts_a_new_one_and_can_be_saved(tmp_path):
    images, labels = load_digits()
    *taught, new = (Congealer().fit(images[labels == digit][:100]) for digit in (3, 5, 8, 9))
    density = TransformDensity().fit(taught)
    wilder = new.transforms_ @ spread(100, 0.2)
    assert np.median(density.score_samples(new)) > np.median(density.score_samples(wilder)) + 1
    congeal.save(density, tmp_path / "prior")
    loaded = congeal.load(tmp_path / "prior")
    assert_array_equal(loaded.score_samples(wilder), density.score_samples(wilder))
    assert_array_equal(loaded.warp_prior_.covariance, density.warp_prior_.covariance)


@pytest.mark.parametrize(
    ("transforms", "bandwidth", "message"),
    [
        (spread(1, 0.1), None, "at least two"),
        (np.array([np.diag([1, 0, 1])] * 2), None, "flattens"),
        (Projective.identity(3), None, "affine"),
        (spread(5, 0.1), -1, "bandwidth"),
        (spread(5, 0.1), (1, 2), "bandwidth"),
    ],
)
def test_bad_input_is_named(transforms, bandwidth, message):
    with pytest.raises(InputError, match=message):
        TransformDensity(bandwidth).fit(transforms)
