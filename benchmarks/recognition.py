"""The recogniser, with and without its network, beside its peers."""

import warnings
from collections.abc import Callable
from functools import partial

import cv2
import numpy as np

from benchmarks import data, draws, generality
from benchmarks import recognition_peers as peers
from benchmarks.draws import Draw
from benchmarks.measure import in_own_process, peak_gigabytes, percent, seconds, show
from congeal import Recognizer
from congeal.alignment.matching import MOTIONS, GlyphMatcher
from congeal.alignment.matching_kernels import CELLS, MODES
from congeal.arrays import Array
from congeal.geometry.default_prior import default_warp_prior
from congeal.geometry.warp_prior import WarpPrior
from congeal.operators import normalise
from congeal.parallel import single_threaded_blas

FEATURES = ("learned", "orientation")
warnings.filterwarnings("ignore", "The number of unique classes")  # The SVM, at one example each.


def fitted(draw: Draw, **parameters) -> Recognizer:
    return Recognizer(**parameters).fit(draw.examples, draw.labels)


def predict(draw: Draw, **parameters) -> Array:
    return fitted(draw, **parameters).predict(draw.queries)


def accuracies(method: Callable[[Draw], Array], trials: list[Draw]) -> Array:
    return np.array([np.mean(method(draw) == draw.truth) for draw in trials])


def digit_draws(source: Callable, count: int, **protocol) -> list[Draw]:
    rng = np.random.default_rng(0)
    return [draws.digits(rng, source("train"), source("test"), **protocol) for _ in range(count)]


def runs() -> list[Draw]:
    return [Draw(shown, np.arange(20), *asked) for shown, *asked in data.omniglot_runs()]


def wide() -> list[Draw]:
    rng, evaluation = np.random.default_rng(0), data.omniglot("evaluation")
    alphabets = np.unique(evaluation["alphabet"]).repeat(20)
    return [draws.characters(rng, evaluation, alphabet) for alphabet in alphabets]


def omniglot() -> None:
    """Error from one example of each of 20 characters."""
    show("error", *FEATURES)
    for name, trials in (("runs", runs()), ("wide", wide())):
        right = (accuracies(partial(predict, features=kind), trials) for kind in FEATURES)
        show(f"Omniglot {name}", *(percent(1 - shares) for shares in right))


def few() -> None:
    """Accuracy from a few examples: 50 draws, each on 60 test images of every digit."""
    show("accuracy", *FEATURES)
    for source, count in ((data.mnist, 1), (data.mnist, 5), (data.usps, 1), (data.usps, 5)):
        trials = digit_draws(source, 50, examples_a_class=count, sizes=[60] * 10)
        right = (accuracies(partial(predict, features=kind), trials) for kind in FEATURES)
        show(f"{source.__name__}, {count} a class", *map(percent, right))


def peer_accuracy() -> None:
    """The peers on the runs, and on 50 draws of one example a digit."""
    show("", "runs, error", "MNIST, accuracy")
    digits = digit_draws(data.mnist, 50, sizes=[3] * 10)
    for name, peer in peers.FEW_EXAMPLES.items():
        show(name, percent(1 - accuracies(peer, runs())), percent(accuracies(peer, digits)))


def full() -> None:
    """Error with every training image as an example."""
    for source in ("mnist", "usps"):
        for kind in FEATURES:
            in_own_process(_full, source, kind)


def _full(name: str, features: str) -> None:
    source = getattr(data, name)
    draw, answers = Draw(*source("train"), *source("test")), []
    predict(Draw(*(part[:600] for part in vars(draw).values())), features=features)
    took = seconds(lambda: answers.append(predict(draw, features=features)), 1, warm_up=False)
    error = percent(answers[0] != draw.truth)
    show(f"all of {name}, {features}", error, f"{took:.1f} s", f"{peak_gigabytes():.2f} GB")


def svm() -> None:
    """The peer for `full`. It takes some minutes."""
    draw, answers = Draw(*data.mnist("train"), *data.mnist("test")), []
    took = seconds(lambda: answers.append(peers.rbf_svm(draw)), 1, warm_up=False)
    show("all of mnist, RBF SVC", percent(answers[0] != draw.truth), f"{took:.0f} s")


def collection() -> None:
    """`label` on all of MNIST's test images from one example a class, and its calibration."""
    for kind in FEATURES:
        trials = digit_draws(data.mnist, 30)
        results = [fitted(draw, features=kind).label(draw.queries) for draw in trials]
        right = np.array([result.label == trials[0].truth for result in results])
        shares = right.mean(axis=1)
        spread = f"median {np.median(shares):.2%}", f"worst {shares.min():.2%}"
        show(f"collection, {kind}", percent(shares), *spread)
        _show_calibration(np.concatenate([result.confidence for result in results]), right.ravel())


