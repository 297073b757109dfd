"""`congeal align`."""

import warnings
from pathlib import Path
from typing import Annotated

import typer

from congeal.cli import options
from congeal.cli.console import point_to_report, report_failures, showing_progress, using_scheduler
from congeal.errors import InputError
from congeal.wording import counted


def align(
    images: options.Images,
    output: options.OutputFolder = Path("congeal-align"),
    motion: Annotated[
        str, typer.Option(help="translation, rigid, similarity, affine, projective or elastic.")
    ] = "affine",
    objective: Annotated[
        str, typer.Option(help="entropy (for ink on paper), least_squares or auto.")
    ] = "auto",
    mask: Annotated[
        Path | None,
        typer.Option(
            exists=True, dir_okay=False, help="An image that is black where pixels are ignored."
        ),
    ] = None,
    interpolation: Annotated[str, typer.Option(help="nearest, linear or cubic.")] = "linear",
    fill: Annotated[
        str,
        typer.Option(help="What lies outside an image: a value, border (its median) or edge."),
    ] = "border",
    jobs: options.Jobs = None,
    scheduler: options.Scheduler = None,
) -> None:
    """Align a set of images to one another.

    Writes aligned/, transforms.csv, mean.tif, aligner.congeal and report.html.
    """
    from congeal import Congealer, read_image, save
    from congeal.files import aligned as files
    from congeal.images import to_grey
    from congeal.plot.alignment_report import summary, write_alignment_report

    collection = files.images_to_align(images, output)
    if len(collection) < 2:
        next(iter(collection))  # If it is unreadable, that is the better message.
        raise InputError(f"{collection.names[0]} is one image; aligning needs two or more.")
    looks = {"interpolation": interpolation, "fill": _fill_value(fill)}
    aligner = Congealer(motion, objective=objective, n_jobs=jobs).set_params(**looks)
    output.mkdir(parents=True, exist_ok=True)
    with showing_progress(), using_scheduler(scheduler):
        aligner.fit(collection, mask=to_grey(read_image(mask)) if mask else None)
        names, problems = files.write_aligned(output, collection, aligner.alignment_, jobs, **looks)
    failed = collection.select(problems != "")
    with report_failures(failed.names, problems[problems != ""], len(collection)):
        files.write_transforms(output, collection, aligner.alignment_, names)
        files.write_mean(output, aligner.mean_)
        save(aligner, output / files.MODEL_FILE)
        write_alignment_report(output / "report.html", aligner, collection)
        if leftovers := files.count_leftovers(output, names):
            folder, strays = output / files.IMAGES_FOLDER, counted(leftovers, "file")
            warnings.warn(f"{folder} also holds {strays} from an earlier run.", stacklevel=1)
        typer.echo(summary(aligner))
        point_to_report(output)


def _fill_value(text: str) -> float | str:
    try:
        return text if text in ("border", "edge") else float(text)
    except ValueError:
        raise InputError(f"--fill must be a number, border or edge; got {text!r}.") from None
