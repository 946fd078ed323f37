"""The distance to the nearest class mean of the training features (Rabin et al. 2024, §4.1.2)."""

import numpy as np
from scipy.spatial.distance import cdist

from osrflow.data.outputs import Outputs
from osrflow.files import Settings
from osrflow.metrics.geometry import prototypes

_SCIPY_NAMES = {"euclidean": "euclidean", "manhattan": "cityblock"}


def score(queries: Outputs, train: Outputs, settings: Settings) -> np.ndarray:
    centres = prototypes(train.features, train.labels)
    return cdist(queries.features, centres, _SCIPY_NAMES[settings["distance"]]).min(axis=1)
