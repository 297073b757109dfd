"""The inputs of `congeal discover`, which are glyphs or pages, and what it keeps for a review."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from congeal.arrays import Array
from congeal.errors import InputError
from congeal.files.glyphs import writing_glyphs
from congeal.files.output import replacing
from congeal.files.pages import CROPS_FILE
from congeal.images import ImageSet
from congeal.images.collection import WORKING_FILES
from congeal.images.sources import InMemory
from congeal.pages import Glyphs, segment
from congeal.pages.glyphs import as_glyphs
from congeal.pages.segmentation import cut_page
from congeal.pages.spacing import number_words
from congeal.pages.visiting import map_pages

_MEANS_FILE = "means.npy"
_SMALLEST_PAGE = 160  # Its longer side, in pixels.
_FEWEST_ON_A_PAGE = 12  # More than the parts of any one symbol.


def input_images(images: ImageSet, output: Path) -> ImageSet:
    """The images, less those that an earlier run wrote, if its output lies among them."""
    root = output.resolve()
    parents = [Path(source.name).parent for source in images.sources]
    is_ours = {parent: root in parent.resolve().parents for parent in set(parents)}
    keep = ~np.array([is_ours[parent] for parent in parents], bool)[images.origin[:, 0]]
    if not keep.any():
        raise InputError(f"The images are in folders of {output}. Choose another output with -o.")
    return images.select(keep)


def are_pages(images: ImageSet) -> bool:
    """Whether most of a few images, taken from all over, hold many glyphs each."""
    votes = []
    for image in images.select(slice(0, None, len(images) // 5 + 1)).read_each():
        if isinstance(image, InputError):
            continue
        if max(image.shape[:2]) < _SMALLEST_PAGE:
            votes.append(False)
        elif count := len(segment(image)):
            votes.append(count >= _FEWEST_ON_A_PAGE)
    return 2 * sum(votes) >= len(votes) > 0


@dataclass(frozen=True)
class CutPages:
    """The name, glyphs and size of type at each glyph for every readable page; and the others."""

    pages: list[tuple[str, Glyphs, Array]]
    failed: list[str]
    reasons: list[str]

    @classmethod
    def of(cls, pages: ImageSet, n_jobs: int | None) -> "CutPages":
        """Cut pages into glyphs, with only a few whole pages in memory at a time."""
        cut = cls([], [], [])
        for name, outcome in map_pages(_cut, pages, n_jobs):
            if isinstance(outcome, InputError):
                cut.failed.append(name)
                cut.reasons.append(str(outcome))
            else:
                cut.pages.append((name, *outcome))
        return cut

    def images(self) -> ImageSet:
        """Every glyph, in order."""
        crops = [image for _, glyphs, _ in self.pages for image in glyphs.images]
        placement = [np.empty((0, 2)), *(glyphs.placement for _, glyphs, _ in self.pages)]
        return ImageSet.from_sources([InMemory("", crops)], np.concatenate(placement))

    def table(self, group: Array) -> pd.DataFrame:
        """Each glyph's page, line, word and box. Groups serve as letters in finding the spaces."""
        tables, start = [], 0
        for name, glyphs, unit in self.pages:
            kinds, start = group[start : start + len(glyphs)], start + len(glyphs)
            table = glyphs.to_frame()
            table.insert(1, "word", number_words(glyphs.boxes, glyphs.line, unit, kinds))
            table.insert(0, "page", name)
            tables += [table] if len(table) else []
        return pd.concat(tables, ignore_index=True)

    def save(self, folder: Path) -> None:
        """Keep the crops."""
        with writing_glyphs(folder / WORKING_FILES / CROPS_FILE) as add:
            for _, glyphs, _ in self.pages:
                add(glyphs)


def _cut(page: Array) -> tuple[Glyphs, Array]:
    cutouts, zoom = cut_page(page)
    return as_glyphs(cutouts, zoom), np.array([cutout.unit for cutout in cutouts]) / zoom


def save_means(folder: Path, means: Array) -> None:
    """Keep the groups' mean pictures."""
    with replacing(folder / WORKING_FILES / _MEANS_FILE) as temporary:
        np.save(temporary, means)


def load_means(folder: Path) -> Array:
    """The groups' mean pictures."""
    return np.load(folder / WORKING_FILES / _MEANS_FILE)
