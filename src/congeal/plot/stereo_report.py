"""What `congeal stereo` writes: the maps, their pictures and a report."""

from pathlib import Path

import numpy as np
from PIL import Image

from congeal.files.output import replacing
from congeal.files.pfm import write_pfm
from congeal.plot.report import Section, write_report
from congeal.plot.stereo import certainty_map, disparity_map
from congeal.stereo import Depth
from congeal.stereo.estimate import MAX_LAYERS


def _layer_paths(folder: Path, layer: int) -> tuple[Path, Path]:
    suffix = f"-{layer + 1}" if layer else ""
    return folder / f"disparity{suffix}.pfm", folder / f"certainty{suffix}.pfm"


def output_paths(folder: Path) -> list[Path]:
    """Every file that `write_results` may replace or remove."""
    pictures = ("disparity.png", "certainty.png", "valid.png", "report.html")
    maps = [path for layer in range(MAX_LAYERS) for path in _layer_paths(folder, layer)]
    return maps + [folder / name for name in pictures]


def write_results(folder: Path, depth: Depth, title: str) -> str:
    """Write the maps, their pictures and a report. Returns a summary."""
    disparity, certainty, valid = (
        values.reshape(-1, *values.shape[-2:])
        for values in (depth.disparity, depth.certainty, depth.valid)
    )
    for layer in range(MAX_LAYERS):
        for path, values in zip(_layer_paths(folder, layer), (disparity, certainty), strict=True):
            if layer < len(values):
                write_pfm(path, values[layer])
            else:  # An earlier run's layer would pass for one of this scene's.
                path.unlink(missing_ok=True)
    with replacing(folder / "valid.png") as temporary:
        Image.fromarray(valid[0] * np.uint8(255)).save(temporary)
    figures = {"disparity": disparity_map(depth), "certainty": certainty_map(depth)}
    for name, figure in figures.items():
        with replacing(folder / f"{name}.png") as temporary:
            figure.savefig(temporary, dpi=130)

    summary = (
        f"Searched {valid.shape[2]} x {valid.shape[1]} pixels at disparities from "
        f"{depth.min_disparity} to {depth.max_disparity}. "
        f"{valid[0].mean():.1%} were measured and the rest filled in."
    )
    for number, present in enumerate(valid[1:], 2):
        summary += f" {present.mean():.1%} have a layer {number}."
    about_disparity = "How far each point of the left view moves leftwards in the right view. "
    about_disparity += "Larger is nearer."
    about_certainty = "Grey was not measured: hidden in the right view, ambiguous, or absent."
    sections = [
        Section("Disparity", about_disparity, figures["disparity"]),
        Section("Certainty", about_certainty, figures["certainty"]),
    ]
    write_report(folder / "report.html", title, summary, sections)
    return summary
