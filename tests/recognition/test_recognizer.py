import io

import cv2
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image
from sklearn.model_selection import cross_val_score
from sklearn.utils.estimator_checks import parametrize_with_checks

import congeal
from benchmarks import data
from congeal import Affine, InputError, Recognizer, TransformDensity
from congeal.sample import load_digits
from tests.glyphs import LETTERS, letter, letters, tight

DIGITS, TRUTH = load_digits()
FIRST = np.unique(TRUTH, return_index=True)[1]
RNG = np.random.default_rng(0)


@pytest.fixture(scope="module", params=["learned", "orientation"])
def model(request):
    return Recognizer(features=request.param).fit(letters(), LETTERS)


def shaded(image):
    return image * np.linspace(0.45, 1, image.shape[1]) * np.linspace(1, 0.8, len(image))[:, None]


CHANGES = {
    "light on dark": lambda image: 255 - image,
    "a third the size": lambda image: cv2.resize(image, (22, 22), interpolation=cv2.INTER_AREA),
    "fifteen times the size": lambda image: cv2.resize(image, (960, 960)),
    "a wide margin": lambda image: np.pad(image, ((5, 150), (90, 0)), mode="edge"),
    "touching the frame": tight,
    "touching the frame, light on dark": lambda image: 255 - tight(image),
    "shaded paper": shaded,
    "faint and noisy": lambda image: 150 + 0.2 * shaded(image) + RNG.normal(0, 3, image.shape),
    "bold": lambda image: cv2.erode(image, np.ones((3, 3))),
    "colour": lambda image: np.dstack([image, image // 2 + 60, image | 200]),
    "a Pillow image": Image.fromarray,
}


@pytest.mark.parametrize("change", CHANGES)
def test_the_answers_survive(model, change):
    assert model.predict([CHANGES[change](image) for image in letters()]).tolist() == LETTERS


@pytest.mark.parametrize("angle", [-20, 20])
def test_pose_and_extra_ink_tell_look_alikes_apart(model, angle):
    """6 and 9, b and d, O and Q, E and F are all among the letters."""
    assert model.predict(letters(size=34, angle=angle)).tolist() == LETTERS


def test_turning_and_mirroring_are_opt_in():
    examples, labels = letters("FGRJ4"), list("FGRJ4")
    turned, mirrored = letters("FGRJ4", angle=130), examples[:, :, ::-1]
    for queries, option in ((turned, "rotate"), (mirrored, "mirror")):
        free = Recognizer(**{option: True}).fit(examples, labels).match(queries)
        assert free.label.tolist() == labels
        assert (Recognizer().fit(examples, labels).match(queries).cost > 3 * free.cost).all()


def test_a_prior_learned_from_every_angle_allows_them_and_the_default_does_not():
    labels = list("FGRJ6")
    spun = TransformDensity().fit(Affine.from_parts(rotation=np.linspace(-np.pi, np.pi, 200)))
    free = Recognizer(prior=spun).fit(letters(labels), labels)
    assert free.predict(letters(labels, angle=170)).tolist() == labels
    upright = Recognizer(prior=TransformDensity.default()).fit(letters("69"), list("69"))
    assert upright.predict(letters("69", angle=180)).tolist() == ["9", "6"]


@pytest.mark.parametrize(
    ("parameters", "floor"),
    [
        ({}, 0.88),
        ({"features": "orientation"}, 0.82),
        ({"features": "pixels"}, 0.65),
        ({"features": lambda glyphs: glyphs[:, ::2, ::2]}, 0.65),
        ({"motion": "affine"}, 0.85),
        ({"motion": "tangent"}, 0.85),
        ({"motion": "none"}, 0.85),
        ({"features": "orientation", "motion": "affine", "style": "canonical"}, 0.7),
    ],
)
def test_one_example_of_each_digit_is_enough(parameters, floor):
    model = Recognizer(**parameters).fit(DIGITS[FIRST], TRUTH[FIRST])
    assert model.score(DIGITS[-400:], TRUTH[-400:]) > floor


@pytest.mark.parametrize(("style", "floor"), [("examples", 0.98), ("canonical", 0.96)])
def test_many_examples_do_better(style, floor):
    model = Recognizer(style=style).fit(DIGITS[:600], TRUTH[:600])
    assert model.score(DIGITS[-400:], TRUTH[-400:]) >= floor


def test_a_thousand_classes(shared_data):
    images = data.omniglot("background")["images"]
    model = Recognizer().fit(images[::20], np.arange(964))
    assert model.score(images[1::100], np.arange(0, 964, 5)) > 0.6


def test_adding_examples_equals_fitting_them_all():
    whole = Recognizer().fit(DIGITS[:60], TRUTH[:60])
    grown = Recognizer().fit(DIGITS[:4], TRUTH[:4]).partial_fit(DIGITS[4:60], TRUTH[4:60])
    assert_allclose(grown.predict_proba(DIGITS[-50:]), whole.predict_proba(DIGITS[-50:]), atol=1e-4)


def test_an_answer_depends_on_neither_the_other_images_nor_the_threads():
    model = Recognizer(n_jobs=1).fit(DIGITS[FIRST], TRUTH[FIRST])
    together = model.predict_proba(DIGITS[:300])
    assert_allclose(together.sum(axis=1), 1)
    assert_array_equal(together.argmax(axis=1), model.predict(DIGITS[:300]))
    assert_allclose(model.predict_proba(DIGITS[17:18]), together[17:18], atol=1e-3)
    assert_array_equal(model.set_params(n_jobs=3).predict_proba(DIGITS[:300]), together)


def test_explain_gives_both_costs_and_a_picture(model):
    same, leaning = model.explain(letter("R")), model.explain(letter("R", angle=8))
    assert (leaning.label, leaning.example) == ("R", LETTERS.index("R"))
    assert same.cost < 0.01 < leaning.runner_up.cost - leaning.cost
    assert leaning.score < leaning.runner_up.score
    assert leaning.transform_cost > same.transform_cost
    before, after = (
        np.abs(x - leaning.example_image).mean() for x in (leaning.image, leaning.aligned)
    )
    assert after < 0.7 * before
    figure = congeal.plot.explanation(leaning)
    figure.savefig(io.BytesIO())
    assert f"{leaning.style_cost:.3f}" in figure.subfigs[0].get_suptitle()


def test_labels_keep_their_type():
    for labels in (["007", "NA"], [-1, 5], [True, False], pd.Series(["a", "A"], dtype="category")):
        assert Recognizer().fit(letters("AB"), labels).predict(letters("AB")).tolist() == list(
            labels
        )


def test_blank_images_and_empty_input_get_no_class(model):
    assert model.predict([np.zeros((9, 9)), letter("A")]).tolist() == ["", "A"]
    assert model.predict([]).shape == model.label([]).label.shape == (0,)


@pytest.mark.parametrize(
    ("images", "labels", "parameters", "message"),
    [
        ([letter("A"), np.full((9, 9), 7)], ["A", "B"], {}, "#1 of 'B': it is blank"),
        (letters("AB"), ["A"], {}, "2 examples and 1 labels"),
        (letters("AB"), np.array(["A", None]), {}, "none missing"),
        (letter("A"), ["A"], {}, r"pass one image as \[image\]"),
        (letters("AB"), ["A", "B"], {"motion": "wobble"}, "motion must be one of"),
        (letters("AB"), ["A", "B"], {"features": 3}, "features must be"),
        (letters("AB"), ["A", "B"], {"prior": "flat"}, "prior must be"),
    ],
)
def test_bad_input_is_named(images, labels, parameters, message):
    with pytest.raises(InputError, match=message):
        Recognizer(**parameters).fit(images, labels)


def test_flattened_images_work_in_model_selection():
    model, rows = Recognizer(image_shape=(28, 28)), DIGITS[:200].reshape(200, -1)
    assert cross_val_score(model, rows, TRUTH[:200], cv=2).mean() > 0.93


@parametrize_with_checks(
    [Recognizer(features="orientation", image_shape=(1, -1))],
    expected_failed_checks=lambda _: {
        "check_estimators_dtypes": "a row of equal values is a blank example, which is refused",
        "check_classifier_data_not_an_array": "it has such a row too",
        "check_fit2d_1feature": "an image of one pixel is blank",
        "check_methods_subset_invariance": "float32 products round by batch size, at 1e-6",
    },
)
def test_scikit_learn_contract(estimator, check):
    check(estimator)
