"""The distance to the nearest prototype (Liu et al. 2020, §4.2): the largest logit, negated."""

import numpy as np

from osrflow.data.episode_outputs import EpisodeOutputs
from osrflow.files import Settings


def score(test: EpisodeOutputs, val: EpisodeOutputs, settings: Settings) -> np.ndarray:
    return test.distances.min(axis=-1).astype(np.float64)
