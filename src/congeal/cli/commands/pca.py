"""`congeal pca`."""

from pathlib import Path
from typing import Annotated

import typer

from congeal.cli import options
from congeal.cli.console import point_to_report, report_failures, showing_progress, using_scheduler
from congeal.errors import InputError

_DEFAULT_COMPONENTS = 40


def pca(
    inputs: Annotated[
        list[Path],
        typer.Argument(exists=True, help="One table (CSV, TSV, 2-D .npy), or images of one size."),
    ],
    output: options.OutputFolder = Path("congeal-pca"),
    components: Annotated[
        float | None,
        typer.Option(
            "--components",
            "-k",
            help="Components to keep, or a share of the variance: 0.95. [default: up to 40]",
        ),
    ] = None,
    columns: Annotated[
        list[str] | None,
        typer.Option(help="Columns to use: a,b or a:d or 2:5. [default: all that hold numbers]"),
    ] = None,
    ignore: options.Ignore = None,
    standardise: Annotated[
        bool, typer.Option("--standardise", "--standardize", help="Give each column variance 1.")
    ] = False,
    whiten: Annotated[bool, typer.Option("--whiten", help="Give each score variance 1.")] = False,
    size: Annotated[
        int | None, typer.Option(min=2, max=4096, help="Resize images to a square of this side.")
    ] = None,
    decimal: options.Decimal = None,
    header: options.Header = None,
    scheduler: options.Scheduler = None,
) -> None:
    """Find the principal components of a table or of images.

    Writes scores.csv, variance.csv, report.html, and loadings.csv for a table or components.npz
    for images.
    """
    from congeal.files.measurements import is_table, read_table
    from congeal.files.output import refuse_overwriting
    from congeal.files.stacks import read_same_size
    from congeal.images import as_images
    from congeal.linear import PCA
    from congeal.plot import linear_reports as reports

    def model(count: int, width: int) -> PCA:
        wanted = (
            min(_DEFAULT_COMPONENTS, max(count - 1, 1), width) if components is None else components
        )
        return PCA(int(wanted) if float(wanted).is_integer() else wanted, whiten=whiten)

    refuse_overwriting([output / name for name in reports.PCA_FILES], inputs)
    is_stack_of_arrays = len(inputs) > 1 and inputs[0].suffix.lower() == ".npy"
    if not is_stack_of_arrays and all(map(is_table, inputs)):
        if len(inputs) > 1 or size or scheduler:
            raise InputError("A table is analysed alone, and without --size or --scheduler.")
        table = read_table(inputs[0], decimal, header).measurements(columns or (), ignore or ())
        scales = table.deviations() if standardise else None
        fitted = model(*table.values.shape).fit(
            table.values if scales is None else table.values / scales
        )
        typer.echo(reports.write_table_pca(output, fitted, table, scales))
        point_to_report(output)
    else:
        if columns or ignore or standardise:
            raise InputError("--columns, --ignore and --standardise are for tables, not images.")
        images = as_images(inputs)
        with showing_progress(), using_scheduler(scheduler):
            stack = read_same_size(images, size)
        fitted = model(len(stack.images), stack.images[0].size).fit(stack.images)
        (failed,) = (stack.problems != "").nonzero()
        with report_failures(images.select(failed).names, stack.problems[failed], len(images)):
            typer.echo(reports.write_image_pca(output, fitted, stack, images.names))
            point_to_report(output)
