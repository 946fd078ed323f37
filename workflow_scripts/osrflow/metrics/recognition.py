"""How well known images are classified, and unknown ones detected."""

import numpy as np


def accuracy(logits: np.ndarray, labels: np.ndarray) -> float:
    return float(np.mean(logits.argmax(axis=-1) == labels))


def auroc(known: np.ndarray, unknown: np.ndarray) -> float:
    """The chance that an unknown image scores higher than a known one. A tie counts half."""
    if np.isnan(known).any() or np.isnan(unknown).any():
        raise ValueError("a score is not a number")
    ordered = np.sort(known)
    below, not_above = (np.searchsorted(ordered, unknown, side) for side in ("left", "right"))
    return float((below + not_above).sum() / (2 * len(known) * len(unknown)))
