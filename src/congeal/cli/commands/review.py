"""`congeal review`."""

from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Annotated

import typer

from congeal.cli import options
from congeal.cli.console import showing_progress
from congeal.errors import import_extra
from congeal.wording import counted


def review(
    folder: Annotated[
        Path,
        typer.Argument(exists=True, file_okay=False, help="The output of label, read or discover."),
    ],
    port: Annotated[
        int, typer.Option(min=0, max=65535, show_default=False, help="[default: any free port]")
    ] = 0,
    browser: Annotated[bool, typer.Option(help="Open the page in a browser.")] = True,
    jobs: options.Jobs = None,
) -> None:
    """Name groups and correct labels in the browser.

    Only this machine can reach the page. Each correction is saved at once in corrections.json, and
    updates the other labels and the files in the folder. Ctrl+C stops.
    """
    import threading
    import webbrowser

    from congeal.review.opening import open_session

    server = import_extra("congeal.review.server", "review")
    with ExitStack() as stack:
        listener = stack.enter_context(server.listen(port))
        with showing_progress():
            session = stack.enter_context(open_session(folder, options.recognizer_parameters, jobs))
        address = "http://{}:{}/".format(*listener.getsockname())
        with suppress(KeyboardInterrupt):
            images = counted(len(session.result), "image")
            typer.echo(f"Reviewing {images} at {address} (Ctrl+C stops)")
            if browser:  # Some browsers keep the caller waiting until they close.
                threading.Thread(target=webbrowser.open, args=[address], daemon=True).start()
            server.build_server(session).run([listener])
        with showing_progress():
            session.close()
    typer.echo(f"Stopped. Every correction is in {folder}: {session.results.files}.")
