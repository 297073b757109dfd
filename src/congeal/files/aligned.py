"""The images and the table that `congeal align` writes."""

import io
import os
import string
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack
from functools import partial
from itertools import chain, groupby, islice
from pathlib import Path
from typing import Any

import numpy as np
import tifffile
from PIL import Image

from congeal.alignment.aligned_set import AlignedSet
from congeal.alignment.stacks import Batch, Stack
from congeal.arrays import Array
from congeal.errors import InputError
from congeal.files.output import replacing, write_table
from congeal.images import ImageSet, as_images, find_image_files
from congeal.images.sources import PictureFile

IMAGES_FOLDER = "aligned"
TABLE_FILE = "transforms.csv"
MEAN_FILE = "mean.tif"
MODEL_FILE = "aligner.congeal"
_MOST_PLAIN_TIFF_BYTES = (1 << 32) - (1 << 25)  # Its offsets have 32 bits; the tags need room.


def images_to_align(inputs: Sequence[Path], folder: Path) -> ImageSet:
    """The images at some paths, less what an earlier run wrote into a folder below them."""
    images = as_images(inputs)
    results = [(folder / name).resolve() for name in (IMAGES_FOLDER, MEAN_FILE)]

    def is_result(path: Path) -> bool:
        return any(map(path.resolve().is_relative_to, results))

    if not any(result.exists() for result in results):
        return images
    is_output = np.array([is_result(Path(source.name)) for source in images.sources])
    was_run = (folder / TABLE_FILE).exists()
    if any(map(is_result, inputs)) or is_output.all() or (is_output.any() and not was_run):
        name = images.sources[int(is_output.argmax())].name
        raise InputError(f"A result could replace the input {name}. Choose another -o.")
    return images.select(~is_output[images.origin[:, 0]])


def write_aligned(
    folder: Path, images: ImageSet, aligned: AlignedSet, n_jobs: int | None, **options: Any
) -> tuple[list[str], Array]:
    """Write one file for each input file, a few images at a time, and then put all in place.

    Returns, for each image, the name of its result within `folder` and why it is unreadable,
    or "" for none. `options` are those of `AlignedSet.apply`.
    """
    function = partial(_warp_and_encode, aligned, options)
    batches = Stack(images).each(function, aligned.images_a_batch, n_jobs, "Writing")
    problems = np.full(len(images), "", object)

    def results() -> Iterator[Any]:
        for row, result in enumerate(result for batch in batches for result in batch):
            problems[row] = str(result) if isinstance(result, InputError) else ""
            yield result

    runs = [(index, len(list(run))) for index, run in groupby(images.origin[:, 0].tolist())]
    stems = _distinct_stems([Path(images.sources[index].name) for index, _ in runs])
    names: list[str] = []
    remaining = results()
    with ExitStack() as staged:
        for (_, count), stem in zip(runs, stems, strict=True):
            pages = islice(remaining, count)
            unread, first = _first_readable(pages)
            if first is None:
                names += [""] * count
                continue
            name = f"{IMAGES_FOLDER}/{stem}.{'png' if isinstance(first, bytes) else 'tif'}"
            temporary = staged.enter_context(replacing(folder / name))
            if isinstance(first, bytes):
                temporary.write_bytes(first)
            else:
                _write_pages(temporary, first, chain([None] * unread, [first], pages), count)
            names += [name] if count == 1 else [f"{name}#{page}" for page in range(count)]
    return names, problems


def write_transforms(
    folder: Path, images: ImageSet, aligned: AlignedSet, results: Sequence[str]
) -> None:
    """Replace the table: file, status, quality, the matrix row by row, and the aligned file."""
    table = aligned.to_frame()
    table["quality"] = table["quality"].astype(float).round(4)
    table.insert(0, "file", images.names)
    write_table(folder / TABLE_FILE, table.assign(aligned=results))


def write_mean(folder: Path, mean: Array) -> None:
    """Replace the mean image, as float32 in the images' own units."""
    pixels = mean.astype(np.float32)
    with replacing(folder / MEAN_FILE) as temporary:
        _write_pages(temporary, pixels, [pixels], 1)


def count_leftovers(folder: Path, results: Sequence[str]) -> int:
    """How many images lie among the aligned ones that are not from this run."""
    ours = {folder / name.rstrip(string.digits).removesuffix("#") for name in results}
    return len(set(find_image_files(folder / IMAGES_FOLDER)) - ours)


def _warp_and_encode(aligned: AlignedSet, options: dict[str, Any], batch: Batch) -> list[Any]:
    """Aligned images. A lone picture becomes the bytes of a PNG file, if that can hold it."""
    results: list[Any] = aligned.warp_batch(batch, **options)
    for place, source in enumerate(batch.images.origin[:, 0]):
        pixels = results[place]
        is_picture = isinstance(batch.images.sources[source], PictureFile)
        if not is_picture or isinstance(pixels, InputError):
            continue
        if pixels.dtype == np.uint8 or (pixels.dtype == np.uint16 and pixels.ndim == 2):
            buffer = io.BytesIO()
            Image.fromarray(pixels).save(buffer, "png", compress_level=1)
            results[place] = buffer.getvalue()
    return results


def _first_readable(pages: Iterator[Any]) -> tuple[int, Any]:
    """How many errors come before the first image, and that image or None."""
    readable = ((at, page) for at, page in enumerate(pages) if not isinstance(page, InputError))
    return next(readable, (0, None))


def _write_pages(path: Path, example: Array, pages: Iterable[Any], count: int) -> None:
    """A TIFF file. An unreadable page becomes zeros, so that the others keep their numbers."""
    is_big = count * (example.nbytes + 512) > _MOST_PLAIN_TIFF_BYTES
    with tifffile.TiffWriter(path, bigtiff=is_big) as tiff:
        for page in pages:
            pixels = page if isinstance(page, np.ndarray) else np.zeros_like(example)
            tiff.write(
                pixels,
                photometric="rgb" if pixels.shape[2:] in ((3,), (4,)) else "minisblack",
                planarconfig="contig" if pixels.ndim == 3 else None,
                contiguous=True,
                metadata=None,
            )


def _distinct_stems(paths: Sequence[Path]) -> list[str]:
    """Paths below their common folder, without a suffix unless that alone tells two apart."""
    full = [Path(os.path.normpath(path.absolute())) for path in paths]
    common = os.path.commonpath([path.parent for path in full])
    below = [path.relative_to(common) for path in full]
    # Some file systems ignore case.
    uses = Counter(str(path.with_suffix("")).casefold() for path in below)
    stems, taken = [], set(uses)
    for path in below:
        stem = path.with_suffix("").as_posix()
        if uses[str(path.with_suffix("")).casefold()] > 1:
            stem = path.as_posix()
            while stem.casefold() in taken:
                stem += "_"
            taken.add(stem.casefold())
        stems.append(stem)
    return stems
