"""Train the network behind `LearnedFeatures`. This package needs the `train` extra."""

from congeal.errors import import_extra

import_extra("torch", "train")
import_extra("onnx", "train")

from congeal.training.adapting import Training, train_network  # noqa: E402

__all__ = ["Training", "train_network"]
