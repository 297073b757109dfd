"""Why is this digit a 2? The warp and the costs behind the answer and its runner-up."""

import sys
from pathlib import Path

import numpy as np

import congeal
from congeal.sample import load_digits

folder = Path(sys.argv[1] if len(sys.argv) > 1 else "docs/gallery")
folder.mkdir(parents=True, exist_ok=True)

images, digits = load_digits()
first = np.unique(digits, return_index=True)[1]
model = congeal.Recognizer().fit(images[first], digits[first])
why = model.explain(images[digits == 2][2])
congeal.plot.explanation(why).savefig(folder / "explanation.png", dpi=90)
