"""Portable float maps, the format in which stereo benchmarks exchange disparity."""

from pathlib import Path

import numpy as np
from PIL import Image

from congeal.arrays import Array
from congeal.files.output import replacing


def write_pfm(path: Path, values: Array) -> None:
    """Replace a one-channel PFM file. NaN is written as infinity, Middlebury's mark for unknown."""
    picture = Image.fromarray(np.where(np.isnan(values), np.inf, values).astype(np.float32))
    with replacing(path) as temporary:
        picture.save(temporary, "PPM")
