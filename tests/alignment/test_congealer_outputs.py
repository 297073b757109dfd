"""What a fitted Congealer gives back, and how it behaves as an estimator."""

import cv2
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.pipeline import make_pipeline
from sklearn.utils import check_array
from sklearn.utils.estimator_checks import parametrize_with_checks

import congeal
from benchmarks.planted import copies, corner_errors, letter, photograph, views
from congeal import PCA, Affine, Congealer, InputError
from congeal.alignment import streaming
from congeal.sample import load_digits

SCENE = photograph("camera")
IMAGES, TRUTH = copies(SCENE, 1, seed=0, count=12)
ALL_DIGITS, LABELS = load_digits()
DIGITS = ALL_DIGITS[LABELS == 3]


@pytest.fixture(scope="module")
def aligner():
    return Congealer().fit(IMAGES)


@pytest.mark.parametrize("interpolation", ["nearest", "linear", "cubic"])
def test_uint16_frames_moved_half_a_pixel_keep_dtype_and_range(interpolation):
    truth = Affine.from_parts(shift=[(0, 0), (1, 1)] * 3)
    frames = views(letter("R"), truth, (64, 64), np.random.default_rng(0), noise=0) > 0.4
    frames = np.where(frames, 65535, 1000).astype(np.uint16)
    aligner = Congealer("translation", interpolation=interpolation)
    aligned = aligner.fit_transform(frames)
    assert_allclose(np.abs(aligner.transforms_.shift), 0.5, atol=0.1)
    assert (aligned.dtype, aligned.min(), aligned.max()) == (np.uint16, 1000, 65535)
    assert (aligned[:, cv2.erode(frames.min(axis=0), np.ones((3, 3))) == 65535] > 60000).all()


@pytest.mark.parametrize("dtype", [bool, "i1", "u4", "i8", "f2", "f8"])
def test_any_dtype_comes_back(aligner, dtype):
    labels = (IMAGES > 0.5).astype(dtype)
    moved = aligner.apply(labels, interpolation="nearest", fill=0)
    assert moved.dtype == dtype
    expected = aligner.apply(IMAGES, interpolation="nearest", fill=0) > 0.5
    assert (moved == expected).mean() > 0.999  # OpenCV rounds a tie by the dtype.


def test_a_point_goes_where_its_pixel_goes(aligner):
    dots = np.zeros_like(IMAGES)
    dots[:, 20, 40] = 1
    moved = aligner.apply(dots)
    y, x = np.indices((64, 64))
    found = np.tensordot(moved, np.dstack([x, y])) / moved.sum(axis=(1, 2))[:, None]
    assert_allclose(aligner.transforms_.map_points_back([40, 20]), found, atol=0.15)
    assert_allclose(aligner.transforms_.map_points(found[:, None]) - [40, 20], 0, atol=0.15)


def test_warps_apply_to_other_channels_and_to_full_size_originals(aligner):
    channels = IMAGES[..., None] * np.arange(1, 7, dtype="f4")
    assert_allclose(aligner.apply(channels)[..., 5], 6 * aligner.apply(IMAGES), atol=1e-4)

    y, x = (np.indices((192, 192), np.float32) - 1) / 3
    large = aligner.apply(np.broadcast_to(np.dstack([x, y]), (12, 192, 192, 2)))
    assert large.shape == (12, 192, 192, 2)
    assert_allclose(large[:, 61, 121], aligner.transforms_.map_points([40, 20]), atol=0.02)
    with pytest.raises(InputError, match="not a scaled copy"):
        aligner.apply(IMAGES[:, :40])


def test_images_of_different_sizes_share_one_frame():
    sides = np.arange(56, 104, 4)
    resized = [cv2.resize(image, (side, side)) for image, side in zip(IMAGES, sides, strict=True)]
    aligner = Congealer().fit(resized)
    zooms = Affine.from_parts(scale=sides / 64, centre=(-0.5, -0.5))
    assert corner_errors(aligner.transforms_, zooms @ TRUTH, aligner.mean_.shape).max() < 0.3
    assert aligner.transform(resized).shape == (12, *aligner.mean_.shape)


def test_the_means_are_those_of_the_images_in_view(aligner):
    assert_allclose(aligner.mean_before_, IMAGES.mean(axis=0), atol=1e-5)
    in_view = np.nanmean(aligner.apply(IMAGES, fill=np.nan)[:, 12:-12, 12:-12], axis=0)
    assert np.median(np.abs(aligner.mean_[12:-12, 12:-12] - in_view)) < 1e-3


