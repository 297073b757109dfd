import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import ndimage

from congeal.alignment.matching import STIFFNESS, GlyphMatcher, warp_field, warped
from congeal.geometry.warp_prior import WarpPrior, displacement, grid_points, modes_at
from congeal.operators import normalise, orientation_maps
from tests.glyphs import letters

PRIOR = WarpPrior.by_hand()
PAIR = np.array([[0, 1]])


def align(source, target, motion="elastic"):
    matcher = GlyphMatcher(PRIOR, motion)
    both = matcher.prepare(np.stack([source, target]))
    return matcher.align(both, both, PAIR)


def planted(seed):
    """A glyph, a random warp of it, and that warp."""
    glyph = normalise(letters("B")).images[0]
    warp = 0.3 * np.random.default_rng(seed).multivariate_normal(np.zeros(48), PRIOR.covariance)
    return glyph, warped(glyph[None], warp[None])[0], warp


@pytest.mark.parametrize("seed", range(4))
def test_a_planted_warp_is_recovered_on_the_ink(seed):
    source, target, warp = planted(seed)
    fields = warp_field(np.stack([warp, align(source, target).warp[0] - warp]), 32)
    before, after = np.linalg.norm(fields, axis=3)[:, target > 0.5].mean(axis=1)
    assert after < min(0.5, before / 2)


def test_a_glyph_costs_nothing_against_itself():
    found = align(*[planted(0)[0]] * 2)
    assert_allclose([found.style_cost, found.transform_cost], 0, atol=1e-4)


def test_the_kernel_agrees_with_a_plain_version():
    source, target, _ = planted(1)
    maps = np.pad(
        orientation_maps(np.stack([source, target]), 16, (2.2, 0.7)).astype(float),
        [(0, 0), (0, 0), (1, 1), (1, 1), (0, 0)],
    )

    def sampled(level, warp):
        x, y = (16 * (grid_points() + 0.5 + displacement(warp, grid_points())) + 0.5).T
        channels = maps[0, level].transpose(2, 0, 1)
        return np.column_stack([ndimage.map_coordinates(c, [y, x], order=1) for c in channels])

    warp = np.zeros(48)
    for level in (0, 0, 1, 1, 1):
        dy, dx = (
            d[1:-1, 1:-1].reshape(256, 8, 1) for d in np.gradient(maps[1, level], axis=(0, 1))
        )
        modes = 16 * modes_at(grid_points())[:, None]
        jacobian = np.dstack([dx * modes, dy * modes]).reshape(-1, 48)
        gap = maps[1, level, 1:-1, 1:-1].ravel() - sampled(level, warp).ravel()
        hessian = jacobian.T @ jacobian + STIFFNESS * PRIOR.precision()
        warp = np.linalg.solve(hessian, jacobian.T @ (gap + jacobian @ warp))
    moved = sampled(1, warp).ravel()
    cost = 2 - 2 * moved @ maps[1, 1, 1:-1, 1:-1].ravel() / np.linalg.norm(moved)
    found = align(source, target)
    assert_allclose(found.warp[0], warp, atol=2e-4)
    assert found.style_cost[0] == pytest.approx(cost, abs=1e-4)


def test_more_freedom_leaves_less_mismatch():
    source = planted(0)[0]
    target = ndimage.shift(source, (0.8, -1.0), order=1)
    none, tangent, affine = (
        align(source, target, m).style_cost for m in ("none", "tangent", "affine")
    )
    assert affine < tangent < 0.5 * none


def test_affine_motion_does_not_bend():
    warp = align(*planted(2)[:2], "affine").warp.reshape(2, 24)
    assert np.abs(warp[:, 3:]).max() < 1e-6 < np.abs(warp[:, :3]).min()
