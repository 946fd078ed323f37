"""The score of PEELER's released code: the logarithm of min softmax(+d)."""

import numpy as np

from osrflow.data.episode_outputs import EpisodeOutputs
from osrflow.files import Settings


def score(test: EpisodeOutputs, val: EpisodeOutputs, settings: Settings) -> np.ndarray:
    distances = test.distances.astype(np.float64)
    return distances.min(axis=-1) - np.logaddexp.reduce(distances, axis=-1)
