"""Train the network behind `LearnedFeatures`. This package needs the `train` extra."""
