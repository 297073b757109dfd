"""Arguments and options that mean the same in every command."""

from pathlib import Path
from typing import Annotated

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
OutputFolder = Annotated[
    Path, typer.Option("--output", "-o", file_okay=False, help="The folder to write into.")
]
Jobs = Annotated[
    int | None, typer.Option("--jobs", "-j", min=1, help="Threads to use. [default: every core]")
]
