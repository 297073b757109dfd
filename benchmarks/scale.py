"""`label` on up to a million glyphs: time, memory, and what approximate neighbours cost."""

import tempfile
from pathlib import Path

import cv2
import numpy as np

from benchmarks import data
from benchmarks.measure import in_own_process, peak_gigabytes, percent, seconds, show
from congeal import Recognizer
from congeal.arrays import Array
from congeal.recognition import graph


def many_digits(count: int) -> tuple[Array, Array]:
    """MNIST's training digits in turn, each time with a new turn, stretch, shear and shift."""
    rng, (images, labels) = np.random.default_rng(0), data.mnist("train")
    linear = np.eye(2) + rng.normal(0, 0.08, (count, 2, 2))
    shift = 13.5 - linear @ [13.5, 13.5] + rng.normal(0, 1, (count, 2))
    moved = np.empty((count, 28, 28), np.uint8)
    for index, matrix in enumerate(np.dstack([linear, shift])):
        cv2.warpAffine(images[index % len(images)], matrix, (28, 28), moved[index])
    return moved, np.resize(labels, count)


def _label(path: Path, name: str, exact: bool = False) -> None:
    images, labels = data.mnist("test")
    first = np.unique(labels, return_index=True)[1]
    model, results = Recognizer().fit(images[first], labels[first]), []
    model.label(images[:2000])
    if exact:
        graph.EXACT_UP_TO = graph.MOST_HUBS
    digits = np.load(path)
    took = seconds(lambda: results.append(model.label(digits)), 1, warm_up=False)
    right = results[0].label == np.resize(data.mnist("train")[1], len(digits))
    show(name, percent(right), f"{took:.1f} s", f"{peak_gigabytes():.2f} GB")


def _save(path: Path, count: int) -> None:
    np.save(path, many_digits(count)[0])


def _run(count: int, *variants: tuple[str, bool]) -> None:
    with tempfile.TemporaryDirectory() as folder:
        in_own_process(_save, path := Path(folder, "digits.npy"), count)
        for name, exact in variants:
            in_own_process(_label, path, f"{count:,} glyphs{name}", exact)


def hundred_thousand() -> None:
    _run(100_000, ("", False), (", exact neighbours", True))


def million() -> None:
    _run(1_000_000, ("", False))


CASES = {case.__name__: case for case in (hundred_thousand, million)}
