"""The distance to the k-th nearest training image, among unit-length features (Sun et al. 2022).

k is at most half the smallest class, whose own images would otherwise all look unknown.
"""

import numpy as np

from osrflow.data.outputs import Outputs
from osrflow.files import Settings

_PAIRS_AT_ONCE = 2**26
_BLOCK = 64


def _unit(features: np.ndarray) -> np.ndarray:
    lengths = np.linalg.norm(features, axis=1, keepdims=True)
    return (features / np.where(lengths > 0, lengths, 1)).astype(np.float32, copy=False)


def _kth_largest(similarities: np.ndarray, k: int) -> np.ndarray:
    """Its place in each row. Only the k blocks with the largest maxima can hold it."""
    rows, count = similarities.shape
    if (blocks := count // _BLOCK) <= 2 * k:
        return np.argpartition(similarities, -k, axis=1)[:, -k]
    maxima = similarities[:, : blocks * _BLOCK].reshape(rows, _BLOCK, blocks).max(axis=1)
    best = np.argpartition(maxima, -k, axis=1)[:, -k:]
    left_over = np.tile(np.arange(blocks * _BLOCK, count), (rows, 1))
    places = np.hstack(
        [(best[:, :, None] + blocks * np.arange(_BLOCK)).reshape(rows, -1), left_over]
    )
    chosen = np.argpartition(np.take_along_axis(similarities, places, 1), -k, axis=1)[:, -k]
    return places[np.arange(rows), chosen]


def score(queries: Outputs, train: Outputs, settings: Settings) -> np.ndarray:
    k = max(1, min(settings["k"], np.bincount(train.labels).min() // 2))
    bank, size, distances = _unit(train.features), max(1, _PAIRS_AT_ONCE // len(train.labels)), []
    for start in range(0, len(queries.features), size):
        chunk = _unit(queries.features[start : start + size])
        neighbours = bank[_kth_largest(chunk @ bank.T, k)]
        distances.append(np.linalg.norm(chunk.astype(np.float64) - neighbours, axis=1))
    return np.concatenate(distances)
