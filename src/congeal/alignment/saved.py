"""The classes of this package that a model file may hold."""

from congeal.alignment.aligned_set import AlignedSet
from congeal.alignment.congealer import Congealer
from congeal.alignment.frame import Frame
from congeal.alignment.funnel import Target
from congeal.alignment.reference import Reference
from congeal.alignment.streaming import Congealing
from congeal.alignment.trust import Standard

SAVED_TYPES = (AlignedSet, Congealer, Congealing, Frame, Reference, Standard, Target)
