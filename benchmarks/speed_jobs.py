"""The work that `speed` times. Inputs are test sets, or generated from seeds used nowhere else."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import cv2
import numpy as np
import tifffile
from sklearn import cluster, decomposition, discriminant_analysis, pipeline, semi_supervised

import congeal
from benchmarks import (
    alignment,
    data,
    operators,
    pages,
    pages_drawings,
    pages_text,
    planted,
    stereo_peer,
    stereo_scenes,
)
from benchmarks import recognition_peers as peers
from benchmarks.draws import Draw
from congeal.arrays import Array
from congeal.pages import read

SEED = 777


@dataclass(frozen=True)
class Job:
    """A size in words, our call, the command's arguments, and the peer's call."""

    size: str
    ours: Callable[[], object]
    command: tuple = ()
    peer: Callable[[], object] | None = None


def _digits(count: int) -> Draw:
    """MNIST's test digits, shifted and turned anew each time that they repeat."""
    rng, (images, labels) = np.random.default_rng(SEED), data.mnist("test")
    turns = (
        cv2.getRotationMatrix2D(rng.normal(13.5, 3, 2), rng.normal(0, 8), 1) for _ in range(count)
    )
    queries = [cv2.warpAffine(images[i % 10_000], turn, (28, 28)) for i, turn in enumerate(turns)]
    first = np.unique(labels, return_index=True)[1]
    return Draw(images[first], labels[first], np.stack(queries), np.resize(labels, count))


def _saved(folder: Path, name: str, images: Array, labels: Array | None = None) -> Path:
    np.savez(
        folder / name, images=images, labels=np.zeros(len(images)) if labels is None else labels
    )
    return folder / f"{name}.npz"


def _picture(path: Path, image: Array) -> Path:
    cv2.imwrite(str(path), image)
    return path


def _rows(images: Array) -> Array:
    return images.reshape(len(images), -1)


def _fitted(draw: Draw) -> congeal.Recognizer:
    return congeal.Recognizer().fit(draw.examples, draw.labels)


def predict(count: int, _: Path) -> Job:
    draw = _digits(count)
    return Job(
        f"{count:,}", lambda: _fitted(draw).predict(draw.queries), (), partial(peers.hog_svm, draw)
    )


def label_files(count: int, folder: Path) -> Job:
    """The peer is cv2.imread, PCA and scikit-learn's LabelSpreading."""
    draw = _digits(count)
    (scans := folder / "scans").mkdir()
    paths = [_picture(scans / f"{i}.png", 255 - image) for i, image in enumerate(draw.queries)]

    def peer() -> None:
        rows = _rows(
            np.stack([*draw.examples, *(255 - cv2.imread(str(path), 0) for path in paths)])
        )
        points = decomposition.PCA(min(40, len(rows))).fit_transform(rows.astype(np.float32))
        known = np.append(draw.labels.astype(int), np.full(count, -1))
        semi_supervised.LabelSpreading("knn", n_neighbors=10, alpha=0.99).fit(points, known)

    command = "label", _saved(folder, "examples", draw.examples, draw.labels), scans
    return Job(f"{count:,} files", lambda: _fitted(draw).label(scans), command, peer)


def many_classes(count: int, folder: Path) -> Job:
    """Omniglot's evaluation characters, and some of them on their sides."""
    written = data.omniglot("evaluation")["images"].reshape(-1, 20, 105, 105)
    written = np.concatenate([written, np.rot90(written[: 1000 - len(written)], 1, (2, 3))])
    queries = np.concatenate(written[:, 1:11].swapaxes(0, 1))[:count]
    draw = Draw(written[:, 0], np.arange(1000), queries, np.resize(np.arange(1000), count))
    command = "label", _saved(folder, "a", draw.examples, draw.labels), _saved(folder, "b", queries)
    return Job(
        f"{count:,}", lambda: _fitted(draw).label(queries), command, partial(peers.hog_svm, draw)
    )


def photographs(count: int, folder: Path) -> Job:
    """One glyph in each 12-megapixel JPEG. The peer, cv2.imread, only decodes them."""
    draw, rng = _digits(1), np.random.default_rng(SEED)
    ink = cv2.resize(draw.queries[0] / np.float32(255), (4000, 3000))
    photograph = pages_text.spoil(ink, rng, 0, 5, 0.3)[..., None] // np.uint8([2, 1, 1])
    paths = [_picture(folder / "photograph.jpg", photograph)] * count
    command = "label", _saved(folder, "examples", draw.examples, draw.labels), *paths
    model = _fitted(draw)
    return Job(
        f"{count}",
        partial(model.predict, paths),
        command,
        lambda: [cv2.imread(str(path)).shape for path in paths],
    )


def fit(count: int, folder: Path) -> Job:
    draw = _digits(count)
    command = "fit", _saved(folder, "examples", draw.queries, draw.truth)

    def ours() -> None:
        congeal.save(congeal.Recognizer().fit(draw.queries, draw.truth), folder / "model")

    return Job(f"{count:,}", ours, command)


def discover(count: int, folder: Path) -> Job:
    images = _digits(count).queries
    peer = partial(
        cluster.KMeans(min(count, 30), random_state=0).fit, _rows(images) / np.float32(255)
    )
    command = "discover", _saved(folder, "glyphs", images)
    return Job(f"{count:,}", partial(congeal.discover, images), command, peer)


