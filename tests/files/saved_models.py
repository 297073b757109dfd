"""One small model of each kind that can be saved, and an output by which to know it again.

`python -m tests.files.saved_models FOLDER` records them when a format version is released. A
released folder is never written again, and its inputs here never change.
"""

import sys
from pathlib import Path

import numpy as np

import congeal
from congeal.sample import load_digits

DIGITS, TRUTH = load_digits()
TWOS = DIGITS[TRUTH == 2]
TABLE = DIGITS[:200, 10:18:2, 10:18:2].reshape(200, -1) / 255
PATCHES = DIGITS[:600, 12:15, 12:15] / 255, DIGITS[:600, 13:16, 12:15] / 255
TURNS = congeal.Affine.from_parts(rotation=np.linspace(-0.4, 0.4, 30))
CLEAR = [1, 3, 2, 5]  # A 0, a 1, a 4 and a 2, which no later recogniser should mistake.

KINDS = {
    "recognizer": (
        lambda: congeal.Recognizer().fit(DIGITS[CLEAR], TRUTH[CLEAR]),
        lambda model: model.predict(np.roll(DIGITS[CLEAR], 1, axis=2)),
    ),
    "congealer": (
        lambda: congeal.Congealer().fit(TWOS[:12]),
        lambda model: np.append(model.transforms_.matrix, model.transform(TWOS[:1]).mean() // 4),
    ),
    "density": (
        lambda: congeal.TransformDensity(0.1).fit(TURNS),
        lambda model: model.score_samples(TURNS),
    ),
    "moments": (lambda: congeal.Moments().fit(TABLE), lambda model: model.covariance_),
    "pca": (lambda: congeal.PCA(3).fit(TABLE), lambda model: model.transform(TABLE[:5])),
    "cca": (
        lambda: congeal.CCA(2).fit(TABLE[:, :8], TABLE[:, 8:]),
        lambda model: model.transform(TABLE[:5, :8]),
    ),
    "subspace": (
        lambda: congeal.SubspaceClassifier(4).fit(TABLE, TRUTH[:200] % 2),
        lambda model: model.predict_proba(TABLE[:5]),
    ),
    "operators": (
        lambda: congeal.PairOperators("identity", n_components=2).fit(*PATCHES),
        lambda model: model.apply(DIGITS[0]),
    ),
}

if __name__ == "__main__":
    folder = Path(sys.argv[1])
    folder.mkdir()
    for kind, (fit, _) in KINDS.items():
        congeal.save(fit(), folder / f"{kind}.congeal")
    outputs = {
        kind: use(congeal.load(folder / f"{kind}.congeal")) for kind, (_, use) in KINDS.items()
    }
    np.savez(folder / "outputs.npz", **outputs)
