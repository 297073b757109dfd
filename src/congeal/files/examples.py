"""Read labelled examples: a folder, a CSV of file and label, an array file, or a model file."""

import re
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any
from urllib.parse import unquote

import numpy as np
from PIL import Image

from congeal.arrays import Array
from congeal.errors import InputError
from congeal.files.model import load
from congeal.images import ImageSet, as_images
from congeal.images.array_files import is_array_file, open_archive, read_idx
from congeal.images.collection import is_image_file, is_litter, natural_order
from congeal.images.sources import BrokenFile, Source, describe, open_file
from congeal.wording import counted

if TYPE_CHECKING:
    from congeal.recognition import Recognizer

PLACEMENT_KEY = "congeal-placement"  # A PNG text chunk: "top,bottom", as in `ImageSet.placement`.
_TABLE_SUFFIXES = (".csv", ".tsv", ".txt")
# Characters that a file name cannot hold on some system, " * . / : < > ? \ |, and % itself.
_ESCAPE = re.compile("%(22|25|2A|2E|2F|3A|3C|3E|3F|5C|7C)", re.IGNORECASE)


def load_recognizer(path: Path, n_jobs: int | None = None, **parameters: Any) -> "Recognizer":
    """A fitted recogniser, from examples with these parameters, or from a model file."""
    from congeal.recognition import Recognizer

    if holds_examples(path):
        return Recognizer(n_jobs=n_jobs, **parameters).fit(*read_examples(path))
    model = load(path)
    if not isinstance(model, Recognizer):
        raise InputError(f"{path} holds a {type(model).__name__}, not a Recognizer.")
    model.set_params(n_jobs=n_jobs)
    if parameters:
        raise InputError(
            f"{path} is a fitted model, so {' and '.join(parameters)} cannot be changed. "
            "Fit it again from its examples."
        )
    return model


def holds_examples(path: Path) -> bool:
    """Whether a path names examples. Any other is taken for a model file."""
    return path.is_dir() or path.suffix.lower() in _TABLE_SUFFIXES or is_image_file(path)


def read_examples(path: Path) -> tuple[ImageSet, Array]:
    """The images, still unread, and their labels as text."""
    if path.is_dir():
        images, labels = _from_folder(path)
    elif path.suffix.lower() in _TABLE_SUFFIXES:
        images, labels = _from_table(path)
    elif is_array_file(path):
        images, labels = _from_arrays(path)
    else:
        raise InputError(
            f"{path} has no labels. Give a folder with one subfolder or one file a class, "
            "or a CSV of file,label."
        )
    return _with_placements(images), np.array(labels, str)


def label_of(name: str) -> str:
    """The label that a folder's or file's name stands for.

    `%2F` is a slash, and so on. A final `%00` is dropped, so that `a` and `A%00` can sit side by
    side where names ignore case.
    """
    return _ESCAPE.sub(lambda code: unquote(code[0]), name.removesuffix("%00"))


def is_placeholder(label: str) -> bool:
    """Whether a label is one that `discover` gave to a group, which nobody has named yet."""
    return re.fullmatch("group-[0-9]{3,}b*", label) is not None


def _from_folder(folder: Path) -> tuple[ImageSet, list[str]]:
    """Once some groups have been named, the unnamed ones are not classes."""
    entries = [
        entry
        for entry in sorted(folder.iterdir(), key=natural_order)
        if not is_litter(entry.name) and (entry.is_dir() or is_image_file(entry))
    ]
    sources: list[Source] = []
    labels = []
    for entry in [entry for entry in entries if not is_placeholder(entry.name)] or entries:
        images = as_images(entry)
        sources += images.sources
        name = entry.name if entry.is_dir() else entry.stem
        labels += [label_of(name)] * len(images)
    if not labels:
        raise InputError(f"There are no images in {folder}.")
    return ImageSet.from_sources(sources), labels


def _from_table(path: Path) -> tuple[ImageSet, list[str]]:
    from congeal.files.tables import read_text_table

    table = read_text_table(path).rename(columns=lambda name: name.strip().lower())
    if any(list(table.columns).count(name) != 1 for name in ("file", "label")):
        found = ", ".join(table.columns)
        raise InputError(f"{path} needs one column 'file' and one 'label'; it has: {found}.")
    if table.empty:
        raise InputError(f"{path} lists no examples.")
    numbers: dict[Path, int] = {}
    sources: list[Source] = []
    origin = []
    for line, name, label in table[["file", "label"]].itertuples():
        if not name.strip() or not label.strip():
            missing = "label" if name.strip() else "file"
            raise InputError(f"{path}, line {line}: the {missing} is empty.")
        file, position = _locate(name.strip(), path, line)
        if file not in numbers:
            numbers[file] = len(sources)
            sources.append(open_file(file))
        count = len(sources[numbers[file]])
        if position is not None and position >= count:
            raise InputError(f"{path}, line {line}: {file} holds only {counted(count, 'image')}.")
        positions = range(count) if position is None else [position]
        origin += [(numbers[file], place, label.strip()) for place in positions]
    return ImageSet(sources, np.array([row[:2] for row in origin])), [row[2] for row in origin]


def _locate(name: str, table: Path, line: int) -> tuple[Path, int | None]:
    """A file beside the table or, as `labels.csv` gives it, from the working folder."""
    numbered = re.fullmatch(r"(.+)#([0-9]{1,9})", name)
    text, position = (numbered[1], int(numbered[2])) if numbered else (name, None)
    for file in (table.parent / text, table.parent / text.replace("\\", "/"), Path(text)):
        if file.is_file():
            return file, position
    raise InputError(f"{table}, line {line}: there is no file {table.parent / text}.")


def _from_arrays(path: Path) -> tuple[ImageSet, list[str]]:
    source = open_file(path)
    if isinstance(source, BrokenFile):
        raise InputError(f"Cannot read {path}: {source.reason}.")
    try:
        if path.suffix.lower() == ".npz":
            with open_archive(path) as archive:
                labels = archive["labels"]
        else:
            labels = read_idx(path.with_name(re.sub("images(.)idx3", r"labels\1idx1", path.name)))
    except Exception as error:  # Decoders raise errors of many kinds on damaged files.
        raise InputError(
            f"Cannot find labels for {path} ({describe(error)}). A .npz file needs an array named "
            "'labels'; NAME-images-idx3-ubyte needs NAME-labels-idx1-ubyte beside it."
        ) from None
    if labels.shape != (len(source),):
        raise InputError(f"{path} has {len(source)} images, but labels of shape {labels.shape}.")
    return ImageSet.from_sources([source]), labels.astype(str).tolist()


def _with_placements(images: ImageSet) -> ImageSet:
    placements = np.full((len(images.sources), 2), np.nan)
    for source, placement in zip(images.sources, placements, strict=True):
        if source.name.lower().endswith(".png"):
            try:
                with Image.open(source.name, formats=["PNG"]) as picture:
                    if PLACEMENT_KEY in picture.info:
                        placement[:] = np.array(picture.info[PLACEMENT_KEY].split(","), float)
            except Exception:  # A damaged file is reported, by name, when its pixels are read.
                continue
    return replace(images, placement=placements[images.origin[:, 0]])
