"""The largest posterior (Liu et al. 2020, §4.1), as its log-odds against."""

import numpy as np

from osrflow.data.episode_outputs import EpisodeOutputs
from osrflow.files import Settings
from osrflow.scores.max_softmax import log_odds_against_top


def score(test: EpisodeOutputs, val: EpisodeOutputs, settings: Settings) -> np.ndarray:
    return log_odds_against_top(-test.distances)
