"""The area shared by histograms of known and unknown distances (Rabin et al. 2024, §4.1.1)."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial.distance import cdist

from osrflow.metrics.geometry import cosines

_MOST_BINS = 2**52  # float64 cannot tell finer bins apart


@dataclass(frozen=True)
class Histograms:
    """Only the occupied bins, so that memory follows the sample size and not the bin count."""

    width: float
    left_edges: np.ndarray
    known: np.ndarray  # shares, summing to 1
    unknown: np.ndarray

    @property
    def overlap(self) -> float:
        return float(np.minimum(self.known, self.unknown).sum())


def histograms(known: np.ndarray, unknown: np.ndarray, bins: int | str = "auto") -> Histograms:
    """Equal bins over the pooled range; by default as many as the Freedman–Diaconis rule asks."""
    pooled = np.concatenate([known, unknown], dtype=np.float64)
    low, span = pooled.min(), float(np.ptp(pooled)) or 1.0
    count = bins if isinstance(bins, int) else _freedman_diaconis_count(pooled, span)
    positions = np.minimum(np.floor((pooled - low) / span * count), count - 1)
    occupied, members = np.unique(positions, return_inverse=True)
    known_shares, unknown_shares = (
        np.bincount(side, minlength=len(occupied)) / len(side)
        for side in np.split(members, [len(known)])
    )
    return Histograms(span / count, low + occupied * (span / count), known_shares, unknown_shares)


def _freedman_diaconis_count(pooled: np.ndarray, span: float) -> int:
    lower, upper = np.percentile(pooled, [25, 75])
    width = 2 * (upper - lower) / len(pooled) ** (1 / 3)
    # With no spread between the quartiles, the rule's limit is a bin for each distinct value.
    return _MOST_BINS if width * _MOST_BINS <= span else int(np.ceil(span / width))


def class_histograms(
    known: np.ndarray,
    labels: np.ndarray,
    unknown: np.ndarray,
    centres: np.ndarray,
    distance: str,
    bins: int | str,
) -> list[Histograms]:
    """For each class: its own test images and all unknown ones, by distance to its prototype."""
    to_known, to_unknown = (
        1 - cosines(features, centres) if distance == "cosine" else cdist(features, centres)
        for features in (known, unknown)
    )
    return [
        histograms(to_known[labels == label, label], to_unknown[:, label], bins)
        for label in range(len(centres))
    ]
