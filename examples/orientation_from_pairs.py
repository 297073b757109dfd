"""Can an orientation detector be learned from nothing but pairs of noisy edges?

The two edges of a pair have the same orientation, and nothing else in common. CCA on the products
of their pixels finds operators of angular order 2, 4, 6 and 8, each made of even and odd filters,
like the complex cells of the visual cortex. The angles are used only afterwards, to give units.
"""

import sys
from pathlib import Path

import numpy as np
from matplotlib.cbook import get_sample_data

import congeal
from congeal import plot
from congeal.images import to_grey
from congeal.operators.patterns import orientation_pairs
from congeal.operators.tuning import angular_orders, position_variation

pairs, fresh = orientation_pairs(snr=12), orientation_pairs(snr=12, random_state=1)
operators = congeal.PairOperators(n_components=20).fit(pairs.a, pairs.b)
correlations = operators.correlate(fresh.a, fresh.b)
print("Correlations on fresh pairs:", correlations[:8].round(3))
print("Angular orders:", angular_orders(operators)[:8])
print(f"Variation with the edge's position: {position_variation(operators):.1%}")

# A public-domain photograph by the US Navy, which comes with matplotlib.
photograph = to_grey(congeal.read_image(get_sample_data("grace_hopper.jpg", asfileobj=False)))
angle, strength = operators.calibrate(pairs.a, pairs.value, np.pi).measure_image(photograph)

figures = {
    "correlations": plot.operator_correlations(operators, correlations),
    "fourier": plot.fourier_responses(operators),
    "quadrature": plot.quadrature_spectra(operators),
    "photograph": plot.property_map(photograph, np.degrees(angle), strength, period=180),
}
folder = Path(sys.argv[1] if len(sys.argv) > 1 else "docs/gallery")
folder.mkdir(parents=True, exist_ok=True)
for name, figure in figures.items():
    figure.savefig(folder / f"operators_{name}.png", dpi=70)
