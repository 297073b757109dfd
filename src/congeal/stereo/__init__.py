"""Disparity from a rectified pair, with several depths at a pixel where surfaces are transparent."""

from congeal.stereo.estimate import Depth, disparity

__all__ = ["Depth", "disparity"]
