"""The energy, −logsumexp(logits) (Liu, Wang, Owens and Li 2020)."""

import numpy as np

from osrflow.data.outputs import Outputs
from osrflow.files import Settings


def score(queries: Outputs, train: Outputs, settings: Settings) -> np.ndarray:
    return -np.logaddexp.reduce(queries.logits.astype(np.float64), axis=1)
