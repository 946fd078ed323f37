"""Keeps some validation images' embeddings, to set a threshold for any later support set."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch

from osrflow import files
from osrflow.few_shot.evaluation import Embeddings
from osrflow.seeding import stream

_IMAGES_A_CLASS, _CLASSES = 30, 32


@dataclass(frozen=True)
class Calibration:
    labels: np.ndarray
    stored: list[torch.Tensor]  # as in Embeddings


def save_calibration(
    embeddings: Embeddings, labels: np.ndarray, usable: np.ndarray, folder: Path
) -> None:
    random = stream(0, "calibration")
    rows = np.concatenate(
        [
            random.permutation(np.flatnonzero((labels == label) & usable))[:_IMAGES_A_CLASS]
            for label in np.unique(labels)[:_CLASSES]
        ]
    )
    with files.atomic(folder / files.CALIBRATION) as partial:
        np.savez(partial, labels[rows], *(part[rows].numpy() for part in embeddings.stored))


def load_calibration(folder: Path) -> Calibration:
    with np.load(folder / files.CALIBRATION) as stored:
        labels, *parts = stored.values()
    return Calibration(labels, list(map(torch.from_numpy, parts)))
