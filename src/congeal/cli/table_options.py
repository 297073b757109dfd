"""Options of the commands that read tables of measurements."""

from typing import Annotated

import typer

Ignore = Annotated[
    list[str] | None, typer.Option(help="Columns to leave out. They are copied to scores.csv.")
]
Decimal = Annotated[
    str | None, typer.Option(help="The decimal mark, . or , [default: as the cells show]")
]
Header = Annotated[
    bool | None,
    typer.Option(
        "--header/--no-header",
        help="Whether the first row names the columns. [default: as it appears]",
        show_default=False,
    ),
]
