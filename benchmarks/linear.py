"""PCA, CCA and the subspace classifier beside their peers. Every case runs on one core."""

import os
import subprocess
import sys
import tempfile
import tracemalloc
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from scipy import sparse
from sklearn import cross_decomposition, decomposition
from threadpoolctl import threadpool_limits

from benchmarks.data import DATA, mnist
from benchmarks.measure import congeal_command, percent, seconds, show
from congeal import CCA, PCA, SubspaceClassifier


@contextmanager
def one_core() -> Iterator[None]:
    cores = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {max(cores)})
    try:
        with threadpool_limits(1):
            yield
    finally:
        os.sched_setaffinity(0, cores)


def compare(name: str, ours: Callable, peer: Callable, rounds: int = 3) -> None:
    """Time both in turn, so that a passing disturbance falls on each."""
    ours(), peer()
    times = [[seconds(work, 1, warm_up=False) for work in (ours, peer)] for _ in range(rounds)]
    show_ratio(name, *np.min(times, axis=0))


def show_ratio(name: str, ours: float, peer: float) -> None:
    show(name, f"{ours:.4g} s", f"peer {peer:.4g} s", f"{peer / ours:.2f}x")


def peak_megabytes(work: Callable) -> str:
    tracemalloc.start()
    work()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return f"{peak / 1e6:.0f} MB"


def pixels() -> np.ndarray:
    return mnist("train")[0].reshape(-1, 784)


def compare_pca(name: str, rows: np.ndarray, count: int, rounds: int = 3, **options: str) -> None:
    peer = decomposition.PCA(count, **options)
    compare(name, lambda: PCA(count).fit(rows), lambda: peer.fit(rows), rounds)


@one_core()
def pca() -> None:
    rows = pixels()
    compare_pca("MNIST, uint8", rows, 40)
    compare_pca("MNIST, float32", rows.astype(np.float32), 40, rounds=7)
    compare_pca("MNIST, float64", rows.astype(np.float64), 40)
    faces = np.load(DATA / "faces" / "orl.npz")["images"].reshape(400, -1)
    compare_pca("ORL faces, 40 components, exact peer", faces, 40, svd_solver="full")
    compare_pca("ORL faces, all components", faces, 400, svd_solver="full")


@one_core()
def memory() -> None:
    for dtype in (np.uint8, np.float32):
        for copies in (1, 4):
            rows = np.tile(pixels().astype(dtype), (copies, 1))
            peak = peak_megabytes(lambda rows=rows: PCA(40).fit(rows))
            show(f"extra memory, {len(rows):,} rows of {rows.dtype}", peak)
    peer = peak_megabytes(lambda: decomposition.PCA(40).fit(pixels()))
    show("scikit-learn, 60,000 rows of uint8", peer)


@one_core()
def shapes() -> None:
    generator = np.random.default_rng(0)
    for shape in ((150, 4), (500_000, 20), (3000, 300)):
        compare_pca(f"normal, {shape}, 3 components", generator.normal(size=shape), 3)
    square = generator.normal(size=(1000, 1000))
    compare_pca("normal, (1000, 1000), approximate peer", square, 3)
    compare_pca("normal, (1000, 1000), exact peer", square, 3, svd_solver="full")
    decaying = generator.normal(size=(5000, 2000)) / np.sqrt(np.arange(1, 2001))
    compare_pca("decaying, (5000, 2000), 40, approximate peer", decaying, 40, rounds=1)
    counts = sparse.random_array((20_000, 10_000), density=0.002, format="csr", rng=0)
    compare_pca("sparse, (20000, 10000), 10 components", counts, 10)


def streaming_of(dtype: type) -> Callable[[], None]:
    @one_core()
    def case() -> None:
        rows = pixels().astype(dtype)

        def stream(model: PCA) -> np.ndarray:
            for batch in np.split(rows, 60):
                model.partial_fit(batch)
            return model.components_

        ours = seconds(lambda: stream(PCA(40)))
        peer = seconds(lambda: stream(decomposition.IncrementalPCA(40)), 1, warm_up=False)
        show_ratio(f"1,000-row batches of {rows.dtype}", ours, peer)
        gap = np.abs(stream(PCA(40)) - PCA(40).fit(rows).components_).max()
        show("largest difference from the batch fit", f"{gap:.1e}")

    return case


def halves(noise: float = 1e-3) -> tuple[np.ndarray, np.ndarray]:
    images = mnist("train")[0][:20_000] / 255
    images += noise * np.random.default_rng(0).normal(size=images.shape)
    return images[:, :, :14].reshape(-1, 392), images[:, :, 14:].reshape(-1, 392)


