"""Pairwise matching and congealing.

Names load on first use, so that the glyph matcher costs neither scikit-learn nor OpenCV.
"""

from importlib import import_module
from typing import Any

_MODULE_BY_NAME = {
    "AlignedSet": "aligned_set",
    "Congealer": "congealer",
    "Congealing": "streaming",
    "Frame": "frame",
    "Reference": "reference",
    "Target": "funnel",
    "Standard": "trust",
    "tangent_distance": "tangent",
}

__all__ = ["AlignedSet", "Congealer", "tangent_distance"]


def __getattr__(name: str) -> Any:
    if name == "SAVED_TYPES":
        return tuple(__getattr__(kind) for kind in _MODULE_BY_NAME if kind[0].isupper())
    if name in _MODULE_BY_NAME:
        return getattr(import_module(f"{__name__}.{_MODULE_BY_NAME[name]}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
