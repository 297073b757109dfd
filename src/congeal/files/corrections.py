"""What the user has said about images, kept by their content so that it outlives any rerun."""

import hashlib
import io
import json
import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

import numpy as np
from PIL import Image, PngImagePlugin

from congeal.arrays import Array
from congeal.errors import InputError
from congeal.files.examples import PLACEMENT_KEY
from congeal.files.output import replacing
from congeal.images import ImageSet, to_grey
from congeal.images.collection import WORKING_FILES
from congeal.parallel import map_chunks
from congeal.wording import counted

CORRECTIONS_FILE = "corrections.json"
_FORMAT = 1


@dataclass(frozen=True)
class Corrections:
    """The content of `corrections.json`.

    Attributes
    ----------
    answers : the label of each image that was corrected or confirmed, by its key.
    names : for each image of a discovered group that was named, by its key, that name.
    renames : the new name of each class of examples that was renamed.
    pieces : the label of each piece of a broken glyph that was joined, by its key and its place.
        The first piece stands for the whole glyph, and the others are ignored.
    """

    answers: dict[str, str] = field(default_factory=dict)
    names: dict[str, str] = field(default_factory=dict)
    renames: dict[str, str] = field(default_factory=dict)
    pieces: dict[str, str] = field(default_factory=dict)

    def __bool__(self) -> bool:
        return any(vars(self).values())

    @property
    def summary(self) -> str:
        """A sentence for a command that has applied them."""
        names = len({*self.names.values(), *self.renames.values()})
        answers = len(self.answers) + len(self.pieces)
        return f"Applied {counted(answers, 'answer')} and {counted(names, 'name')} from the review."

    @classmethod
    def load(cls, folder: Path) -> Self:
        """A folder's corrections. A damaged file is an error, so that it is never written over."""
        path = folder / CORRECTIONS_FILE
        if not path.exists():
            return cls()
        try:
            record = json.loads(path.read_bytes())
            if record.pop("format") != _FORMAT:
                raise ValueError("its format is not this version's")
            labels = set().union(*(part.values() for part in record.values()))
            if not all(isinstance(label, str) and label for label in labels):
                raise ValueError("every label must be text")
            return cls(**record)
        except (AttributeError, KeyError, TypeError, ValueError) as error:
            raise InputError(f"Cannot read {path} ({error}). Repair it or move it away.") from None

    def save(self, folder: Path) -> None:
        """Replace the file, and wait until it is on the disk."""
        record = {"format": _FORMAT} | vars(self)
        # One entry a line. Indenting would use the encoder that is ten times slower.
        text = json.dumps(record, separators=(",\n", ": "), ensure_ascii=False)
        with (
            replacing(folder / CORRECTIONS_FILE) as temporary,
            temporary.open("w", encoding="utf-8", errors="backslashreplace") as file,
        ):
            file.write(text)
            file.flush()
            os.fsync(file.fileno())


def content_keys(images: ImageSet, n_jobs: int | None = 1) -> Array:
    """A digest of each image's pixels, or "" for an unreadable one."""

    def keys(rows: slice) -> list[str]:
        return [_key(image) for image in images.select(rows).read_each()]

    parts = map_chunks(keys, len(images), 4096, n_jobs)
    return np.array([key for part in parts for key in part], object)


def _key(image: Array | InputError) -> str:
    if isinstance(image, InputError):
        return ""
    return hashlib.sha256(str(image.shape).encode() + image.tobytes()).hexdigest()[:20]


def corrected_images_folder(folder: Path) -> Path:
    """Where each corrected image is copied, as KEY.png, to be an example in later runs too."""
    return folder / WORKING_FILES / "corrected"


def as_png_files(images: ImageSet) -> list[bytes]:
    """Each image as the bytes of a PNG file that records its placement on the line, if any."""
    files = []
    for row, image in enumerate(images):
        if image.dtype != np.uint8 or image.shape[2:] not in ((), (3,)):
            grey = to_grey(image)
            image = np.rint(np.interp(grey, (grey.min(), grey.max()), (0, 255))).astype(np.uint8)
        text = PngImagePlugin.PngInfo()
        if images.placement is not None and np.isfinite(images.placement[row]).all():
            text.add_text(PLACEMENT_KEY, "{:.4f},{:.4f}".format(*images.placement[row]))
        file = io.BytesIO()
        Image.fromarray(image).save(file, "png", pnginfo=text, compress_level=1)
        files.append(file.getvalue())
    return files
