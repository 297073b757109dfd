"""What a run of `label`, `read` or `discover` leaves behind so that it can be reviewed."""

import json
import os
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

from congeal.errors import InputError
from congeal.files.output import write_text
from congeal.images.collection import WORKING_FILES

_FORMAT = 1


@dataclass(frozen=True)
class Run:
    """A command and its arguments, as they were given.

    Attributes
    ----------
    columns : the table that it made, where that cannot be made again from the arguments. This copy
        stays in step with the crops, whatever a spreadsheet does to the CSV file.
    """

    command: str
    inputs: list[Path]
    examples: Path | None = None
    network: Path | None = None
    rotate: bool = False
    mirror: bool = False
    columns: dict[str, list[Any]] = field(default_factory=dict)

    def save(self, folder: Path) -> None:
        """Record the run, and the working directory that its paths start from."""
        starts = [str(Path.cwd())]
        if folder.resolve().drive == Path.cwd().drive:
            starts.insert(0, os.path.relpath(Path.cwd(), folder.resolve()))
        record = {"format": _FORMAT, "starts": starts, "run": vars(self)}
        write_text(run_file(folder), json.dumps(record, default=str))

    @classmethod
    def load(cls, folder: Path) -> tuple[Self, Path]:
        """The last run into a folder, and the directory that its paths start from."""
        if not run_file(folder).is_file():
            raise InputError(f"{folder} is not the output of congeal label, read or discover.")
        try:
            record = json.loads(run_file(folder).read_bytes())
            if record["format"] != _FORMAT:
                raise ValueError("its format is not this version's")
            fields = record["run"]
            paths = {name: fields[name] and Path(fields[name]) for name in ("examples", "network")}
            run = cls(**fields | paths | {"inputs": [Path(path) for path in fields["inputs"]]})
            starts = [(folder / start).resolve() for start in record["starts"]]
        except (KeyError, TypeError, ValueError) as error:
            raise InputError(
                f"Cannot read {run_file(folder)} ({error}). Run the command that made it again."
            ) from None
        # The results may have been moved, with their inputs or without.
        needed = [*run.inputs, *filter(None, [run.examples])]
        starts = [*filter(Path.is_dir, starts), Path.cwd()]
        return run, max(starts, key=lambda start: sum((start / path).exists() for path in needed))


def refuse_writing_among(examples: Path, output: Path) -> None:
    """Refuse an output inside the examples' folder, where the next run would trip over it."""
    if output.resolve().is_relative_to(examples.resolve()):
        raise InputError(f"Results in {examples} would be taken for examples. Choose another -o.")


def refuse_replacing_foreign(folder: Path, names: Iterable[str]) -> None:
    """Refuse to go on if a result of one of these names would replace a file that is not ours.

    A folder is ours once it has working files, which are made before any result is written.
    """
    if (folder / WORKING_FILES).is_dir():
        return
    for path in (folder / name for name in names):
        if path.exists():
            raise InputError(
                f"A result would replace {path}, in a folder that is not an earlier output of "
                "congeal label, read or discover. Move that file or choose another -o."
            )


def run_file(folder: Path) -> Path:
    """Where the record of the last run into a folder is."""
    return folder / WORKING_FILES / "run.json"
