"""Open the results in a folder again."""

from collections.abc import Callable, Iterator
from contextlib import chdir, contextmanager
from pathlib import Path
from typing import Any

import pandas as pd

from congeal.errors import InputError
from congeal.files.corrections import Corrections
from congeal.files.discovered import input_images, load_means
from congeal.files.examples import load_recognizer
from congeal.files.glyphs import read_glyphs
from congeal.files.pages import CROPS_FILE, input_pages
from congeal.files.run import Run
from congeal.images import ImageSet, as_images
from congeal.images.collection import WORKING_FILES
from congeal.images.sources import InMemory
from congeal.review.grouped import GroupedImages
from congeal.review.labelled import LabelledImages
from congeal.review.read_pages import ReadPages
from congeal.review.results import Results
from congeal.review.session import Session

ParametersOf = Callable[[Path | None, bool, bool], dict[str, Any]]


@contextmanager
def open_session(
    folder: Path, parameters_of: ParametersOf, n_jobs: int | None
) -> Iterator[Session]:
    """A session on the last run into `folder`, with that run's working directory current.

    `parameters_of(network, rotate, mirror)` gives the recogniser's parameters for those options.
    """
    run, start = Run.load(folder)
    folder = folder.resolve()
    with chdir(start):
        needed = [run.examples, run.network, *([] if "page" in run.columns else run.inputs)]
        for path in filter(None, needed):
            if not path.exists():
                raise InputError(
                    f"{path.absolute()} has gone since congeal {run.command} used it. "
                    "Run that command again with its new place: corrections are kept."
                )
        parameters = parameters_of(run.network, run.rotate, run.mirror)
        results = _results(folder, run, parameters, n_jobs)
        session = Session(results)
        try:
            yield session
        finally:
            session.close()


def _results(folder: Path, run: Run, parameters: dict[str, Any], n_jobs: int | None) -> Results:
    table = pd.DataFrame(run.columns)
    if run.examples is None:
        images = _images(folder, run, table)
        return GroupedImages(folder, images, table, load_means(folder), parameters, n_jobs)
    model = load_recognizer(run.examples, n_jobs, **parameters)
    corrections = Corrections.load(folder)
    if "page" in table:
        return ReadPages(folder, _images(folder, run, table), table, model, corrections)
    return LabelledImages.of(folder, as_images(run.inputs), model, corrections)


def _images(folder: Path, run: Run, table: pd.DataFrame) -> ImageSet:
    """The images that the rows of a run's table stand for."""
    if table.empty:
        raise InputError(f"There are no glyphs in {folder} to review.")
    if "page" in table:
        place = folder / WORKING_FILES if run.command == "discover" else folder
        crops = read_glyphs(place / CROPS_FILE)
        # The file is read a page at a time, and a class draws on every page.
        images = ImageSet.from_sources([InMemory("", list(crops))], crops.placement)
        is_unchanged = len(images) == len(table)
    else:
        images = input_images(input_pages(run.inputs), folder)
        is_unchanged = images.names == table["file"].tolist()
    if not is_unchanged:
        raise InputError(
            f"The images have changed. Run congeal {run.command} again: corrections are kept."
        )
    return images
