"""The estimator that labels glyphs from examples."""

from collections.abc import Sequence
from functools import partial
from typing import Any, Self

import numpy as np
from scipy.special import softmax
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags
from sklearn.utils.multiclass import type_of_target
from sklearn.utils.validation import check_is_fitted, column_or_1d, validate_data

from congeal.arrays import Array
from congeal.distributed import is_dask_array, map_rows
from congeal.errors import InputError
from congeal.images import ImageSet, as_image, as_images
from congeal.recognition.collection import Collection
from congeal.recognition.confidence import own_evidence
from congeal.recognition.engine import Engine, Settings
from congeal.recognition.examples import Examples
from congeal.recognition.explaining import explain
from congeal.recognition.results import Explanation, Labelling, Match, labels_or_none


class Recognizer(ClassifierMixin, BaseEstimator):
    """Label glyphs from as little as one example of each symbol.

    Each image is normalised and described. The descriptors shortlist classes, and those left in
    doubt are aligned to the image and scored by style cost plus transform cost.

    Images are an (n, h, w) or (n, h, w, channels) array, a sequence of arrays or paths of any
    sizes, or the result of `segment`. Ink may be dark or light.

    Parameters
    ----------
    motion : "elastic", "affine", "tangent" or "none". The warps that alignment may use.
    features : "learned" (the shipped network with orientation maps), "orientation", "pixels", or
        a feature map: a function or fitted transformer from (n, 32, 32) glyphs to (n, d) rows.
    prior : a `TransformDensity`, a `WarpPrior`, or None for the one learned from Omniglot.
    style : "examples" aligns an image to single examples. "canonical" is Miller's classifier: it
        congeals each class, and aligns the image to the class's mean.
    rotate, mirror : whether a symbol is the same at any angle, and when mirrored.
    image_shape : the (h, w) of flattened images. Only a 2-D `X` needs it.
    n_jobs : threads; None uses every core. The answers do not depend on it.

    Attributes
    ----------
    classes_ : the labels, sorted.
    examples_ : the examples in the order given, with `.frames`, `.labels` and `.names`.

    Examples
    --------
    >>> from congeal import Recognizer
    >>> from congeal.sample import load_digits
    >>> images, digits = load_digits()
    >>> model = Recognizer().fit(images[:20], digits[:20])
    >>> model.predict(images[20:24])
    array([4, 0, 9, 1])
    """

    def __init__(
        self,
        motion: str = "elastic",
        features: Any = "learned",
        prior: Any = None,
        *,
        style: str = "examples",
        rotate: bool = False,
        mirror: bool = False,
        image_shape: Sequence[int] | None = None,
        n_jobs: int | None = None,
    ) -> None:
        self.motion = motion
        self.features = features
        self.prior = prior
        self.style = style
        self.rotate = rotate
        self.mirror = mirror
        self.image_shape = image_shape
        self.n_jobs = n_jobs

    def fit(self, X: Any, y: Any) -> Self:
        """Learn from images `X` and their labels `y`, forgetting any earlier examples."""
        settings = self._settings()
        return self._use(Engine(self._read_examples(X, y, reset=True), settings, self.n_jobs))

    def partial_fit(self, X: Any, y: Any, classes: Any = None) -> Self:
        """Add examples, of known classes or new ones, without describing the earlier ones again.

        The result is that of one `fit` on all of them. `classes` is accepted and not needed.
        """
        if not hasattr(self, "examples_"):
            return self.fit(X, y)
        added = self._read_examples(X, y, reset=False)
        if isinstance(added.labels[0], str) != isinstance(self.classes_[0], str):
            raise InputError("Labels must be all text or all numbers, as in the earlier examples.")
        return self._use(self._engine.extended(added, self.n_jobs))

    def with_examples(self, examples: Examples) -> Self:
        """A new recogniser with these parameters, fitted on examples that are already read."""
        return self.__sklearn_clone__()._use(Engine(examples, self._settings(), self.n_jobs))

    def predict(self, X: Any) -> Array:
        """The label of each image, judged on its own. A Dask array gives a lazy Dask array.

        A blank or unreadable image gets "" among text labels and -1 among numbers.
        """
        if is_dask_array(X):
            check_is_fitted(self)
            dtype = labels_or_none(self.classes_, np.array([-1])).dtype
            return map_rows(partial(_on_one_thread, self, "predict"), X, (), dtype)
        return self.match(X).label

    def predict_proba(self, X: Any) -> Array:
        """Probabilities, (n, classes), for each image on its own, given that it is one of them."""
        if is_dask_array(X):
            check_is_fitted(self)
            function = partial(_on_one_thread, self, "predict_proba")
            return map_rows(function, X, self.classes_.shape, np.float64)
        images = self._images(X)
        scores = self._engine.score(images, self.n_jobs)
        own = own_evidence(scores.log_cost, scores.costs, np.median(self._engine.index.counts))
        probabilities = np.zeros((len(scores), len(self.classes_)))
        np.put_along_axis(probabilities, scores.classes, softmax(own.astype(float), axis=1), 1)
        probabilities[~scores.has_ink] = 1 / len(self.classes_)
        return probabilities

    def match(self, X: Any) -> Match:
        """Each image's label on its own, with a cost that can be compared between images."""
        images = self._images(X)
        scores = self._engine.score(images, self.n_jobs)
        label = labels_or_none(self.classes_, np.where(scores.has_ink, scores.classes[:, 0], -1))
        return Match(label, np.where(scores.has_ink, scores.costs[:, 0], np.inf))

    def label(self, X: Any) -> Labelling:
        """Label the images as one collection, in which they help each other.

        Classes need not be balanced or all present, and symbols without an example are looked for.
        """
        return self.collect(X).label()

    def collect(self, X: Any) -> Collection:
        """Do the slow part of `label` once, to relabel a collection as answers come in."""
        images = self._images(X)
        return self._engine.collect(images, self.n_jobs)

    def explain(self, image: Any) -> Explanation:
        """The example, warp and costs behind `predict`'s answer for one image."""
        check_is_fitted(self)
        is_flat = self.image_shape is not None and np.ndim(image) == 1
        return explain(self._engine, self._images([image if is_flat else as_image(image)]))

    def _settings(self) -> Settings:
        return Settings.of(
            self.features, self.motion, self.prior, self.style, self.rotate, self.mirror
        )

    def _use(self, engine: Engine) -> Self:
        self._engine, self.examples_, self.classes_ = engine, engine.examples, engine.classes
        return self

    def _images(self, X: Any, reset: bool = False) -> ImageSet:
        if not reset:
            check_is_fitted(self)
        if self.image_shape is not None and _is_table(X):
            X = validate_data(self, X, reset=reset)
        return as_images(X, self.image_shape)

    def _read_examples(self, X: Any, y: Any, reset: bool) -> Examples:
        if y is None:
            raise InputError("Recognizer requires y to be passed, but the target y is None.")
        images, labels = self._images(X, reset), column_or_1d(y, warn=True)
        if len(images) != len(labels) or not len(labels):
            raise InputError(
                f"There are {len(images)} examples and {len(labels)} labels; "
                "give at least one example, and one label for each."
            )
        if labels.dtype.kind == "f" and (kind := type_of_target(labels, "y")) == "continuous":
            raise InputError(f"Unknown label type: {kind}. Labels are text or whole numbers.")
        if labels.dtype == object and len({isinstance(label, str) for label in labels}) > 1:
            raise InputError("Labels must be all text or all numbers, with none missing.")
        return Examples.read(images, labels.copy(), self.n_jobs)

    def __getstate__(self) -> dict[str, Any]:
        """Parameters and examples only: a later release may describe the examples better."""
        return {
            key: value for key, value in vars(self).items() if key not in ("_engine", "classes_")
        }

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update(vars(Recognizer()) | state)
        if "examples_" in state:
            self._use(Engine(self.examples_, self._settings(), self.n_jobs))

    def __sklearn_clone__(self) -> Self:
        """A fitted feature map or prior is a setting here, so a clone keeps it fitted."""
        return type(self)(**self.get_params(deep=False))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.three_d_array = True
        tags.classifier_tags.poor_score = True  # On rows of numbers that are not glyphs.
        return tags


def _is_table(X: Any) -> bool:
    """Whether `X` is rows of numbers, which scikit-learn checks, rather than images or paths."""
    if isinstance(X, list):
        return len(X) > 0 and np.ndim(X[0]) == 1
    if hasattr(X, "ndim"):
        return X.ndim < 3
    return hasattr(X, "__array__") and np.asarray(X).ndim < 3


def _on_one_thread(model: Recognizer, method: str, block: Array) -> Array:
    """Dask spreads the blocks, so each gets one thread."""
    single = object.__new__(type(model))
    single.__dict__.update(vars(model), n_jobs=1)
    return getattr(single, method)(block)
