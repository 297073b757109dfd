"""Fit the coefficients behind `Labelling.confidence` and `.status`.

Run `python -m scripts.fit_confidence` after any change to the features or the scoring. It labels
collections of many sizes, closed and open, drawn from the MNIST and USPS training sets, from
Omniglot background alphabets that the network never saw, and from rendered print.
"""

import json
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import matplotlib
import numpy as np
from PIL import Image, ImageDraw, ImageFilter, ImageFont
from sklearn.linear_model import LogisticRegression

import congeal.recognition
from benchmarks import data, draws
from congeal import Recognizer
from congeal.parallel import map_in_order
from scripts.font_glyphs import VALIDATION_ALPHABETS

LETTERS = np.array(list("abdefghkmnqrtyABDEFGHKLMNPQRTUZ&%?"))
FONTS = ("DejaVuSans", "DejaVuSerif", "DejaVuSansMono-Bold", "STIXGeneral", "cmr10", "cmtt10")


def printed(rng: np.random.Generator, copies: int, taught: float) -> draws.Draw:
    """Letters of one font, each copy with its own size, turn, blur and noise."""
    font = Path(matplotlib.get_data_path(), "fonts", "ttf", f"{rng.choice(FONTS)}.ttf")
    wear = rng.uniform(0.2, 1)

    def draw(letter: str) -> np.ndarray:
        page = Image.new("L", (96, 96), 255)
        face = ImageFont.truetype(font, 56 + int(rng.integers(6)))
        ImageDraw.Draw(page).text((48, 48), letter, 0, face, "mm")
        page = page.rotate(rng.normal(0, 3 * wear), Image.Resampling.BILINEAR, fillcolor=255)
        page = page.filter(ImageFilter.GaussianBlur(rng.uniform(0, 2 * wear))).reduce(2)
        return np.asarray(page) + rng.normal(0, 20 * wear, (48, 48))

    present = rng.permutation(LETTERS)[: rng.integers(5, 25)]
    labels = present[: round(taught * len(present))]
    truth = np.repeat(present, rng.integers(1, copies + 1, len(present)))
    return draws.Draw(np.array([*map(draw, labels)]), labels, np.array([*map(draw, truth)]), truth)


def cases(rng: np.random.Generator) -> Iterator[tuple[str, draws.Draw]]:
    """Named collections, many of them with symbols that have no example."""
    omniglot = data.omniglot("background")
    plan = [("tiny", [1] * 10, 18), ("90", draws.skewed_sizes(40), 18)]
    plan += [("1100", draws.skewed_sizes(500), 6), ("2000", [200] * 10, 6)]
    for name, (images, labels) in (("mnist", data.mnist("train")), ("usps", data.usps("train"))):
        pool, rest = (images[:2000], labels[:2000]), (images[2000:], labels[2000:])
        for size, sizes, repeats in plan + [("10000", [1000] * 10, 9)] * (name == "mnist"):
            for repeat in range(repeats):
                is_open = repeat % 3 == 1
                draw = draws.digits(rng, pool, rest, 1, sizes, 7 if is_open else 10)
                yield f"{name} {size}{' open' * is_open}", draw
        for count in (3, 10, 60):
            for sizes, taught in (
                ([10] * 10, 10),
                ([10] * 10, 7),
                ([100] * 10, 10),
                ([40] * 10, 8),
            ):
                yield f"{name} {count}-shot", draws.digits(rng, pool, rest, count, sizes, taught)
        for taught in (1, 1, 2, 3):
            for sizes in ([3] * 10, [40] * 10):
                yield f"{name} {taught} taught", draws.digits(rng, pool, rest, 1, sizes, taught)
        for present in (1, 1, 1, 2, 2, 3):
            for size in (1, 20, 200):
                for taught in (10, 10, 6):
                    sizes = [size] * present + [0] * (10 - present)
                    draw = draws.digits(rng, pool, rest, 1, sizes, taught)
                    yield f"{name} {present} present{' open' * (taught < 10)}", draw
        for taught in (1, 2, 2, 3) * 2:
            draw = draws.digits(rng, pool, rest, 1, [rng.choice([3, 30, 150])] * 10, taught)
            yield f"{name} few, closed", draw.only(draw.taught)
    for alphabet in VALIDATION_ALPHABETS:
        for drawers in (1, 1, 4, 19):
            for taught in (1, 1, 0.7):
                draw = draws.characters(rng, omniglot, alphabet, 20, drawers, taught)
                yield f"omniglot {drawers}{' open' * (taught < 1)}", draw
    for copies in (1, 1, 6, 40) * 3:
        for taught in (1, 0.7):
            yield f"print {copies}{' open' * (taught < 1)}", printed(rng, copies, taught)
        few = printed(rng, copies, 0.2)
        yield f"print {copies}, few taught", few
        yield f"print {copies}, few, closed", few.only(few.taught)
        for taught in (1, 1, 0.5):
            one = printed(rng, 3 * copies, taught)
            yield f"print {copies}, one present", one.only(one.truth == one.truth[-1])


def observe(features: str, draw: draws.Draw) -> dict[str, np.ndarray]:
    """The cues for each answer, and what was true."""
    model = Recognizer(features=features, n_jobs=1).fit(draw.examples, draw.labels)
    decision = model.collect(draw.queries).decide(*np.empty((2, 0), int))
    answer = decision.candidates.classes[np.arange(len(decision.best)), decision.best]
    right = model.classes_[answer] == draw.truth
    return {"cues": decision.cues, "right": right, "taught": draw.taught}


def fit(observed: list[dict[str, np.ndarray]]) -> dict[str, list[float]]:
    """Both models. A large collection weighs more than a small one, but far less than its size.

    Users give an example of every symbol more often than these cases do, so those weigh more.
    """
    cues = np.concatenate([case["cues"] for case in observed]).astype(float)
    taught = [case["taught"] for case in observed]
    weights = np.concatenate(
        [np.full(len(one), (10 if one.all() else 4) / (len(one) + 20) ** 0.6) for one in taught]
    )
    models = {}
    for target in ("right", "taught"):
        truth = np.concatenate([case[target] for case in observed])
        model = LogisticRegression(C=10, fit_intercept=False, solver="newton-cholesky")
        models[target] = model.fit(cues, truth, weights).coef_[0].round(3).tolist()
    return models


if __name__ == "__main__":
    collections = [draw for _, draw in cases(np.random.default_rng(0))]
    coefficients = {
        features: fit(list(map_in_order(partial(observe, features), collections)))
        for features in ("learned", "orientation")
    }
    target = Path(congeal.recognition.__file__).with_name("confidence.json")
    target.write_text(json.dumps(coefficients, indent=1) + "\n")