def skewed() -> None:
    """`label` against `predict` where class sizes fall off as rank to the power -1.3."""
    show("", "predict", "label", "gain")
    for kind in FEATURES:
        for top, count in ((500, 20), (40, 60)):
            trials = digit_draws(data.mnist, count, sizes=draws.skewed_sizes(top))
            alone = accuracies(partial(predict, features=kind), trials)
            results = [fitted(draw, features=kind).label(draw.queries) for draw in trials]
            right = np.array([r.label == d.truth for r, d in zip(results, trials, strict=True)])
            together = right.mean(axis=1)
            name = f"{len(trials[0].truth)} images, {kind}"
            show(name, *map(percent, (alone, together, together - alone)))
            _show_calibration(np.concatenate([r.confidence for r in results]), right.ravel())


def _show_calibration(confidence: Array, right: Array) -> None:
    bands = [
        (confidence >= low) & (confidence < high)
        for low, high in ((0.4, 0.6), (0.6, 0.85), (0.85, 0.95), (0.95, 1.01))
    ]
    cells = (f"{confidence[band].mean():.3f}: {right[band].mean():.3f}" for band in bands)
    show("  confidence: share right", *cells)


def open_set() -> None:
    """`label` on all of MNIST's test images, with examples of only seven digits."""
    show("accepted", "taught", "untaught", "untaught 'unknown'")
    for kind in FEATURES:
        shares = []
        for draw in digit_draws(data.mnist, 10, taught=7):
            status = fitted(draw, features=kind).label(draw.queries).status
            taught, untaught = status[draw.taught], status[~draw.taught]
            outcomes = (taught == "accepted", untaught == "accepted", untaught == "unknown")
            shares.append([outcome.mean() for outcome in outcomes])
        show(kind, *map(percent, np.transpose(shares)))


def prior() -> None:
    """The learned prior against the hand-set one, without the network, on the same draws."""
    show("accuracy", "learned", "hand-set", "difference")
    for name, trials in (
        ("Omniglot wide", wide()),
        ("MNIST, one example", digit_draws(data.mnist, 50, sizes=[30] * 10)),
    ):
        learned, by_hand = (
            accuracies(partial(predict, features="orientation", prior=chosen), trials)
            for chosen in (None, WarpPrior.by_hand())
        )
        show(name, *map(percent, (learned, by_hand, learned - by_hand)))


def speed() -> None:
    """Time a query, from raw images to labels, with one example of each digit."""
    cv2.setNumThreads(1)
    few_queries = digit_draws(data.mnist, 5, sizes=[4] * 10)
    many_queries = digit_draws(data.mnist, 2)

    def each(method: Callable[[Draw], Array], trials: list[Draw], repeats: int) -> float:
        total = seconds(lambda: [method(draw) for draw in trials], repeats)
        return 1e6 * total / sum(len(draw.truth) for draw in trials)

    times = {name: each(peer, few_queries, 1) for name, peer in peers.FEW_EXAMPLES.items()}
    for kind in FEATURES:
        for n_jobs in (1, 2):
            method = partial(predict, features=kind, n_jobs=n_jobs)
            times[f"{kind}, {n_jobs} threads"] = each(method, many_queries, 2)
    for name, time in times.items():
        show(name, f"{time:.0f} us", f"{times['ECC'] / time:.1f}x ECC")


def kernel() -> None:
    """The matching kernel's arithmetic, against a large float32 matrix product on the same core."""
    glyphs, matcher = (
        normalise(data.mnist("test")[0][:40]).images,
        GlyphMatcher(default_warp_prior()),
    )
    prepared, pairs = matcher.prepare(glyphs), np.argwhere(np.ones((40, 40)))
    each = seconds(lambda: matcher.align(prepared, prepared, pairs), 5) / len(pairs)
    # For each cell: placing by the modes; then, on eight channels, sampling, slopes and products.
    place, sample = CELLS * (4 * MODES + 10), CELLS * 8 * 9
    step = place + sample + CELLS * 8 * 13 + CELLS * 4 * MODES + 8 * MODES**2
    operations = len(MOTIONS["elastic"][2]) * step + place + sample + CELLS * 8 * 4
    square = np.ones((2048, 2048), np.float32)
    with single_threaded_blas():
        peak = 2 * 2048**3 / seconds(lambda: square @ square)
    rates = f"{operations / each / 1e9:.0f} GFLOP/s", f"of {peak / 1e9:.0f}"
    show("a pair, one way", f"{1e6 * each:.1f} us", *rates, f"{operations / each / peak:.0%}")


CASES = {
    case.__name__: case
    for case in (
        omniglot,
        few,
        peer_accuracy,
        full,
        svm,
        collection,
        skewed,
        open_set,
        prior,
        speed,
        kernel,
    )
} | {"damage": generality.damage_table, "fonts": generality.fonts_table}
