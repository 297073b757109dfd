"""Write result files so that an interruption leaves the earlier ones whole."""

import os
import re
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from congeal.errors import InputError

if TYPE_CHECKING:
    import pandas as pd

# What a spreadsheet would run. A lone sign, a common label here, and a plain number are safe.
_FORMULA = re.compile(r"'*(?![+-]\d+(\.\d+)?\Z)[=+\-@\t\r].", re.DOTALL)


def refuse_overwriting(outputs: Iterable[Path], inputs: Iterable[Path]) -> None:
    """Refuse to go on if one of the results would replace one of the inputs."""
    existing = [path for path in outputs if path.exists()]
    for path in inputs if existing else ():
        if path.exists() and any(map(path.samefile, existing)):
            raise InputError(f"A result would replace the input {path}. Choose another -o.")


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Yield a temporary path, with the same suffix, that becomes `path` if the block succeeds."""
    target = Path(path)
    target.parent.mkdir(parents=True, exist_ok=True)
    temporary = target.with_name(f".partial-{uuid.uuid4().hex[:12]}{target.suffix}")
    try:
        yield temporary
        temporary.replace(target)
    finally:
        temporary.unlink(missing_ok=True)


def write_text(path: Path, text: str) -> None:
    """Replace a UTF-8 text file."""
    with replacing(path) as temporary:
        temporary.write_text(text, encoding="utf-8", errors="backslashreplace", newline="")


def write_table(path: Path, table: "pd.DataFrame") -> None:
    """Replace a CSV file. Text that a spreadsheet would run gets a leading apostrophe."""
    table = table.rename(columns=_as_text)
    for position, dtype in enumerate(table.dtypes):
        if dtype.kind == "O":
            table.isetitem(position, table.iloc[:, position].map(_as_text))
    with replacing(path) as temporary:
        table.to_csv(temporary, index=False, lineterminator="\n", errors="backslashreplace")


def original_text(cell: str) -> str:
    """Take off the apostrophe that `write_table` puts before a formula."""
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell) else cell


def _as_text(cell: object) -> object:
    return f"'{cell}" if isinstance(cell, str) and _FORMULA.match(cell) else cell
