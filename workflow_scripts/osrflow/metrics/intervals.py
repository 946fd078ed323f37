"""95% intervals of a mean."""

from collections.abc import Sequence

import numpy as np
from scipy.special import stdtrit


def episode_margin(values: Sequence[float]) -> float:
    """The few-shot convention, 1.96 · sd / √n. It says nothing of the noise of training."""
    return float(1.96 * np.std(values, ddof=1) / np.sqrt(len(values)))


def seed_margin(values: Sequence[float]) -> float | None:
    """By Student's t. One seed gives no interval."""
    if len(values) < 2:
        return None
    return float(stdtrit(len(values) - 1, 0.975) * np.std(values, ddof=1) / np.sqrt(len(values)))
