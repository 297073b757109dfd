"""What do the mean, the covariance and the principal components of handwritten digits look like?

After Schürmann's Pattern Classification: digits are normalised to 16 x 16, so each is a point in
256 dimensions, of which 40 are enough to redraw it.
"""

import sys
from pathlib import Path

import congeal
from congeal import plot
from congeal.operators.bounding_box import normalise_by_box
from congeal.sample import load_digits

images, labels = load_digits()
digits = normalise_by_box(images, size=16, shear=True)
pca = congeal.PCA().fit(digits)
twos = digits[labels == 2]
typical = twos[((twos - twos.mean(axis=0)) ** 2).sum(axis=(1, 2)).argmin()]

figures = {
    "class_means": plot.class_means(images, labels),
    "eigenimages": plot.eigenimages(pca),
    "reconstructions": plot.reconstructions(pca, typical),
    "covariance": plot.pixel_covariance(twos),
    "spectrum": plot.spectrum(pca),
}
folder = Path(sys.argv[1] if len(sys.argv) > 1 else "docs/gallery")
folder.mkdir(parents=True, exist_ok=True)
for name, figure in figures.items():
    figure.savefig(folder / f"digit_{name}.png", dpi=80)

classifier = congeal.SubspaceClassifier(40).fit(digits[:1500], labels[:1500])
print(
    f"40 of 256 components explain {pca.explained_variance_ratio_[:40].sum():.1%} of the variance."
)
print(
    f"A Gaussian a class there labels {classifier.score(digits[1500:], labels[1500:]):.1%} rightly."
)
