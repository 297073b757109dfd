"""`congeal cca`."""

from pathlib import Path
from typing import Annotated

import typer

from congeal.cli import options
from congeal.cli.console import point_to_report
from congeal.errors import InputError


def cca(
    table: Annotated[
        Path, typer.Argument(exists=True, dir_okay=False, help="A table (CSV, TSV, 2-D .npy).")
    ],
    second: Annotated[
        Path | None,
        typer.Argument(exists=True, dir_okay=False, help="A table of the same rows, for Y."),
    ] = None,
    output: options.OutputFolder = Path("congeal-cca"),
    x: Annotated[
        list[str] | None,
        typer.Option("--x", "-x", help="Columns of X: a,b or a:d or 2:5. [default: the rest]"),
    ] = None,
    y: Annotated[
        list[str] | None, typer.Option("--y", "-y", help="Columns of Y. [default: the rest]")
    ] = None,
    components: Annotated[
        int | None, typer.Option("--components", "-k", min=1, help="Pairs to keep. [default: all]")
    ] = None,
    ridge: Annotated[
        str, typer.Option(help="From 0 to 1; or two, for X and Y, as 0.1,0.5; or auto.")
    ] = "0",
    permutations: Annotated[
        int, typer.Option(min=0, help="Shuffles for a permutation test, such as 999.")
    ] = 0,
    ignore: options.Ignore = None,
    decimal: options.Decimal = None,
    header: options.Header = None,
) -> None:
    """Find what two tables, or two sets of columns, share.

    Writes correlations.csv, scores.csv, weights.csv, structure.csv and report.html.
    """
    from congeal.files.columns import two_views
    from congeal.files.measurements import read_table
    from congeal.files.output import refuse_overwriting
    from congeal.linear import CCA
    from congeal.plot import linear_reports as reports

    paths = [table, second] if second else [table]
    refuse_overwriting([output / name for name in reports.CCA_FILES], paths)
    model = CCA(components, ridge=_ridge(ridge))
    tables = [read_table(path, decimal, header) for path in paths]
    x_view, y_view = two_views(tables, x or (), y or (), ignore or ())
    tests = model.fit(x_view.values, y_view.values).summary()
    if permutations:
        shuffled = model.permutation_test(x_view.values, y_view.values, permutations)
        tests["permutation_p"] = shuffled.p_value
    typer.echo(reports.write_cca(output, model, x_view, y_view, tests))
    point_to_report(output)


def _ridge(text: str) -> str | tuple[float, float]:
    first, _, last = text.partition(",")
    try:
        return text if text == "auto" else (float(first), float(last or first))
    except ValueError:
        raise InputError(f"--ridge must be auto, or from 0 to 1; got {text!r}.") from None