def read_page(size: tuple[int, int], folder: Path) -> Job:
    font = pages_text.FONTS[3]
    image = pages_text.render(pages_text.prose(np.random.default_rng(SEED), *size), font).image
    examples = pages.examples_of(font, "loose", SEED)
    pages.save_examples(folder / "examples", *examples)
    command = "read", folder / "examples", _picture(folder / "page.png", image)
    ours = partial(read, image, congeal.Recognizer().fit(*examples))
    return Job(f"{image.size / 1e6:.1f} MP", ours, command)


def find(size: tuple[int, int, int], folder: Path) -> Job:
    """The peer is matchTemplate at a quarter of the size, over 24 angles and 3 scales."""
    plan = pages_drawings.drawing(pages_drawings.FAMILIES["pump"], size[:2], size[2], seed=SEED)
    sheet, example = plan.image, plan.examples[0]
    files = _picture(folder / "example.png", example), _picture(folder / "sheet.png", sheet)
    ours = partial(congeal.find, sheet, example, rotate=True)
    peer = partial(pages_drawings.sweep, sheet, example, *pages.SWEEPS[0])
    return Job(f"{sheet.size / 1e6:.1f} MP", ours, ("find", *files, "--rotate"), peer)


def align(count: int, folder: Path) -> Job:
    images = planted.copies(planted.photograph("coffee"), 1, SEED, count)[0]
    tifffile.imwrite(folder / "stack.tif", images, photometric="minisblack")
    ours, peer = partial(congeal.Congealer().fit, images), partial(alignment.ecc_loop, images, None)
    return Job(f"{count:,}", ours, ("align", folder / "stack.tif"), peer)


def tangent_distance(count: int, _: Path) -> Job:
    draw = _digits(count)
    return Job(f"10 x {count:,}", partial(congeal.tangent_distance, draw.queries, draw.examples))


def density(count: int, _: Path) -> Job:
    model = congeal.TransformDensity.default()
    return Job(f"{count:,}", lambda: model.score_samples(model.sample(count, SEED)))


def pca(count: int, folder: Path) -> Job:
    images, kept = _digits(count).queries, min(count - 1, 40)
    ours, peer = (
        partial(kind(kept).fit, _rows(images)) for kind in (congeal.PCA, decomposition.PCA)
    )
    return Job(f"{count:,}", ours, ("pca", _saved(folder, "images", images)), peer)


def cca(count: int, folder: Path) -> Job:
    from cca_zoo.linear import CCA

    rng = np.random.default_rng(SEED)
    x, y = rng.normal(size=(count, 5)) @ rng.normal(size=(2, 5, 30)) + rng.normal(
        size=(2, count, 30)
    )
    np.save(folder / "x", x), np.save(folder / "y", y)
    command = "cca", folder / "x.npy", folder / "y.npy"
    return Job(
        f"{count:,}", partial(congeal.CCA(5).fit, x, y), command, partial(CCA(5).fit, [x, y])
    )


def subspace(count: int, _: Path) -> Job:
    draw = _digits(count)
    peer = pipeline.make_pipeline(
        decomposition.PCA(40), discriminant_analysis.QuadraticDiscriminantAnalysis(reg_param=0.01)
    )

    def run(model: object) -> None:
        model.fit(_rows(draw.queries), draw.truth).predict(_rows(draw.queries))

    return Job(f"{count:,}", partial(run, congeal.SubspaceClassifier(40)), (), partial(run, peer))


def apply_operators(side: int, folder: Path) -> Job:
    learned = operators.orientation_operators()
    image = cv2.resize(planted.photograph("coffee", 200), (side, side))
    congeal.save(learned, folder / "operators.congeal")
    picture = _picture(folder / "image.png", (255 * image).astype(np.uint8))
    command = "operators", folder / "operators.congeal", "--apply", picture
    peer = partial(operators.by_outer_products, image, learned.weights()[:2].astype(np.float32))
    return Job(f"{side} x {side}", partial(learned.apply, image, n_components=2), command, peer)


def stereo(factor: float, folder: Path) -> Job:
    scene = stereo_scenes.enlarged(stereo_scenes.rendered(SEED), factor)
    views = scene.left, scene.right, scene.max_disparity
    command = (
        "stereo",
        _picture(folder / "l.png", scene.left),
        _picture(folder / "r.png", scene.right),
    )
    size = f"{scene.truth.size / 1e6:.2f} MP"
    return Job(size, partial(congeal.disparity, *views), command, partial(stereo_peer.sgbm, *views))


JOBS = {
    "predict": (predict, (1, 2_000, 20_000)),
    "label": (label_files, (1, 5_000, 50_000)),
    "label, 1,000 classes": (many_classes, (1, 1_000, 10_000)),
    "12-megapixel photographs": (photographs, (1, 4, 40)),
    "fit and save": (fit, (1, 2_000, 20_000)),
    "discover": (discover, (1, 2_000, 20_000)),
    "read": (read_page, ((1, 12), (20, 46), (66, 155))),
    "find": (find, ((400, 300, 1), (1265, 950, 20), (4000, 3000, 200))),
    "align": (align, (2, 100, 1_000)),
    "tangent_distance": (tangent_distance, (1, 2_000, 20_000)),
    "TransformDensity": (density, (1, 2_000, 20_000)),
    "pca": (pca, (3, 5_000, 50_000)),
    "cca": (cca, (200, 10_000, 100_000)),
    "SubspaceClassifier": (subspace, (1_000, 5_000, 50_000)),
    "operators": (apply_operators, (64, 1_000, 3_162)),
    "stereo": (stereo, (0.3, 1.2, 3.8)),
}
