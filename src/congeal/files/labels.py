"""The files that `congeal label` writes."""

from pathlib import Path

import numpy as np

from congeal.files.output import write_table
from congeal.images import ImageSet
from congeal.recognition import Labelling

LABELS_FILE = "labels.csv"


def write_labels(
    folder: Path, images: ImageSet, result: Labelling, example_names: np.ndarray
) -> None:
    """Replace `labels.csv`: file, label, confidence, status, runner_up and example."""
    table = result.to_frame().round({"confidence": 4})
    table["example"] = np.append(example_names, "").astype(object)[result.example]
    table.insert(0, "file", images.names)
    write_table(folder / LABELS_FILE, table)
