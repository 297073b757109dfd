"""Moments, PCA, CCA and Gaussian classifiers, all solved from one mergeable summary."""

from congeal.linear.canonical import CanonicalPairs, canonical_pairs
from congeal.linear.gaussians import ClassGaussians
from congeal.linear.moments import Moments
from congeal.linear.pca import PCA
from congeal.linear.principal import Stream, principal_axes
from congeal.linear.scatter import Scatter
from congeal.linear.spectrum import Spectrum
from congeal.linear.summaries import summarise

SAVED_TYPES = (PCA, CanonicalPairs, ClassGaussians, Moments, Scatter, Spectrum, Stream)

__all__ = [
    "PCA",
    "CanonicalPairs",
    "ClassGaussians",
    "Moments",
    "Scatter",
    "Spectrum",
    "canonical_pairs",
    "principal_axes",
    "summarise",
]
