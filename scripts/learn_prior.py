"""Learn the default prior on transforms by congealing Omniglot's background characters.

Run from the repository's root: python -m scripts.learn_prior
"""

import numpy as np

from benchmarks.data import omniglot
from congeal import Congealer, TransformDensity
from congeal.arrays import Array
from congeal.files.output import replacing
from congeal.geometry.default_prior import PATH
from congeal.operators import normalise
from congeal.parallel import map_in_order


def learn(images: Array, characters: Array) -> TransformDensity:
    """Congeal each character's drawings in the standard frame, and pool their warps."""
    glyphs = normalise(images).images

    def congealed(character: int) -> Congealer:
        return Congealer("elastic", objective="least_squares", n_jobs=1).fit(
            glyphs[characters == character]
        )

    return TransformDensity().fit(list(map_in_order(congealed, np.unique(characters))))


if __name__ == "__main__":
    data = omniglot("background")
    density = learn(data["images"], data["character"])
    with replacing(PATH) as temporary:
        np.savez_compressed(
            temporary,
            centres=density.kernels_.centres.astype(np.float32),
            bandwidth=density.bandwidth_,
            covariance=density.warp_prior_.covariance,
        )
    print(f"Wrote {PATH}; bandwidths {density.bandwidth_.round(3)}")
