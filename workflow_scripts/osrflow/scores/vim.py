"""ViM (Wang et al. 2022): α·‖residual‖ − logsumexp(logits).

The residual is the part of a feature outside the half of the dimensions in which the training
features vary most, and α scales it to the training images' mean largest logit. The origin is
where a linear head's logits vanish; PEELER's head has no such point, and takes the mean feature.
"""

import numpy as np

from osrflow.data.outputs import Outputs
from osrflow.files import Settings
from osrflow.metrics.geometry import second_moment


def score(queries: Outputs, train: Outputs, settings: Settings) -> np.ndarray:
    if train.head is None:
        origin = train.features.mean(axis=0, dtype=np.float64)
    else:
        head = train.head.astype(np.float64)
        origin = -np.linalg.pinv(head[:, :-1]) @ head[:, -1]
    _, axes = np.linalg.eigh(
        second_moment(train.features, origin[None], np.zeros_like(train.labels))
    )
    # With few images, half of the dimensions would leave them no residual.
    outside = axes[:, : len(origin) - min(train.features.shape) // 2]

    def residuals(features: np.ndarray) -> np.ndarray:
        return np.linalg.norm((features - origin) @ outside, axis=1)

    # The magnitude, since PEELER's logits are negative.
    scale = abs(train.logits.max(axis=1).mean(dtype=np.float64))
    alpha = scale / max(residuals(train.features).mean(), 1e-30)
    energy = np.logaddexp.reduce(queries.logits.astype(np.float64), axis=1)
    return alpha * residuals(queries.features) - energy
