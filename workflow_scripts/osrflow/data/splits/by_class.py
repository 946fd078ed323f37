"""Few-shot: the training, validation and test classes are disjoint."""

import numpy as np

from osrflow.data.dataset import Dataset, Part
from osrflow.data.split import Selection
from osrflow.files import Settings


def _whole_classes(dataset: Dataset, groups: np.ndarray, sides: dict[str, list[int]]) -> Selection:
    """A user's images, whatever their parts. A group stays on the first side that has it."""
    selection, free = {}, np.ones(len(groups), bool)
    for side, classes in sides.items():
        selection[side] = np.flatnonzero(free & np.isin(dataset.labels, classes)), classes
        free &= ~np.isin(groups, groups[selection[side][0]])
    return selection


def draw(dataset: Dataset, settings: Settings) -> Selection:
    val, test = settings["val"], settings["test"]
    count = settings.get("trained_classes", len(dataset.classes))
    train = [label for label in range(count) if label not in {*val, *test}]
    if dataset.groups is not None:
        return _whole_classes(dataset, dataset.groups, {"train": train, "val": val, "test": test})
    val_part = Part.VAL if (dataset.parts == Part.VAL).any() else Part.TRAIN
    return {
        "train": (dataset.indices(Part.TRAIN, train), train),
        "val": (dataset.indices(val_part, val), val),
        "test": (dataset.indices(Part.TEST, test), test),
    }
