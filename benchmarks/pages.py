"""Cutting, reading and searching pages."""

import tempfile
import time
from functools import partial
from pathlib import Path
from typing import Any
from urllib.parse import quote

import numpy as np
from PIL import Image
from scipy.spatial import KDTree

import congeal
from benchmarks.data import DATA
from benchmarks.measure import congeal_command, percent, seconds, show
from benchmarks.pages_drawings import FAMILIES, best_f1, centres, drawing, f1_score, sweep
from benchmarks.pages_text import FONTS, UNSEEN_FONTS, edit_distance, prose, render, specimen
from congeal.pages import read

# Examples as part of `segment`'s result, as its bare images, and as tight crops of the raw page.
ROUTES = ("placed", "loose", "tight")
# The peer's settings: how much the page is reduced, and how many angles and scales are tried.
SWEEPS = ((4, 24, 3), (3, 36, 5), (2, 36, 5), (2, 72, 7))
REACH = 14  # A hit is right within half a symbol's radius of its centre.


def examples_of(font: Path, route: str, seed: int = 0, **options: Any) -> tuple[Any, list[str]]:
    """One example of each character, from a page of their own that is skewed the other way."""
    page = render(specimen(np.random.default_rng(seed)), font, skew=-2, seed=seed + 1000, **options)
    if route == "tight":
        return [page.crop(index) for index in range(len(page.boxes))], page.characters
    glyphs = congeal.segment(page.image)
    found, planted = (boxes[:, :2] + boxes[:, 2:] / 2 for boxes in (glyphs.boxes, page.boxes))
    chosen = glyphs[KDTree(found).query(planted)[1]]
    return (chosen if route == "placed" else chosen.images), page.characters


def save_examples(folder: Path, images: list, labels: list[str]) -> None:
    """An EXAMPLES folder of plain PNG files."""
    for number, (image, label) in enumerate(zip(images, labels, strict=True)):
        subfolder = folder / quote(label, safe=",;!'()=").replace(".", "%2E")
        subfolder.mkdir(parents=True)
        Image.fromarray(image).save(subfolder / f"{number}.png")


def digits() -> None:
    page = congeal.read_image(DATA / "pages" / "opencv_digits.png")
    glyphs = congeal.segment(page)
    show("glyphs found, of 5,000", len(glyphs))
    truth = (glyphs.boxes[:, 1] + glyphs.boxes[:, 3] // 2) // 100
    rng, shares = np.random.default_rng(0), []
    for _ in range(10):
        chosen = [rng.choice(np.flatnonzero(truth == digit)) for digit in range(10)]
        model = congeal.Recognizer().fit([glyphs.images[i] for i in chosen], range(10))
        shares.append(np.mean(model.label(glyphs).label == truth))
    show("right from ten random labels, 10 draws", percent(shares), f"worst {min(shares):.2%}")
    reading = read(page, model)
    right = reading.label == reading.glyphs.line // 5
    show("read, with the last of those draws", f"{right.mean():.2%}", f"{len(reading)} glyphs")


def fonts(faces: list[Path] = FONTS, size: int = 40) -> None:
    show(f"character error at {size} pixels to the em", *ROUTES)
    errors = np.empty((len(faces), len(ROUTES)))
    for number, font in enumerate(faces):
        seed, options = 900 + number, {"size": size, "blur": 0.9 * min(1, size / 40)}
        page = render(prose(np.random.default_rng(seed), 20), font, seed=seed, **options)
        for column, route in enumerate(ROUTES):
            model = congeal.Recognizer().fit(*examples_of(font, route, seed, **options))
            text = read(page.image, model).text.strip()
            errors[number, column] = edit_distance(text, page.text) / len(page.text)
        show(font.stem, *(f"{error:.2%}" for error in errors[number]))
    show("mean", *map(percent, errors.T))


def read_speed() -> None:
    font = FONTS[5]
    examples = examples_of(font, "loose")
    model = congeal.Recognizer().fit(*examples)
    for lines, columns in ((12, 56), (46, 110), (66, 155)):
        image = render(prose(np.random.default_rng(0), lines, columns), font).image
        cutting = seconds(partial(congeal.segment, image), 2)
        reading = seconds(partial(read, image, model), 2)
        size = f"{image.size / 1e6:.1f} MP, {len(congeal.segment(image)):,} glyphs"
        show(size, f"segment {cutting:.2f} s", f"read {reading:.2f} s")
        if 3e6 < image.size < 1e7:
            with tempfile.TemporaryDirectory() as name:
                folder = Path(name)
                save_examples(folder / "examples", *examples)
                Image.fromarray(image).save(folder / "page.png")
                arguments = "read", folder / "examples", folder / "page.png", "-o", folder / "out"
                show(
                    "  the command, with start-up",
                    f"{seconds(partial(congeal_command, *arguments), 1):.2f} s",
                )


def find() -> None:
    show("F1, 200 symbols and 200 look-alikes", "one example", "and look-alikes")
    for name, shapes in FAMILIES.items():
        plan = drawing(shapes, seed=21)
        scores = []
        for examples in (plan.examples[:1], plan.examples):
            hits = congeal.find(plan.image, examples, rotate=True)
            found = centres(hits, examples[0])[hits.example == 0]
            scores.append(f"{f1_score(found, plan.centre[plan.kind == 0], REACH):.3f}")
        show(name, *scores)


def find_speed() -> None:
    name = "pump"
    plan = drawing(FAMILIES[name], seed=21)
    truth, example = plan.centre[plan.kind == 0], plan.examples[0]
    search = partial(congeal.find, plan.image, example, rotate=True)
    score = f1_score(centres(search(), example), truth, REACH)
    show(f"congeal.find, {name}", f"F1 {score:.3f}", f"{seconds(search):.2f} s")
    for setting in SWEEPS:
        start = time.perf_counter()
        found = sweep(plan.image, example, *setting)
        taken = time.perf_counter() - start
        title = "matchTemplate at 1/{}, {} angles, {} scales".format(*setting)
        show(title, f"F1 {best_f1(found, truth, REACH):.3f}", f"{taken:.2f} s")


CASES = {
    "digits": digits,
    "fonts": fonts,
    "unseen-fonts": partial(fonts, UNSEEN_FONTS),
    "small-fonts": partial(fonts, size=24),
    "read-speed": read_speed,
    "find": find,
    "find-speed": find_speed,
}
