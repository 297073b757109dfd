"""The command line: parse, call, print.

Commands import the library inside their bodies, so that `--help` answers at once.
"""

from importlib import import_module
from typing import Annotated

import typer

from congeal import __version__
from congeal.cli.console import with_plain_errors

# In the order that --help lists them. Each is a function in the module of the same name.
_COMMANDS = (
    *("demo", "label", "fit", "discover", "read", "find", "review", "train"),
    *("align", "pca", "cca", "operators", "stereo"),
)

app = typer.Typer(
    help="Label one example of each symbol, and get the whole collection labelled.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)


def _show_version(is_asked: bool) -> None:
    if is_asked:
        typer.echo(f"congeal {__version__}")
        raise typer.Exit


@app.callback()
def _root(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version and exit.")
    ] = False,
) -> None:
    pass


for _name in _COMMANDS:
    _command = getattr(import_module(f"congeal.cli.commands.{_name}"), _name)
    app.command()(with_plain_errors(_command))


def main() -> None:
    """Run the command named in `sys.argv`."""
    app(prog_name="congeal")
