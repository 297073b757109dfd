"""How does the set of handwritten 2s divide into style and transform?

Figure 1 of Miller's "The Geometry of the Manifold of an Image Class and Its Application to
Classification", from real digits. Congealing carries each 2 to its canonical form. What still
differs is style, which runs across the picture. What it took out is transform, which runs down.
"""

import sys
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle

import congeal
from congeal.geometry.warping import warp_image
from congeal.sample import load_digits

images, labels = load_digits()
twos = images[labels == 2]
aligner = congeal.Congealer().fit(twos)
canonical = aligner.apply(twos)[aligner.converged_]

# Style: the best-fitting real 2 in each ninth of the first principal component.
ninths = np.array_split(congeal.PCA(1).fit_transform(canonical)[:, 0].argsort(), 9)
quality = aligner.quality_[aligner.converged_]
styles = [canonical[rows[quality[rows].argmax()]] for rows in ninths]

# Transform: the direction in which the warps, about the frame's centre, vary most.
centre = congeal.Affine.from_parts(shift=(13.5, 13.5))
tangents = (centre.inverse() @ aligner.transforms_[aligner.converged_] @ centre).log()
poses = congeal.PCA(1).fit(tangents * [1, 1, 0, 1, 1, 0])
deviations = np.linspace(-2.4, 2.4, 7)[:, None] * np.sqrt(poses.explained_variance_)
warps = centre @ congeal.Affine.exp(deviations * poses.components_) @ centre.inverse()
grid = [[warp_image(two, warp.inverse().matrix, (28, 28)) for two in styles] for warp in warps]

figure = Figure(figsize=(7, 4.9), layout="constrained")
axes = figure.subplots()
axes.imshow(np.block(grid), cmap="gray_r")
axes.add_patch(Rectangle((0, 3 * 28), 9 * 28 - 1, 27, fill=False, color="tab:red", linewidth=1.5))
axes.set(xticks=[], xlabel="Style (nine real 2s)", ylabel="Transform (standard deviations)")
axes.set_yticks(28 * np.arange(7) + 13.5, ["-2.4", "", "", "canonical", "", "", "+2.4"])

folder = Path(sys.argv[1] if len(sys.argv) > 1 else "docs/gallery")
folder.mkdir(parents=True, exist_ok=True)
figure.savefig(folder / "style_and_transform.png", dpi=80, bbox_inches="tight")
congeal.plot.mean_images(aligner).savefig(folder / "congealed_means.png", dpi=60)
before, after = aligner.history_[[0, -1]]
print(f"Congealing {len(twos)} 2s took the entropy from {before:.3f} to {after:.3f} bits a pixel.")
