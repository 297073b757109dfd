"""Do the learned features still help on scripts, fonts and damage that training never showed?

Fonts are looked for in the folders listed in CONGEAL_FONTS, by default /usr/share/fonts.
"""

import os
from itertools import permutations
from pathlib import Path

import cv2
import numpy as np

from benchmarks import data
from benchmarks.measure import percent, show
from congeal import Recognizer
from scripts.font_glyphs import ALPHABETS, VALIDATION_ALPHABETS, font_files, glyphs_of

FONT_FOLDERS = [
    Path(name) for name in os.environ.get("CONGEAL_FONTS", "/usr/share/fonts").split(os.pathsep)
]


def disc(diameter):
    return cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (diameter, diameter))


def shrunk(image, side):
    return cv2.resize(image, (side, side), interpolation=cv2.INTER_AREA)


def jpeg(image, quality):
    return cv2.imdecode(cv2.imencode(".jpg", image, [cv2.IMWRITE_JPEG_QUALITY, quality])[1], 0)


def bold(image):
    return cv2.dilate(image, disc(4))


def striped(image, rng):
    return image * ((np.arange(len(image)) + rng.integers(12)) % 12 > 2)[:, None]


def speckled(image, rng):
    return np.where(rng.random(image.shape) < 0.01, 255 - image, image)


# Each takes a 105 x 105 image. None uses the code that damages the training data.
DAMAGE = {
    "clean": lambda image, rng: image,
    "marker pen": lambda image, rng: cv2.dilate(image, disc(7)),
    "broad nib": lambda image, rng: cv2.dilate(image, np.eye(7, dtype=np.uint8)),
    "hollow strokes": lambda image, rng: cv2.dilate(image, disc(9)) - cv2.dilate(image, disc(4)),
    "16 pixels": lambda image, rng: shrunk(image, 16),
    "blur": lambda image, rng: cv2.GaussianBlur(image, (0, 0), 3),
    "motion blur": lambda image, rng: cv2.blur(image, (11, 1)),
    "noise": lambda image, rng: shrunk(bold(image), 40) + rng.normal(0, 50, (40, 40)),
    "salt and pepper": speckled,
    "JPEG": lambda image, rng: jpeg(shrunk(bold(image), 32), 12),
    "missing scan lines": lambda image, rng: striped(image, rng).astype(np.uint8),
    "dither": lambda image, rng: cv2.blur(bold(image), (5, 5)) > rng.uniform(0, 400, image.shape),
}


def compare(name, episodes):
    """Show the error of both kinds of features on (examples, queries) listed class by class."""
    errors = {"learned": [], "orientation": []}
    for examples, queries in episodes:
        classes = np.arange(len(examples))
        for features, record in errors.items():
            model = Recognizer(features=features, n_jobs=1).fit(examples, classes)
            record.append(np.mean(model.predict(queries) != np.resize(classes, len(queries))))
    if errors["learned"]:
        show(name, *map(percent, errors.values()))


def handwriting(damage, rng):
    """For each validation alphabet, four times: a clean example, and three damaged hands."""
    background = data.omniglot("background")
    for alphabet in VALIDATION_ALPHABETS * 4:
        images = background["images"][background["alphabet"] == alphabet].reshape(-1, 20, 105, 105)
        chosen = images[rng.permutation(len(images))[:20]].swapaxes(0, 1)[rng.permutation(20)[:4]]
        yield chosen[0], [damage(image, rng) for image in np.concatenate(chosen[1:])]


def framed(image):
    scale = 66 / max(image.shape)
    small = cv2.resize(image, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
    return np.pad(small, [((105 - side) // 2, (106 - side) // 2) for side in small.shape])


def typefaces(paths, characters, rng, most=24):
    """Examples in one font and queries in another, for random pairs of those that have them all."""
    fonts = [[framed(image) for _, image in glyphs_of(path, characters)] for path in paths]
    pairs = list(permutations([font for font in fonts if len(font) == len(characters)], 2))
    return [pairs[index] for index in rng.permutation(len(pairs))[:most]]


def damage_table():
    show("error, one clean example", "learned", "orientation")
    for name, damage in DAMAGE.items():
        compare(f"validation alphabets, {name}", handwriting(damage, np.random.default_rng(0)))


def fonts_table():
    rng, unseen = np.random.default_rng(0), font_files(FONT_FOLDERS, held_out=True)
    show("error, examples in another font", "learned", "orientation")
    for name in ("Latin", "Latin capitals"):
        compare(f"{name}, fonts kept out", typefaces(unseen, ALPHABETS[name][:26], rng))
    everything = sorted(path for folder in FONT_FOLDERS for path in folder.rglob("*.[ot]tf"))
    for name, first, count in (("Georgian", 0x10D0, 33), ("Telugu", 0xC15, 20)):
        letters = "".join(map(chr, range(first, first + count)))
        compare(f"{name}, a script kept out", typefaces(everything, letters, rng))
    # Animals, food and vehicles: solid and outline pictures outside the ranges trained on.
    pictures = "".join(map(chr, [*range(0x1F400, 0x1F440), *range(0x1F680, 0x1F6A0)]))
    for path in (path for path in everything if path.name.startswith("Symbola")):
        icons = [framed(image) for _, image in glyphs_of(path, pictures)]
        for name in ("marker pen", "blur", "JPEG", "16 pixels"):
            parts = (icons[start : start + 16] for start in range(0, len(icons), 16))
            compare(f"icons, {name}", ((p, [DAMAGE[name](i, rng) for i in p]) for p in parts))
