"""Self-contained HTML reports."""

import base64
import io
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from PIL import Image

from congeal.arrays import Array
from congeal.files.output import write_text

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure


@dataclass(frozen=True)
class Section:
    """One part of a report: a heading, then any of a paragraph, a figure and a table."""

    heading: str
    text: str = ""
    figure: "Figure | None" = None
    table: "pd.DataFrame | None" = None


def write_report(path: Path, title: str, summary: str, sections: Sequence[Section]) -> None:
    """Replace `path` with a page made of sections."""
    write_text(path, render("sections.html", title=title, summary=summary, sections=sections))


def render(template: str, **values: Any) -> str:
    """Fill a template of this package, escaping every value."""
    return _environment().get_template(template).render(**values)


def image_uri(pixels: Array) -> str:
    """A uint8 image as a data URI."""
    buffer = io.BytesIO()
    Image.fromarray(pixels).save(buffer, "png", compress_level=3)
    return _png_uri(buffer)


def figure_uri(figure: "Figure") -> str:
    """A figure as a data URI."""
    buffer = io.BytesIO()
    figure.savefig(buffer, format="png", dpi=110)
    return _png_uri(buffer)


def _png_uri(buffer: io.BytesIO) -> str:
    return "data:image/png;base64," + base64.b64encode(buffer.getvalue()).decode()


def _cell(value: object) -> str:
    return f"{value:.4g}" if isinstance(value, float) else str(value)


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader("congeal.plot"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(figure_uri=figure_uri, cell=_cell)
    return environment