@one_core()
def cca() -> None:
    from cca_zoo.linear import CCA as ZooCCA
    from statsmodels.multivariate.cancorr import CanCorr

    x, y = halves()
    compare("cca-zoo", lambda: CCA(10).fit(x, y), lambda: ZooCCA(10).fit([x, y]), rounds=5)
    compare("statsmodels", lambda: CCA(10).fit(x, y), lambda: CanCorr(y, x), rounds=1)
    gap = np.abs(CCA(10).fit(x, y).correlations_ - CanCorr(y, x).cancorr[:10]).max()
    show("largest difference from statsmodels", f"{gap:.1e}")
    x, y = halves(noise=0)
    show("with constant and dependent columns", f"{seconds(lambda: CCA(10).fit(x, y), 1):.3g} s")


@one_core()
def cca_sklearn() -> None:
    x, y = halves()
    with warnings.catch_warnings(action="ignore"):
        peer = seconds(lambda: cross_decomposition.CCA(10).fit(x, y), 1, warm_up=False)
    show_ratio("scikit-learn", seconds(lambda: CCA(10).fit(x, y)), peer)


@one_core()
def minibatch() -> None:
    x, y = halves()
    model = CCA(10, solver="minibatch")
    time = seconds(lambda: model.fit(x, y), 1, warm_up=False)
    share = model.correlations_.sum() / CCA(10).fit(x, y).correlations_.sum()
    show("MNIST halves", f"{time:.2f} s", f"{share:.1%} of the exact sum")
    generator = np.random.default_rng(0)
    shared = generator.standard_normal((5000, 3), np.float32)
    x, y = generator.standard_normal((2, 5000, 20_000), np.float32)
    for view in (x, y):
        view += shared @ (0.05 * generator.standard_normal((3, 20_000), np.float32))
    model = CCA(3, ridge=0.9)
    time = seconds(lambda: model.fit(x[:4500], y[:4500]), 1, warm_up=False)
    # Each factor shows in each view at a signal-to-noise ratio of 20,000 * 0.05^2 = 50.
    fresh = f"held out {model.score(x[4500:], y[4500:]):.3f} of a possible {50 / 51:.3f}"
    show("4,500 rows of 20,000 + 20,000 columns", f"{time:.1f} s", fresh)


@one_core()
def classifier() -> None:
    images, labels = mnist("test")
    for name, model in (
        ("default", SubspaceClassifier(40)),
        ("pooling=0", SubspaceClassifier(40, pooling=0)),
    ):
        fit = seconds(lambda model=model: model.fit(*mnist("train")), 1)
        predict = seconds(lambda model=model: model.predict(images))
        error = percent(model.predict(images) != labels)
        show(f"MNIST error, {name}", error, f"fit {fit:.2f} s", f"predict {predict:.3f} s")


@one_core()
def commands() -> None:
    with tempfile.TemporaryDirectory() as name:
        folder, table = Path(name), Path(name) / "table.csv"
        values = np.random.default_rng(0).normal(size=(50_000, 30))
        np.savetxt(
            table, values, "%.5f", ",", header=",".join(f"v{i}" for i in range(30)), comments=""
        )
        script = (
            "import sys, pandas; from sklearn.decomposition import PCA; "
            "scores = PCA(5).fit_transform(pandas.read_csv(sys.argv[1])); "
            "pandas.DataFrame(scores).to_csv(sys.argv[2])"
        )
        peer = [sys.executable, "-c", script, table, folder / "peer.csv"]
        compare(
            "pca, 50,000 x 30 CSV; the peer writes no report",
            lambda: congeal_command("pca", table, "-k", 5, "-o", folder),
            lambda: subprocess.run(peer, check=True),
            rounds=1,
        )
        for label, arguments in (
            ("pca, 10,000 MNIST images", ["pca", DATA / "mnist" / "t10k-images-idx3-ubyte.gz"]),
            ("cca, 600 x 8 CSV", ["cca", DATA / "tables" / "mmreg.csv", "--x", "1:3"]),
        ):
            time = seconds(lambda a=arguments: congeal_command(*a, "-o", folder), 1, warm_up=False)
            show(label, f"{time:.2f} s")


CASES = {
    "pca": pca,
    "memory": memory,
    "shapes": shapes,
    "streaming": streaming_of(np.uint8),
    "streaming-float32": streaming_of(np.float32),
    "cca": cca,
    "cca-sklearn": cca_sklearn,
    "minibatch": minibatch,
    "classifier": classifier,
    "commands": commands,
}
