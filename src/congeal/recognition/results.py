"""What a recogniser returns."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from congeal.arrays import Array

if TYPE_CHECKING:
    import pandas as pd

STATUSES = ("accepted", "doubtful", "unknown", "blank", "unreadable")
ACCEPTED, DOUBTFUL, UNKNOWN, BLANK, UNREADABLE = range(len(STATUSES))


@dataclass(frozen=True)
class Labelling:
    """The labels of a collection. Every attribute has one entry for each image.

    Attributes
    ----------
    label : the best guess, even where the status is "unknown". A blank or unreadable image gets
        "" among text labels and -1 among signed numbers.
    confidence : the probability that the label is right.
    status : "accepted", "doubtful", "unknown" (probably a symbol with no example), "blank" or
        "unreadable".
    runner_up : the second-best class.
    example : the index of the example that the image matched, or -1.
    problem : why an image was unreadable, or "".
    """

    label: Array
    confidence: Array
    status: Array
    runner_up: Array
    example: Array
    problem: Array

    def __len__(self) -> int:
        return len(self.label)

    def to_frame(self) -> "pd.DataFrame":
        """One row for each image."""
        import pandas as pd

        columns = ("label", "confidence", "status", "runner_up", "example")
        return pd.DataFrame({name: getattr(self, name) for name in columns})


@dataclass(frozen=True)
class Match:
    """Each image's best label on its own, and its cost: 0 for a copy of an example, infinite
    without ink. Costs can be compared between images."""

    label: Array
    cost: Array


@dataclass(frozen=True)
class Explanation:
    """Why an image got its label. `congeal.plot.explanation` draws it.

    Attributes
    ----------
    label : the answer.
    example : the index of the example that it matched.
    style_cost : the mismatch left after aligning the two, averaged over both directions.
    transform_cost : how unlikely that alignment is under the prior.
    descriptor_cost : the squared distance between their descriptors, which hold the network's view.
    score : the log cost that ranked the classes, from all of these and from size. Lower is better.
    warp : (32, 32, 2). The x, y displacement, in pixels, from each pixel of the example's frame
        to the matching point of the image's.
    angle, mirrored : the pose in which the example was tried; radians, clockwise as displayed.
    image, example_image, aligned : (32, 32). Both in the standard frame, and the image warped onto
        the example.
    runner_up : the same for the second-best class, if there is one.
    """

    label: Any
    example: int
    style_cost: float
    transform_cost: float
    descriptor_cost: float
    score: float
    warp: Array
    angle: float
    mirrored: bool
    image: Array
    example_image: Array
    aligned: Array
    runner_up: "Explanation | None" = None

    @property
    def cost(self) -> float:
        """Style cost plus transform cost."""
        return self.style_cost + self.transform_cost


def labels_or_none(classes: Array, index: Array) -> Array:
    """`classes[index]`, with a value that is no class where the index is -1."""
    if (index >= 0).all():
        return classes[index]
    if classes.dtype.kind in "iuf" and -1 not in classes:
        return np.append(classes.astype(np.result_type(classes, np.int8)), -1)[index]
    is_text = classes.dtype.kind == "U" or isinstance(classes[0], str)
    return np.append(classes, "" if is_text else np.array([None]))[index]
