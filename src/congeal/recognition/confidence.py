"""Turn evidence into probabilities and a status.

Two logistic models read the same few cues: one for whether the label is right, one for whether
the symbol has an example at all. `scripts/fit_confidence.py` fits their coefficients.
"""

import json
from functools import cache
from importlib.resources import files

import numpy as np
from scipy.special import expit

from congeal.arrays import Array
from congeal.recognition.results import ACCEPTED, DOUBTFUL, UNKNOWN
from congeal.recognition.spreading import Spread, quantile_by_class
from congeal.recognition.walk import Walk

ACCEPTED_FROM = 0.8
_OUT_OF_REACH = -2.5  # The log of an image's reach over that of its class's best reached.
_CLOSE = 0.2  # Print comes nearer to its example than this; handwriting seldom does.
TEMPERATURE = 0.1  # The log cost that makes one class e times as likely as another.


def own_evidence(log_cost: Array, costs: Array, examples_a_class: float) -> Array:
    """Unnormalised log-probabilities of candidates, (n, k).

    Costs are more telling with more examples, and where an image is close to a copy of one.
    """
    sharpness = min(examples_a_class, 100) ** 0.2 / TEMPERATURE
    closeness = np.maximum(_CLOSE / (costs.min(axis=1, keepdims=True) + 0.02), 1)
    return closeness * (log_cost.min(axis=1, keepdims=True) - log_cost) * np.float32(sharpness)


def cues(
    walk: Walk, own: Array, spread: Spread, cost: Array, best: Array, examples_a_class: float
) -> Array:
    """What is known about each image's answer, candidate `best`, as (n, cues)."""
    rows = np.arange(len(best))
    chosen = np.arange(own.shape[1]) == best[:, None]
    answer = walk.classes[rows, best]

    def lead(values: Array, limit: float) -> Array:
        rival = np.where(chosen, -np.inf, values).max(axis=1)
        return limit * np.tanh((values[rows, best] - rival) / limit) * (walk.class_count > 1)

    def around(values: Array) -> Array:
        """A mean over nearby images that got the same answer."""
        total, weight = chosen * values[:, None], chosen.astype(np.float32)
        for _ in range(int(np.clip(walk.images_a_class / 8, 1, 8))):
            total, weight = walk.step(total) + 0.3 * total, walk.step(weight) + 0.3 * weight
        return total[rows, best] / weight[rows, best]

    log_cost = np.log(cost + np.float32(0.04))
    own_lead, cost_around = lead(own, 12), around(log_cost)
    reach = spread.reach[rows, best]
    relative_reach = np.log(reach / (quantile_by_class(reach, answer, 0.9) + 1e-9) + 0.003)
    lead_around, counts = around(own_lead), np.bincount(answer)
    size, everywhere = np.tanh(np.log1p(walk.images_a_class / 10) / 3), np.ones(len(best))
    bulk = np.log(counts[answer] / np.median(counts[counts > 0])).clip(-1, 0.6)
    fewness = 1 / walk.class_count
    local = [
        lead(spread.evidence, 40) / 4,
        own_lead,
        lead_around,
        log_cost,
        cost_around,
        cost_around - quantile_by_class(cost_around, answer, 0.15),
        relative_reach.clip(max=0),
        bulk,
        # A class that is no larger than the others has probably swallowed no stranger.
        bulk.clip(min=0) * relative_reach.clip(max=0),
        bulk.clip(min=0),
        # Where much of a collection is out of reach, some symbols have no example; where little
        # is, that little is more likely a rare style.
        everywhere * np.mean(relative_reach < _OUT_OF_REACH),
        everywhere * lead_around.mean(),
        np.maximum(log_cost - np.quantile(log_cost, 0.3), 0),
        everywhere * np.log(min(examples_a_class, 100)),
        # A lead says little where there are few rivals, so there the cost must speak.
        fewness * everywhere,
        fewness * log_cost,
        fewness * lead_around,
        np.maximum(log_cost + 0.5, 0),
        everywhere,
    ]
    # The graph's cues grow reliable with the size of the collection, so each may vary with it.
    return np.column_stack([*local, *(cue * size for cue in local)]).astype(np.float32)


def judge(cues: Array, calibration: str) -> tuple[Array, Array]:
    """The confidence and the status of each answer."""
    models = _coefficients()[calibration]
    confidence, is_taught = expit(cues @ models["right"]), expit(cues @ models["taught"])
    status = np.select(
        [confidence >= ACCEPTED_FROM, is_taught < 0.5], [ACCEPTED, UNKNOWN], DOUBTFUL
    )
    return confidence, status


@cache
def _coefficients() -> dict[str, dict[str, list[float]]]:
    return json.loads(files(__package__).joinpath("confidence.json").read_text())
