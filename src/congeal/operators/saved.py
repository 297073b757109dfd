"""The classes of this package that a model file may hold."""

from congeal.operators.gauge import Gauge
from congeal.operators.learned import LearnedFeatures
from congeal.operators.pairs import PairOperators

SAVED_TYPES = (Gauge, LearnedFeatures, PairOperators)
