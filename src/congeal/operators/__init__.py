"""Normalising, and feature maps: hand-made and learned."""

from congeal.operators.gauge import Gauge
from congeal.operators.learned import LearnedFeatures
from congeal.operators.normalising import Normalised, normalise
from congeal.operators.orientation import orientation_maps
from congeal.operators.pairs import PairOperators

SAVED_TYPES = (Gauge, LearnedFeatures, PairOperators)

__all__ = ["LearnedFeatures", "Normalised", "PairOperators", "normalise", "orientation_maps"]
