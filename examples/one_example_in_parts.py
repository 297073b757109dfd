"""What does each part of the recogniser add, with one example of each digit?

Miller (The Geometry of the Manifold of an Image Class and Its Application to Classification)
carried a test image to each class, and scored the transform under a shared density, in about a
minute a character. Each row here adds one part, on 50 draws from the embedded MNIST digits.
"""

import time

import numpy as np

from congeal import Recognizer
from congeal.geometry.warp_prior import WarpPrior
from congeal.sample import load_digits

NO_DENSITY = WarpPrior(1000 * WarpPrior.by_hand().covariance)
STEPS = {
    "pixels": {"features": "pixels", "motion": "none"},
    "tangent distance": {"features": "pixels", "motion": "tangent", "prior": NO_DENSITY},
    "affine alignment": {"features": "pixels", "motion": "affine", "prior": NO_DENSITY},
    "the density learned on letters": {"features": "pixels", "motion": "affine"},
    "elastic alignment": {"features": "pixels"},
    "orientation features": {"features": "orientation"},
    "the learned network": {},
}

images, digits = load_digits()
rng = np.random.default_rng(0)
orders = [rng.permutation(len(digits)) for _ in range(50)]
draws = [(order[np.unique(digits[order], return_index=True)[1]], order[-400:]) for order in orders]

print("| With | Accuracy | Time a digit |\n|---|---|---|")
for name, parameters in STEPS.items():
    model = Recognizer(n_jobs=1, **parameters)
    model.fit(images[:20], digits[:20]).predict(images[:200])  # Load the kernels.
    start = time.perf_counter()
    right = [model.fit(images[a], digits[a]).score(images[b], digits[b]) for a, b in draws]
    each = (time.perf_counter() - start) / (400 * len(draws))
    error = 100 * np.std(right) / np.sqrt(len(right) - 1)
    print(f"| {name} | {np.mean(right):.1%} ± {error:.1f} | {1e6 * each:.0f} µs |")
