"""Label one example of each symbol, and get the whole collection labelled.

Names load on first use, so importing the package costs neither Numba nor scikit-learn.
"""

from importlib import import_module
from typing import Any

_NAMES_BY_MODULE = {
    "alignment": ("Congealer", "tangent_distance"),
    "errors": ("InputError",),
    "files.model": ("load", "save"),
    "geometry": ("Affine", "TransformDensity"),
    "images": ("read_image",),
    "linear": ("CCA", "PCA", "Moments", "SubspaceClassifier"),
    "operators": ("PairOperators",),
    "pages": ("find", "segment"),
    "recognition": ("Recognizer", "discover"),
    "stereo": ("disparity",),
}
_MODULE_BY_NAME = {name: module for module, names in _NAMES_BY_MODULE.items() for name in names}
_PACKAGES = {module.partition(".")[0] for module in _NAMES_BY_MODULE} | {"plot"}

__all__ = sorted(_MODULE_BY_NAME)


def __getattr__(name: str) -> Any:
    if name in _MODULE_BY_NAME:
        return getattr(import_module(f"congeal.{_MODULE_BY_NAME[name]}"), name)
    if name in _PACKAGES:
        return import_module(f"congeal.{name}")
    if name == "__version__":
        return import_module("importlib.metadata").version("congeal")
    raise AttributeError(f"module 'congeal' has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, *_PACKAGES]
