"""P(unknown) − max P(known), where the unknown class's logit is 0 (Neal et al. 2018).

It is given as the logarithm of 1 plus that, which ranks alike and does not round to −1.
"""

import numpy as np

from osrflow.data.outputs import Outputs
from osrflow.files import Settings


def score(queries: Outputs, train: Outputs, settings: Settings) -> np.ndarray:
    ordered = np.sort(queries.logits.astype(np.float64), axis=1)
    others, every = (np.logaddexp.reduce(logits, axis=1) for logits in (ordered[:, :-1], ordered))
    return np.logaddexp(np.log(2), others) - np.logaddexp(0, every)
