"""A network's stored outputs for one subset of the images."""

from dataclasses import dataclass, fields
from pathlib import Path

import numpy as np

from osrflow import files

SUBSETS = ("train", "val", "known", "unknown")


@dataclass(frozen=True)
class Outputs:
    features: np.ndarray  # (N, D)
    logits: np.ndarray  # (N, known classes)
    labels: np.ndarray  # (N,), positions in `classes`
    indices: np.ndarray  # (N,), positions in the data set
    classes: np.ndarray


def load_outputs(folder: Path) -> dict[str, Outputs]:
    with np.load(folder / files.FEATURES) as stored:
        return {
            subset: Outputs(*(stored[f"{subset}_{field.name}"] for field in fields(Outputs)))
            for subset in SUBSETS
        }
