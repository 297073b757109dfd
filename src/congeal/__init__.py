"""Label one example of each symbol, and get the whole collection labelled.

Names load on first use, so importing the package costs neither Numba nor scikit-learn.
"""

from congeal.lazy import exports

__version__ = "0.1.0"

__all__, __getattr__, __dir__ = exports(
    __name__,
    {
        "alignment": ("Congealer", "tangent_distance"),
        "errors": ("InputError",),
        "files.model": ("load", "save"),
        "geometry": ("Affine", "TransformDensity"),
        "images": ("read_image",),
        "linear": ("CCA", "PCA", "Moments", "SubspaceClassifier"),
        "operators": ("PairOperators",),
        "pages": ("find", "segment"),
        "plot": (),
        "recognition": ("Recognizer", "discover"),
        "stereo": ("disparity",),
    },
)
