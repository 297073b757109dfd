"""Disparity from a rectified pair, with several depths at a pixel for transparent surfaces."""

from congeal.stereo.estimate import Depth, disparity
from congeal.stereo.filters import AdaptedFilters, adapted_filters

__all__ = ["AdaptedFilters", "Depth", "adapted_filters", "disparity"]
