"""The sample behind `congeal demo`: the first 2,000 digits of the MNIST training set.

MNIST was made and labelled by Yann LeCun, Corinna Cortes and Christopher Burges, from NIST forms.
"""

from importlib.resources import files

import numpy as np

from congeal.arrays import Array


def load_digits() -> tuple[Array, Array]:
    """Images, uint8 (2000, 28, 28) with light ink, and their labels, (2000,) from 0 to 9."""
    with (files(__name__) / "mnist-2000.npz").open("rb") as file, np.load(file) as arrays:
        return arrays["images"], arrays["labels"]
