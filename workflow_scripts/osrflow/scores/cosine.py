"""One minus the largest cosine to a class mean of the training features."""

import numpy as np

from osrflow.data.outputs import Outputs
from osrflow.files import Settings
from osrflow.metrics.geometry import cosines, prototypes


def score(queries: Outputs, train: Outputs, settings: Settings) -> np.ndarray:
    return 1 - cosines(queries.features, prototypes(train.features, train.labels)).max(axis=1)
