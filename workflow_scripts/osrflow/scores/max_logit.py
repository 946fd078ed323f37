"""The largest logit, negated (Vaze et al. 2022)."""

import numpy as np

from osrflow.data.outputs import Outputs
from osrflow.files import Settings


def score(queries: Outputs, train: Outputs, settings: Settings) -> np.ndarray:
    return -queries.logits.max(axis=-1).astype(np.float64)
