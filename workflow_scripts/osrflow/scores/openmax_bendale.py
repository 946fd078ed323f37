"""OpenMax as Bendale and Boult 2016 define it: the log-odds of the unknown class.

The logit of rank i ≤ α is scaled by 1 − CDF · (α + 1 − i) / α, and what is removed is the
unknown logit. Logits are never shifted.
"""

import numpy as np

from osrflow.data.outputs import Outputs
from osrflow.files import Settings
from osrflow.scores.openmax import outlier_probabilities

_MOST_RANKS = 10


def unknown_log_odds(logits: np.ndarray, outlying: np.ndarray) -> np.ndarray:
    alpha = min(_MOST_RANKS, logits.shape[-1])
    ranks = np.argsort(np.argsort(-logits, axis=-1, kind="stable"), axis=-1)
    removed = logits * outlying * np.maximum(alpha - ranks, 0) / alpha
    return removed.sum(axis=-1) - np.logaddexp.reduce(logits - removed, axis=-1)


def score(queries: Outputs, train: Outputs, settings: Settings) -> np.ndarray:
    return unknown_log_odds(
        queries.logits, outlier_probabilities(queries.logits, train, settings["tail"])
    )
