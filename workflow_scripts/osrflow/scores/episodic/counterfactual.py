"""The two-class classifier's log-odds, which were computed along with the distances."""

import numpy as np

from osrflow.data.episode_outputs import EpisodeOutputs
from osrflow.files import Settings


def score(test: EpisodeOutputs, val: EpisodeOutputs, settings: Settings) -> np.ndarray:
    assert test.counterfactual is not None
    return test.counterfactual
