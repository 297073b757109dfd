"""The command line: parse, call, print.

Commands import the library inside their bodies, so that `--help` answers at once.
"""

import pkgutil
from importlib import import_module

import typer

from congeal.cli import commands
from congeal.cli.console import with_plain_errors

app = typer.Typer(
    help="Label one example of each symbol, and get the whole collection labelled.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)


@app.callback()
def _root() -> None:
    pass


for _module in pkgutil.iter_modules(commands.__path__):
    _command = getattr(import_module(f"{commands.__name__}.{_module.name}"), _module.name)
    app.command()(with_plain_errors(_command))


def main() -> None:
    """Run the command named in `sys.argv`."""
    app(prog_name="congeal")
