"""OpenMax as Neal et al. 2018 score it: −logsumexp(logit · (1 − CDF)).

The CDF is a class's Weibull model, at the distance of the logits from that class's mean logits.
"""

import numpy as np
from scipy.spatial.distance import cdist

from osrflow.data.outputs import Outputs
from osrflow.files import Settings
from osrflow.scores.weibull import Tail


def outlier_probabilities(logits: np.ndarray, train: Outputs, tail_size: int) -> np.ndarray:
    """(N, K): how far beyond each class's training images each image lies."""
    logits = logits.astype(np.float64)
    correct, columns = train.logits.argmax(axis=1) == train.labels, []
    for label in range(logits.shape[1]):
        members = train.labels == label
        # A class that is never recognised still needs a model.
        own = train.logits[members & correct if (members & correct).any() else members].astype(
            np.float64
        )
        mean = own.mean(axis=0)
        tail = Tail.fit(np.linalg.norm(own - mean, axis=1), tail_size)
        columns.append(tail.cdf(cdist(logits, mean[None])[:, 0]))
    return np.column_stack(columns)


def score(queries: Outputs, train: Outputs, settings: Settings) -> np.ndarray:
    outlying = outlier_probabilities(queries.logits, train, settings["tail"])
    return -np.logaddexp.reduce(queries.logits * (1 - outlying), axis=1)
