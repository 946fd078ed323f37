"""Activations for the few-shot baselines, which were made for logits of either sign.

Negated distances are never above 0. Counterfactual's extra logit of 0 would then win before any
search, and OpenMax would raise what it means to scale down. Both therefore use r − d.
"""

import numpy as np

from osrflow.data.episode_outputs import EpisodeOutputs


def other_class_distance(val: EpisodeOutputs) -> float:
    """r: how far a validation query typically lies from the nearest class that is not its own."""
    own = val.labels[..., None] == np.arange(val.distances.shape[-1])
    return float(np.median(np.where(own, np.inf, val.distances).min(axis=-1)))
