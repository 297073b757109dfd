"""Congealing beside OpenCV's ECC and pystackreg: accuracy, flags, entropy and speed."""

import tempfile
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from itertools import cycle, islice
from pathlib import Path

import cv2
import numpy as np
import tifffile

import congeal
from benchmarks.data import DATA, mnist, omniglot
from benchmarks.measure import (
    congeal_command,
    in_own_process,
    peak_gigabytes,
    percent,
    seconds,
    show,
)
from benchmarks.planted import copies, corner_errors, glyph, letter, photograph
from congeal.alignment.entropy import entropy
from congeal.arrays import Array
from congeal.geometry import Affine
from congeal.parallel import map_chunks

_INVERSE = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP


def warped(images: Array, transforms: Affine, border: int = cv2.BORDER_CONSTANT) -> Array:
    """The same resampling for every method."""
    size = images.shape[:0:-1]
    pairs = zip(images, transforms.to_opencv(), strict=True)
    return np.stack([cv2.warpAffine(image, m, size, None, _INVERSE, border) for image, m in pairs])


def ecc_loop(images: Array, n_jobs: int | None = 1) -> Affine:
    """Four rounds of ECC to the running mean, each of 30 steps or a gain under 1e-3."""
    matrices = np.tile(np.eye(2, 3, dtype=np.float32), (len(images), 1, 1))
    criteria = (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 30, 1e-3)

    def register(mean: Array, rows: slice) -> None:
        for image, matrix in zip(images[rows], matrices[rows], strict=True):
            with suppress(cv2.error):  # It raises where it does not converge.
                _, matrix[:] = cv2.findTransformECC(
                    mean, image, matrix.copy(), cv2.MOTION_AFFINE, criteria
                )

    for _ in range(4):
        mean = warped(images, Affine(matrices), cv2.BORDER_REPLICATE).mean(axis=0)
        map_chunks(partial(register, mean), len(images), -(-len(images) // 8), n_jobs)
    return Affine(matrices)


def stackreg(images: Array) -> Affine:
    """pystackreg's affine registration to the mean."""
    from pystackreg import StackReg

    return Affine(StackReg(StackReg.AFFINE).register_stack(images, reference="mean"))


def at_unit_scale(transforms: Affine, shape: tuple[int, int]) -> Affine:
    """With their mean scale taken out, since shrinking the ink lowers entropy by itself."""
    centre = (np.array(shape[::-1]) - 1) / 2
    return transforms @ Affine.from_parts(scale=1 / _mean_scale(transforms), centre=centre)


def _mean_scale(transforms: Affine) -> float:
    return float(np.exp(np.log(transforms.scale).mean()))


def _scenes() -> dict[str, list[Array]]:
    digits, labels = mnist("test")
    characters = omniglot("evaluation")["images"][::1400]
    photographs = ["camera", "astronaut", "coffee", "chelsea", "coins", "grass", "page"]
    with np.load(DATA / "faces" / "orl.npz") as arrays:
        faces = arrays["images"][103::100] / np.float32(255)
    return {
        "digits": [glyph(digits[labels == digit][0]) for digit in range(10)],
        "Omniglot and printed glyphs": [*map(glyph, characters), *map(letter, "B&kQ")],
        "photographs": [*map(photograph, photographs), *faces],
        "faint or repeating views": list(map(photograph, ["moon", "cell", "rocket", "brick"])),
    }


def accuracy() -> None:
    """100 copies of each scene. The ECC loop has no flags."""
    show("", "right", "wrong unflagged", "flagged", "median error", "ECC loop right")
    for kind, scenes in _scenes().items():
        for severity in (1, 2.5):
            errors, trusted, peer_errors = [], [], []
            for seed, scene in enumerate(scenes, 100):
                images, truth = copies(scene, severity, seed)
                aligner = congeal.Congealer().fit(images)
                errors.extend(corner_errors(aligner.transforms_, truth))
                trusted.extend(aligner.converged_)
                peer_errors.extend(corner_errors(ecc_loop(images), truth))
            error, flagged = np.array(errors), ~np.array(trusted)
            shares = map(percent, [error < 1, (error > 2) & ~flagged, flagged])
            peer = percent(np.array(peer_errors) < 1)
            show(
                f"{len(scenes)} {kind}, s = {severity}", *shares, f"{np.median(error):.3f} px", peer
            )


def digits() -> None:
    """The first 1,000 training images of each digit: bits a pixel, at a mean scale of 1.

    In brackets are the entropy and the mean scale as each method left them.
    """
    images, labels = mnist("train")
    methods: dict[str, Callable[[Array], Affine]] = {
        "congeal": lambda stack: congeal.Congealer().fit(stack).transforms_,
        "ECC loop": ecc_loop,
        "pystackreg": stackreg,
    }
    show("", "as given", *methods)
    for digit in range(10):
        stack = images[labels == digit][:1000] / np.float32(255)
        cells = [f"{entropy(stack.mean(axis=0)):.4f}"]
        for method in methods.values():
            found = method(stack)
            fair, raw = (
                entropy(warped(stack, transforms).mean(axis=0))
                for transforms in (at_unit_scale(found, (28, 28)), found)
            )
            cells.append(f"{fair:.4f} ({raw:.4f}, {_mean_scale(found):.3f})")
        show(str(digit), *cells)


def _race(name: str, images: Array, repeats: int = 3) -> None:
    """On one thread each, then with both spread over every core."""
    cells = []
    for n_jobs in (1, None):
        cv2.setNumThreads(n_jobs or -1)
        ours = seconds(partial(congeal.Congealer(n_jobs=n_jobs).fit, images), repeats)
        peer = seconds(partial(ecc_loop, images, n_jobs), repeats, warm_up=False)
        cells += [f"{1e3 * time / len(images):.3f} ms" for time in (ours, peer)]
        cells[-1] += f" ({peer / ours:.1f}x)"
    show(name, *cells)


def speed() -> None:
    """Time an image, from the array to the transforms."""
    images, labels = mnist("train")
    show("", "one thread", "ECC loop", "every core", "ECC loop")
    for name, scene in {"glyph": glyph(images[0]), "photograph": photograph("camera")}.items():
        for severity in (1, 2.5):
            _race(f"100 x 64 x 64, {name}, s = {severity}", copies(scene, severity, 0)[0])
    _race("1,000 handwritten 2s", images[labels == 2][:1000] / np.float32(255))


def large() -> None:
    """Time an image at 1024 x 1024."""
    images, truth = copies(photograph("camera", 1024), 1, 0, 12, 1024)
    show("", "one thread", "ECC loop", "every core", "ECC loop")
    _race("12 x 1024 x 1024, photograph, s = 1", images, repeats=1)
    errors = corner_errors(congeal.Congealer().fit(images).transforms_, truth, (1024, 1024))
    show("largest error", f"{errors.max():.3f} px")


def growth() -> None:
    """Time an image as the set grows."""
    images, _ = copies(photograph("camera"), 1, 0, 10_000)
    for count in (100, 1000, 10_000):
        time = seconds(partial(congeal.Congealer().fit, images[:count]), 2)
        show(f"{count:,} x 64 x 64", f"{1e3 * time / count:.3f} ms")


def command() -> None:
    """The whole command on a 16-bit TIFF stack: its time and its peak memory."""
    for count, size in [(100, 64), (1000, 64), (10_000, 64), (20, 1024), (200, 1024)]:
        images, _ = copies(photograph("camera", size), 1, 0, 20, size)
        pages = (images * 30_000 + 10_000).astype(np.uint16)
        with tempfile.TemporaryDirectory() as folder:
            stack = Path(folder, "stack.tif")
            tifffile.imwrite(
                stack, islice(cycle(pages), count), shape=(count, size, size), dtype="u2"
            )
            in_own_process(_time_command, f"{count:,} x {size} x {size}", stack)


def _time_command(name: str, stack: Path) -> None:
    time = seconds(partial(congeal_command, "align", stack, "-o", stack.parent), 1, warm_up=False)
    show(name, f"{time:.1f} s", f"{peak_gigabytes():.2f} GB")


CASES = {case.__name__: case for case in (accuracy, digits, speed, large, growth, command)}
