"""A network's stored outputs for one subset of the images."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from osrflow import files

SUBSETS = ("train", "val", "known", "unknown", "val_unknown")
_FIELDS = ("features", "logits", "labels", "indices", "classes")


@dataclass(frozen=True)
class Outputs:
    features: np.ndarray  # (N, D)
    logits: np.ndarray  # (N, known classes)
    labels: np.ndarray  # (N,), positions in `classes`
    indices: np.ndarray  # (N,), positions in the data set
    classes: np.ndarray
    head: np.ndarray | None = None  # (known classes, D + 1): a linear head's weights and bias


def load_outputs(folder: Path) -> dict[str, Outputs]:
    with np.load(folder / files.FEATURES) as stored:
        return {
            subset: Outputs(
                **{field: stored[f"{subset}_{field}"] for field in _FIELDS}, head=stored.get("head")
            )
            for subset in SUBSETS
            if f"{subset}_features" in stored
        }


def joined(subsets: list[Outputs]) -> Outputs:
    """For scoring them in one call, since a score is fitted at each."""
    rows = {field: np.concatenate([getattr(s, field) for s in subsets]) for field in _FIELDS[:-1]}
    return replace(subsets[0], **rows)
