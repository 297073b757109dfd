"""Grouping without labels, and how far and how fast a review corrects a collection."""

import time

import numpy as np
from sklearn.cluster import HDBSCAN, KMeans, SpectralClustering
from sklearn.decomposition import PCA
from sklearn.metrics import pairwise_distances_argmin

import congeal
from benchmarks import discovery_review
from benchmarks.data import mnist, omniglot, usps
from benchmarks.draws import digits, skewed_sizes
from benchmarks.measure import in_own_process, peak_gigabytes, percent, show
from benchmarks.pages_text import FONTS, prose, render
from congeal.arrays import Array
from congeal.operators.normalising import normalise

_RARE = 3  # A printed symbol is rare if a page has no more of it than this.


def named(groups: congeal.recognition.Groups, truth: Array) -> Array:
    """Each image's label, when each group takes that of its representative."""
    return truth[groups.representatives][groups.group]


def peer_named(images: object, clusterer: object, truth: Array) -> tuple[Array, int]:
    """The same for a peer, and its number of groups. Its noise joins the nearest group."""
    frames = normalise(congeal.images.as_images(images)).images
    points = PCA(50, random_state=0).fit_transform(frames.reshape(len(frames), -1))
    group = clusterer.fit_predict(points)
    if (group < 0).all():
        group[:] = 0
    is_noise = group < 0
    if is_noise.any():
        nearest = pairwise_distances_argmin(points[is_noise], points[~is_noise])
        group[is_noise] = group[~is_noise][nearest]
    label = truth.copy()
    for rows in (np.flatnonzero(group == number) for number in np.unique(group)):
        middle = points[rows].mean(axis=0, keepdims=True)
        label[rows] = truth[rows[pairwise_distances_argmin(middle, points[rows])[0]]]
    return label, len(np.unique(group))


def printed_page(font: object, seed: int, lines: int = 30) -> tuple[congeal.pages.Glyphs, Array]:
    """The glyphs of a worn page that were cut out whole, and their characters."""
    page = render(prose(np.random.default_rng(seed), lines), font, tracking=0.03, seed=seed)
    glyphs = congeal.segment(page.image)
    gaps = np.abs(glyphs.boxes[:, None] - page.boxes).max(axis=2)
    is_whole = gaps.min(axis=1) <= 4
    return glyphs[is_whole], np.array(page.characters)[gaps.argmin(axis=1)[is_whole]]


def thirty() -> None:
    """MNIST's test set in 30 groups, each named by its representative."""
    images, truth = mnist("test")
    congeal.discover(images[:200])
    start = time.perf_counter()
    label = named(congeal.discover(images, 30), truth)
    show("congeal", percent(label == truth), f"{time.perf_counter() - start:.1f} s")
    for name, peer in {
        "k-means": KMeans(30, random_state=0),
        "spectral, 10 neighbours": SpectralClustering(
            30, affinity="nearest_neighbors", eigen_solver="lobpcg", random_state=0
        ),
    }.items():
        start = time.perf_counter()
        label = peer_named(images, peer, truth)[0]
        show(name, percent(label == truth), f"{time.perf_counter() - start:.1f} s")


def _alphabets(split: str) -> list[tuple[Array, Array]]:
    data = omniglot(split)
    chosen = (data["alphabet"] == name for name in np.unique(data["alphabet"])[::2])
    return [(data["images"][rows], data["character"][rows]) for rows in chosen]


def automatic() -> None:
    """With no number of groups given. HDBSCAN chooses its own too."""
    show("", "symbols", "groups", "right", "HDBSCAN groups", "HDBSCAN right")
    for name, collections in {
        "MNIST test": [mnist("test")],
        "USPS test": [usps("test")],
        "printed pages, ten fonts": [printed_page(font, 100) for font in FONTS],
        "Omniglot, ten evaluation alphabets": _alphabets("evaluation"),
    }.items():
        counts, right = [], []
        for images, truth in collections:
            groups = congeal.discover(images)
            peer, peer_count = peer_named(images, HDBSCAN(copy=True), truth)
            counts.append([len(set(truth)), len(groups.sizes), peer_count])
            right.append(np.array([named(groups, truth), peer]) == truth)
        symbols, ours, theirs = np.mean(counts, axis=0).round().astype(int)
        shares = right[0] if len(right) == 1 else np.array([r.mean(axis=1) for r in right]).T
        show(name, symbols, ours, percent(shares[0]), theirs, percent(shares[1]))


def rare() -> None:
    """The share of rare symbols that get a group. k-means is given as many groups as we chose."""
    rng, sizes = np.random.default_rng(0), skewed_sizes(500)
    draws = (digits(rng, mnist("train"), mnist("test"), sizes=sizes) for _ in range(10))
    show("", "congeal", "k-means")
    for name, most, collections in (
        (f"printed, up to {_RARE} on a page", _RARE, (printed_page(f, 100) for f in FONTS)),
        ("skewed MNIST, 25 to 40 among 1,100", 40, ((d.queries, d.truth) for d in draws)),
    ):
        found = []
        for images, truth in collections:
            groups = congeal.discover(images)
            peer = peer_named(images, KMeans(len(groups.sizes), random_state=0), truth)[0]
            symbols, counts = np.unique(truth, return_counts=True)
            found += [
                [np.mean(label[truth == symbol] == symbol) > 0.5 for label in labels]
                for labels in [(named(groups, truth), peer)]
                for symbol in symbols[counts <= most]
            ]
        show(f"{name} ({len(found)})", *map(percent, np.transpose(found)))


def _grouping(count: int) -> None:
    images, truth = (part[:count] for part in mnist("train"))
    congeal.discover(images[:200])
    start = time.perf_counter()
    groups = congeal.discover(images)
    cells = f"{time.perf_counter() - start:.1f} s", f"{peak_gigabytes():.2f} GB"
    show(f"{count:,}", *cells, len(groups.sizes), percent(named(groups, truth) == truth))


def growth() -> None:
    """Time and memory on MNIST's training images, with no number of groups given."""
    show("images", "time", "peak memory", "groups", "right")
    for count in (600, 6_000, 60_000):
        in_own_process(_grouping, count)


CASES = {
    "thirty": thirty,
    "automatic": automatic,
    "rare": rare,
    "growth": growth,
    "questions": discovery_review.questions,
    "update": discovery_review.update,
}
