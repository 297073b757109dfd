"""congeal pca"""

from pathlib import Path
from typing import Annotated

import typer

from congeal.cli.console import report_failures, showing_progress, using_scheduler
from congeal.cli.options import OutputFolder, Scheduler
from congeal.cli.table_options import Decimal, Header, Ignore
from congeal.errors import InputError

_DEFAULT_COMPONENTS = 40


def pca(
    inputs: Annotated[
        list[Path],
        typer.Argument(exists=True, help="One table (CSV, TSV, 2-D .npy), or images of one size."),
    ],
    output: OutputFolder = Path("congeal-pca"),
    components: Annotated[
        float | None,
        typer.Option(
            "--components",
            "-k",
            help="A count, or a share of the variance such as 0.95. [default: up to 40]",
        ),
    ] = None,
    columns: Annotated[
        list[str] | None,
        typer.Option(help="Columns to use: a,b or a:d or 2:5. [default: all that hold numbers]"),
    ] = None,
    ignore: Ignore = None,
    standardise: Annotated[
        bool, typer.Option("--standardise", "--standardize", help="Give each column variance 1.")
    ] = False,
    whiten: Annotated[bool, typer.Option("--whiten", help="Give each score variance 1.")] = False,
    size: Annotated[
        int | None, typer.Option(min=2, max=4096, help="Resize images to a square of this side.")
    ] = None,
    decimal: Decimal = None,
    header: Header = None,
    scheduler: Scheduler = None,
) -> None:
    """Find the principal components of a table or of images."""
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
    wrote = f"Wrote {output / 'report.html'} and the results beside it."
    is_stack_of_arrays = len(inputs) > 1 and inputs[0].suffix.lower() == ".npy"
    if not is_stack_of_arrays and all(map(is_table, inputs)):
        if len(inputs) > 1 or size or scheduler:
            raise InputError("A table is analysed alone, and without --size or --scheduler.")
        table = read_table(inputs[0], decimal, header).measurements(columns or (), ignore or ())
        scales = table.deviations() if standardise else None
        fitted = model(*table.values.shape).fit(
            table.values if scales is None else table.values / scales
        )
        typer.echo(f"{reports.write_table_pca(output, fitted, table, scales)}\n{wrote}")
    else:
        if columns or ignore or standardise:
            raise InputError("--columns, --ignore and --standardise are for tables, not images.")
        images = as_images(inputs)
        with showing_progress(), using_scheduler(scheduler):
            stack = read_same_size(images, size)
        fitted = model(len(stack.images), stack.images[0].size).fit(stack.images)
        (failed,) = (stack.problems != "").nonzero()
        with report_failures(images.select(failed).names, stack.problems[failed], len(images)):
            typer.echo(f"{reports.write_image_pca(output, fitted, stack, images.names)}\n{wrote}")