@pytest.mark.parametrize(
    "images", [copies(SCENE, 2, 1, 140)[0], ALL_DIGITS[:700]], ids=["copies", "digits"]
)
def test_the_number_of_threads_changes_nothing(images):
    one, three = (Congealer(n_jobs=n_jobs).fit(images) for n_jobs in (1, 3))
    assert_array_equal(one.transforms_.matrix, three.transforms_.matrix)
    assert_array_equal(one.mean_, three.mean_)


def test_a_set_beyond_the_sample_streams_and_is_centred_as_a_whole(monkeypatch):
    monkeypatch.setattr(streaming, "SAMPLE_IMAGES", 16)
    images, truth = copies(SCENE, 2, seed=2, count=90)
    aligner = Congealer().fit(images)
    assert corner_errors(aligner.transforms_, truth).max() < 0.5
    assert np.log(aligner.transforms_.scale).mean() == pytest.approx(0, abs=1e-4)
    afresh = aligner.align(images + 1).transforms.map_points([20, 40])
    assert_allclose(afresh, aligner.transforms_.map_points([20, 40]), atol=0.2)


@pytest.mark.parametrize("motion", ["affine", "projective", "elastic"])
@pytest.mark.parametrize("images", [IMAGES, DIGITS[:30]], ids=["copies", "digits"])
def test_a_saved_model_gives_the_same_results(tmp_path, motion, images):
    aligner = Congealer(motion).fit(images[:-3])
    congeal.save(aligner, tmp_path / "model")
    loaded = congeal.load(tmp_path / "model")
    assert_array_equal(loaded.transform(images), aligner.transform(images))
    assert loaded.alignment_.to_frame().equals(aligner.alignment_.to_frame())


def test_flattened_images_pass_through_a_pipeline():
    rows = DIGITS.reshape(len(DIGITS), -1)
    pipeline = clone(make_pipeline(Congealer(image_shape=(28, 28)), PCA(5))).fit(rows)
    assert pipeline.transform(rows[:4]).shape == (4, 5)
    assert pipeline[1].explained_variance_[0] < PCA(5).fit(rows).explained_variance_[0]


@pytest.mark.parametrize(
    ("images", "parameters", "mask", "message"),
    [
        (IMAGES[:0], {}, None, "no images"),
        (IMAGES * 0, {}, None, "blank"),
        (IMAGES[:, :3], {}, None, "too small"),
        (np.where(IMAGES > 0.9, np.nan, IMAGES), {}, None, "NaN"),
        (IMAGES.reshape(12, -1), {}, None, "image_shape"),
        (IMAGES, {"motion": "wobbly"}, None, "motion must be"),
        (IMAGES, {"objective": "mi"}, None, "objective must be"),
        (IMAGES, {"interpolation": "sinc"}, None, "interpolation must be"),
        (IMAGES > 0.5, {"fill": None}, None, "fill must be"),
        (DIGITS[:5], {"fill": -1}, None, "cannot be filled"),
        (IMAGES, {}, np.ones((5, 5)), "its mask has shape"),
        (IMAGES, {}, np.ones((5, 64, 64)), "one for each"),
    ],
)
def test_bad_input_is_named(images, parameters, mask, message):
    with pytest.raises(InputError, match=message):
        Congealer(**parameters).fit_transform(images, mask=mask)


class OnShortRows(Congealer):
    """The checks give rows of a few numbers, too few for an image; this draws each as one."""

    def fit(self, images, y=None):
        return super().fit(self._drawn(images))

    def transform(self, images):
        return super().transform(self._drawn(images))[:, 4]

    def fit_transform(self, images, y=None):
        return self.fit(images).transform(images)

    @staticmethod
    def _drawn(rows):
        rows = check_array(rows)
        return rows.repeat(4, axis=1)[:, None] * np.hanning(8).astype("f4")[:, None]


@parametrize_with_checks(
    [OnShortRows(n_jobs=1)],
    expected_failed_checks=lambda _: dict.fromkeys(
        ["check_n_features_in", "check_n_features_in_after_fitting", "check_transformer_general"],
        "Images may be of any size, so there is no fixed number of features.",
    ),
)
def test_scikit_learn_contract(estimator, check):
    check(estimator)
