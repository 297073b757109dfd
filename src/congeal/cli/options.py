"""Arguments and options that mean the same in every command."""

from pathlib import Path
from typing import Annotated, Any

import typer

Examples = Annotated[
    Path,
    typer.Argument(
        exists=True,
        help="A folder with one subfolder or one file a class, a CSV of file,label, "
        "or a model file.",
    ),
]
Images = Annotated[
    list[Path], typer.Argument(help="Image files, folders, TIFF stacks, .npy, .npz or IDX files.")
]
Pages = Annotated[
    list[Path], typer.Argument(help="Scans, drawings, screenshots, PDF files or folders.")
]
OutputFolder = Annotated[
    Path, typer.Option("--output", "-o", file_okay=False, help="The folder to write into.")
]
Jobs = Annotated[
    int | None, typer.Option("--jobs", "-j", min=1, help="Threads to use. [default: every core]")
]
Rotate = Annotated[bool, typer.Option("--rotate", help="A symbol is the same at any angle.")]
Mirror = Annotated[bool, typer.Option("--mirror", help="A symbol is the same when mirrored.")]
Network = Annotated[
    Path | None,
    typer.Option(
        exists=True,
        dir_okay=False,
        help="Use this network from `congeal train`, not the shipped one.",
    ),
]
Scheduler = Annotated[
    str | None,
    typer.Option(metavar="ADDRESS", help="Spread the files over this Dask scheduler's workers."),
]

# For the commands that read tables of measurements.
Ignore = Annotated[
    list[str] | None, typer.Option(help="Columns to leave out. They are copied to scores.csv.")
]
Decimal = Annotated[
    str | None, typer.Option(help="The decimal mark: '.' or ','. [default: as the cells show]")
]
Header = Annotated[
    bool | None,
    typer.Option(
        "--header/--no-header",
        help="Whether the first row names the columns. [default: as it appears]",
        show_default=False,
    ),
]


def recognizer_parameters(
    network: Path | None, rotate: bool = False, mirror: bool = False
) -> dict[str, Any]:
    """The `Recognizer` parameters that these options change from their defaults."""
    parameters: dict[str, Any] = {"rotate": rotate, "mirror": mirror}
    if network:
        from congeal.operators import LearnedFeatures

        parameters["features"] = LearnedFeatures(network)
    return {name: value for name, value in parameters.items() if value}
