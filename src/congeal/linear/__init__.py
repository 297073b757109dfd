"""Moments, PCA, CCA and Gaussian classifiers, all solved from one mergeable summary."""

from congeal.linear.canonical import CanonicalPairs, canonical_pairs
from congeal.linear.cca import CCA
from congeal.linear.classifier import SubspaceClassifier
from congeal.linear.gaussians import ClassGaussians
from congeal.linear.information import mutual_information
from congeal.linear.moments import Moments
from congeal.linear.pca import PCA
from congeal.linear.principal import Stream, principal_axes
from congeal.linear.scatter import Scatter
from congeal.linear.spectrum import Spectrum
from congeal.linear.summaries import summarise

SAVED_TYPES = (
    CCA,
    PCA,
    CanonicalPairs,
    ClassGaussians,
    Moments,
    Scatter,
    Spectrum,
    Stream,
    SubspaceClassifier,
)

__all__ = [
    "CCA",
    "PCA",
    "CanonicalPairs",
    "ClassGaussians",
    "Moments",
    "Scatter",
    "Spectrum",
    "SubspaceClassifier",
    "canonical_pairs",
    "mutual_information",
    "principal_axes",
    "summarise",
]
