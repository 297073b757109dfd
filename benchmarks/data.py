"""Public data sets, read from `../shared/data` or the folder named by CONGEAL_DATA."""

import io
import os
import zipfile
from functools import cache
from pathlib import Path

import numpy as np
from PIL import Image

from congeal.arrays import Array
from congeal.images.array_files import read_idx

DATA = Path(os.environ.get("CONGEAL_DATA", Path(__file__).parents[2] / "shared" / "data"))


@cache
def mnist(split: str) -> tuple[Array, Array]:
    """Images and labels of the "train" or "test" split."""
    prefix = DATA / "mnist" / {"train": "train", "test": "t10k"}[split]
    images = read_idx(Path(f"{prefix}-images-idx3-ubyte.gz"))
    return images, read_idx(Path(f"{prefix}-labels-idx1-ubyte.gz"))


@cache
def usps(split: str) -> tuple[Array, Array]:
    """Images and labels of the "train" or "test" split."""
    with np.load(DATA / "usps" / "usps.npz") as arrays:
        return arrays[f"{split}_images"], arrays[f"{split}_labels"]


@cache
def omniglot(split: str) -> dict[str, Array]:
    """The arrays of the "background" or "evaluation" alphabets."""
    with np.load(DATA / "omniglot" / f"{split}.npz") as arrays:
        return dict(arrays)


@cache
def omniglot_runs() -> list[tuple[Array, Array, Array]]:
    """For each of the 20 runs: the examples, the queries, and the example each query matches."""
    runs = []
    with zipfile.ZipFile(DATA / "omniglot" / "all_runs.zip") as archive:

        def stack(names: list[str]) -> Array:
            pictures = (Image.open(io.BytesIO(archive.read(name))) for name in names)
            return np.stack([np.asarray(picture.convert("L")) for picture in pictures])

        for run in range(1, 21):
            names = archive.read(f"run{run:02}/class_labels.txt").decode().split()
            queries, matches = names[::2], names[1::2]
            examples = sorted(matches)
            runs.append((stack(examples), stack(queries), np.searchsorted(examples, matches)))
    return runs
