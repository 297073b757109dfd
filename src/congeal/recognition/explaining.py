"""Lay open the match behind one answer."""

import numpy as np

from congeal.alignment.matching import warp_field, warped
from congeal.errors import InputError
from congeal.images import ImageSet
from congeal.operators.normalising_kernels import SIZE
from congeal.recognition.engine import Engine
from congeal.recognition.examples import to_ink
from congeal.recognition.results import Explanation


def explain(engine: Engine, image: ImageSet) -> Explanation:
    """Align one image to the best examples of its two best classes."""
    scores, glyph = engine.score(image, 1), engine.scorer.read(image)[0].images
    if not scores.has_ink[0]:
        raise InputError("The image is blank, so there is no match to explain.")
    chosen, views = scores.views[0, :2], engine.index.views
    there, back = engine.scorer.align(glyph, np.zeros_like(chosen), chosen)
    explanation = None
    for rank, view in reversed(list(enumerate(chosen))):
        pose = engine.settings.poses[views.pose[view]]
        strain = (there.transform_cost[rank] + back.transform_cost[rank]) / 2
        explanation = Explanation(
            label=engine.classes[scores.classes[0, rank]],
            example=int(views.owner[view]),
            style_cost=float(there.style_cost[rank] + back.style_cost[rank]) / 2,
            transform_cost=float(strain + pose.cost),
            descriptor_cost=float(scores.costs[0, rank]),
            score=float(scores.log_cost[0, rank]),
            warp=warp_field(there.warp[rank], SIZE),
            angle=float(pose.angle),
            mirrored=bool(pose.mirrored),
            image=glyph[0],
            example_image=to_ink(views.frames[view]),
            aligned=warped(glyph, there.warp[[rank]])[0],
            runner_up=explanation,
        )
    assert explanation is not None
    return explanation
