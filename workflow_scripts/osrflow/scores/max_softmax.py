"""The largest probability p (Hendrycks and Gimpel 2017), as log((1 − p) / p).

That ranks images as 1 − p does, but never rounds confident ones to a tie.
"""

import numpy as np

from osrflow.data.outputs import Outputs
from osrflow.files import Settings


def log_odds_against_top(logits: np.ndarray) -> np.ndarray:
    ordered = np.sort(logits.astype(np.float64), axis=-1)
    return np.logaddexp.reduce(ordered[..., :-1], axis=-1) - ordered[..., -1]


def score(queries: Outputs, train: Outputs, settings: Settings) -> np.ndarray:
    return log_odds_against_top(queries.logits)
