"""The squared Mahalanobis distance to the nearest class mean (Lee et al. 2018).

All classes share one covariance.
"""

import numpy as np

from osrflow.data.outputs import Outputs
from osrflow.files import Settings
from osrflow.metrics.geometry import prototypes, second_moment

_RIDGE = 1e-6  # of the mean variance, for features that never vary


def score(queries: Outputs, train: Outputs, settings: Settings) -> np.ndarray:
    centres = prototypes(train.features, train.labels)
    variances, axes = np.linalg.eigh(second_moment(train.features, centres, train.labels))
    whiten = axes / np.sqrt(variances.clip(0) + max(_RIDGE * variances.mean(), 1e-30))
    middle = centres.mean(axis=0)
    points, means = (queries.features - middle) @ whiten, (centres - middle) @ whiten
    nearest = (np.square(means).sum(axis=1) - 2 * points @ means.T).argmin(axis=1)
    return np.square(points - means[nearest]).sum(axis=1)
