"""The classes of this package that a model file may hold."""

from congeal.geometry.density import TransformDensity
from congeal.geometry.kernel_density import KernelDensity
from congeal.geometry.transforms import Affine, Projective
from congeal.geometry.warp_prior import WarpPrior

SAVED_TYPES = (Affine, KernelDensity, Projective, TransformDensity, WarpPrior)
